package zonefile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

// Sort puts the SOA first, and each name after the one above it, so that the same zone always gives the same file.
func Sort(rrs []dns.RR) {
	type entry struct {
		// name has the labels from the last to the first, each followed by a byte that sorts before any other.
		name string
		rank int
		data string
		rr   dns.RR
	}
	entries := make([]entry, len(rrs))
	for i, rr := range rrs {
		labels := dns.SplitDomainName(dns.CanonicalName(rr.Header().Name))
		slices.Reverse(labels)
		entries[i] = entry{name: strings.Join(append(labels, ""), "\x00"), rank: int(rr.Header().Rrtype), data: Text(rr), rr: rr}
		if rr.Header().Rrtype == dns.TypeSOA {
			entries[i].rank = 0
		}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(strings.Compare(a.name, b.name), cmp.Compare(a.rank, b.rank), strings.Compare(a.data, b.data))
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
		data, err := WireData(rr)
		if err != nil {
			return "", fmt.Errorf("%s %s cannot be written: %w", h.Name, dns.Type(h.Rrtype), err)
		}
		text, ok := ExactText(h.Rrtype, string(data))
		if !ok {
			text = GenericText(string(data))
		}
		owner := EscapeOwner(relativeName(dns.CanonicalName(h.Name), zone))
		fmt.Fprintf(&file, "%s\t%d\tIN\t%s\t%s\n", owner, h.Ttl, rrtype.Type(h.Rrtype), text)
	}
	return file.String(), nil
}

func relativeName(name, zone string) string {
	if name == zone {
		return "@"
	}
	// A name that has the zone's name twice stays full, or it would look as if it had lost its final dot.
	if relative := strings.TrimSuffix(name, "."+zone); dns.IsSubDomain(zone, name) && !endsInZone(relative, zone) {
		return relative
	}
	return name
}

// EscapeOwner escapes a first character that would make a line look like a directive, a comment or a Markdown fence.
func EscapeOwner(name string) string {
	if strings.ContainsAny(name[:1], "$#/`") {
		return fmt.Sprintf(`\%03d%s`, name[0], name[1:])
	}
	return name
}

// ExactText returns a record's data in its type's usual form. ok is false if that text would not give the same bytes
// back, here or in BIND. GenericText always does.
func ExactText(recordType uint16, data string) (text string, ok bool) {
	text = rdata.Text(recordType, data)
	switch recordType {
	case dns.TypeA:
		return text, true // Most records are addresses, and this saves reading each one back.
	case dns.TypeCERT: // The library's names for some algorithms are not BIND's, so all are written as numbers.
		if cert, ok := newRR(".", recordType, 0, data).(*dns.CERT); ok {
			text = fmt.Sprintf("%d %d %d %s", cert.Type, cert.KeyTag, cert.Algorithm, cert.Certificate)
		}
	case dns.TypeSVCB, dns.TypeHTTPS: // BIND 9.18 has no name for the parameter ohttp.
		if strings.Contains(text, "ohttp") {
			return "", false
		}
	case dns.TypeUID, dns.TypeGID, dns.TypeUINFO: // BIND has no text form for these.
		return "", false
	}
	back, err := parseValue(recordType, text, "")
	lastFieldEmpty := strings.HasSuffix(text, " ") // Some versions of BIND refuse that.
	return text, err == nil && back == data && !lastFieldEmpty && !strings.HasPrefix(text, genericMark)
}

// GenericText returns a record's data as its length and its bytes in hex (RFC 3597 §5).
func GenericText(data string) string {
	return strings.TrimSpace(fmt.Sprintf("%s %d %x", genericMark, len(data), data))
}
