package zonefile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// Sort puts the SOA first, and each name after the one above it, so that the same zone always gives the same file.
func Sort(rrs []dns.RR) {
	type entry struct {
		labels []string
		rank   int
		data   string
		rr     dns.RR
	}
	entries := make([]entry, len(rrs))
	for i, rr := range rrs {
		e := entry{dns.SplitDomainName(dns.CanonicalName(rr.Header().Name)), int(rr.Header().Rrtype), Text(rr), rr}
		slices.Reverse(e.labels)
		if rr.Header().Rrtype == dns.TypeSOA {
			e.rank = 0
		}
		entries[i] = e
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(slices.Compare(a.labels, b.labels), cmp.Compare(a.rank, b.rank), cmp.Compare(a.data, b.data))
	})
	for i, e := range entries {
		rrs[i] = e.rr
	}
}

// Write makes the file of a zone's records, in their order, with owners relative to the zone.
func Write(zone string, rrs []dns.RR) (string, error) {
	var file strings.Builder
	fmt.Fprintf(&file, "$ORIGIN %s\n", zone)
	for _, rr := range rrs {
		h := rr.Header()
		data, err := exactText(rr)
		if err != nil {
			return "", fmt.Errorf("%s %s cannot be written: %w", h.Name, dns.Type(h.Rrtype), err)
		}
		fmt.Fprintf(&file, "%s\t%d\tIN\t%s\t%s\n", owner(dns.CanonicalName(h.Name), zone), h.Ttl, typeName(h.Rrtype), data)
	}
	return file.String(), nil
}

func owner(name, zone string) string {
	if name == zone {
		return "@"
	}
	// A name that has the zone's name twice stays full, or it would look as if it had lost its final dot.
	if relative := strings.TrimSuffix(name, "."+zone); dns.IsSubDomain(zone, name) && !endsInZone(relative, zone) {
		name = relative
	}
	if strings.ContainsAny(name[:1], "$#/`") { // which would start a directive, or look like a comment or a fence
		return fmt.Sprintf(`\%03d%s`, name[0], name[1:])
	}
	return name
}

// exactText falls back on the generic form (RFC 3597 §5) where the usual one would not read back as the same record.
func exactText(rr dns.RR) (string, error) {
	data, err := dataOf(rr)
	if err != nil {
		return "", err
	}
	h, text := rr.Header(), Text(rr)
	if cert, ok := rr.(*dns.CERT); ok { // the library's names for some algorithms are not BIND's
		text = fmt.Sprintf("%d %d %d %s", cert.Type, cert.KeyTag, cert.Algorithm, cert.Certificate)
	}
	back, err := Record(h.Name, h.Rrtype, h.Ttl, text)
	// BIND 9.18 has no name for this parameter.
	tooNew := (h.Rrtype == dns.TypeSVCB || h.Rrtype == dns.TypeHTTPS) && strings.Contains(text, "ohttp")
	if err == nil && hasData(back, data) && !tooNew {
		return text, nil
	}
	return fmt.Sprintf(`%s %d %x`, genericMark, len(data), data), nil
}
