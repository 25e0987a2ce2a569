package cli

import (
	"net/netip"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/internal/zonefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/rfc2136"
)

func parseRecordType(text string) (uint16, error) {
	parsed, ok := rrtype.Parse(text)
	if !ok || !parsed.Storable() {
		return 0, fault.Usage("%q is not a type of record, such as A, AAAA, CNAME, MX, SRV or TXT", text)
	}
	return uint16(parsed), nil
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

func (e nameEdit) address(text string, ttl uint32) (dns.RR, error) {
	addr, err := netip.ParseAddr(strings.TrimSpace(text))
	if err != nil || addr.Zone() != "" {
		return nil, fault.Usage("%q is not an IP address: write it like 10.20.129.10 or 2001:db8::10, with no prefix length", text)
	}
	return records.Address(e.name, addr, ttl), nil
}

// value makes the name's record of a value on the command line.
func (e nameEdit) value(rrtype uint16, text string, ttl uint32) (dns.RR, error) {
	switch fields := strings.Fields(text); {
	case rrtype == dns.TypeTXT:
		return e.text(text, ttl)
	case rrtype == dns.TypeA || rrtype == dns.TypeAAAA:
		rr, err := e.address(text, ttl)
		if err == nil && rr.Header().Rrtype != rrtype {
			return nil, fault.Usage("%s belongs in an %s record", text, dns.Type(rr.Header().Rrtype))
		}
		return rr, err
	case records.HasTarget(rrtype) && len(fields) > 0:
		target, err := e.publisher.Target(fields[len(fields)-1])
		if err != nil {
			return nil, err
		}
		if rrtype == dns.TypeCNAME && target == e.name {
			return nil, fault.Usage("%s cannot be an alias for itself", e.name)
		}
		fields[len(fields)-1] = target
		text = strings.Join(fields, " ")
	}
	rr, err := zonefile.Record(e.name, rrtype, ttl, text)
	if err != nil {
		return nil, fault.Usage("%s %q: %w", dns.Type(rrtype), text, err)
	}
	return rr, nil
}

// text prefers a record that is there and says the same, however it is cut into strings.
func (e nameEdit) text(text string, ttl uint32) (dns.RR, error) {
	set, err := e.Get(e.name, dns.TypeTXT)
	for _, rr := range set {
		if txt, ok := rr.(*dns.TXT); ok && rfc2136.Text(txt) == text {
			return &dns.TXT{Hdr: records.Header(e.name, dns.TypeTXT, ttl), Txt: txt.Txt}, nil
		}
	}
	return records.TXT(e.name, text, ttl), err
}

// values reads TYPE VALUE…, or addresses alone. It returns the types that these speak for.
func (e nameEdit) values(args []string, ttl uint32) (types []uint16, rrs []dns.RR, err error) {
	types = []uint16{dns.TypeA, dns.TypeAAAA}
	parse := func(text string) (dns.RR, error) { return e.address(text, ttl) }
	if !isAddress(args[0]) {
		rrtype, err := parseRecordType(args[0])
		if err != nil {
			return nil, nil, err
		}
		types, args = []uint16{rrtype}, args[1:]
		parse = func(text string) (dns.RR, error) { return e.value(rrtype, text, ttl) }
	}
	for _, arg := range args {
		rr, err := parse(arg)
		if err != nil {
			return nil, nil, err
		}
		rrs = append(rrs, rr)
	}
	return types, rrs, nil
}

// eachAddress calls do for the name and the address of each A and AAAA record.
func (e nameEdit) eachAddress(rrs []dns.RR, do func(name string, addr netip.Addr) error) error {
	for _, rr := range rrs {
		if addr, ok := records.AddressOf(rr); ok {
			if err := do(e.name, addr); err != nil {
				return err
			}
		}
	}
	return nil
}
