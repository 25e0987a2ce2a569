package zonefile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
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
		e := entry{dns.SplitDomainName(dns.CanonicalName(rr.Header().Name)), int(rr.Header().Rrtype), records.Show(rr).Data, rr}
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
		data, err := dataOf(rr)
		if err != nil {
			return "", fmt.Errorf("%s %s cannot be written: %w", h.Name, dns.Type(h.Rrtype), err)
		}
		fmt.Fprintf(&file, "%s\t%d\tIN\t%s\t%s\n", owner(dns.CanonicalName(h.Name), zone), h.Ttl, dns.Type(h.Rrtype), data)
	}
	return file.String(), nil
}

func owner(name, zone string) string {
	if name == zone {
		return "@"
	}
	if dns.IsSubDomain(zone, name) {
		name = strings.TrimSuffix(name, "."+zone)
	}
	if strings.ContainsAny(name[:1], "$#/") { // which would start a directive, or look like a comment
		return fmt.Sprintf(`\%03d%s`, name[0], name[1:])
	}
	return name
}

// dataOf falls back on the generic form (RFC 3597 §5) where the usual one would not read back as the same record.
func dataOf(rr dns.RR) (string, error) {
	h, data := rr.Header(), records.Show(rr).Data
	if back, err := Record(h.Name, h.Rrtype, h.Ttl, data); err == nil && dns.IsDuplicate(back, rr) {
		return data, nil
	}
	var generic dns.RFC3597
	if err := generic.ToRFC3597(rr); err != nil {
		return "", err
	}
	return fmt.Sprintf(`\# %d %s`, len(generic.Rdata)/2, generic.Rdata), nil
}
