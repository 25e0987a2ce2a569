package records

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// ParseType reads the name of a type that a zone can hold.
func ParseType(text string) (uint16, error) {
	parsed, ok := rrtype.Parse(text)
	if !ok || !parsed.Storable() {
		return 0, fault.Usage("%q is not a type of record, such as A, AAAA, CNAME, MX, SRV or TXT", text)
	}
	return uint16(parsed), nil
}

func (e nameEdit) parseValues() ([]dns.RR, error) {
	if e.values.Type == dns.TypeTXT && len(e.values.Data) > 0 {
		return e.parseTexts()
	}
	var rrs []dns.RR
	for _, text := range e.values.Data {
		rr, err := e.parseValue(text)
		if err != nil {
			return nil, err
		}
		rrs = append(rrs, rr)
	}
	return rrs, nil
}

func (e nameEdit) parseValue(text string) (dns.RR, error) {
	rrtype := e.values.Type
	switch fields := strings.Fields(text); {
	case rrtype == 0 || rrtype == dns.TypeA || rrtype == dns.TypeAAAA:
		return e.parseAddress(text)
	case EndsInName(rrtype) && len(fields) > 0:
		target, err := e.p.Target(fields[len(fields)-1])
		if err != nil {
			return nil, err
		}
		if rrtype == dns.TypeCNAME && target == e.name {
			return nil, fault.Usage("%s cannot be an alias for itself", e.name)
		}
		fields[len(fields)-1] = target
		text = strings.Join(fields, " ")
	}
	rr, err := zonefile.Record(e.name, rrtype, e.values.TTL, text)
	if err != nil {
		return nil, fault.Usage("%s %q: %w", dns.Type(rrtype), text, err)
	}
	return rr, nil
}

// EndsInName reports whether a type is one of the common ones whose data ends in a name, which may be relative.
func EndsInName(rrtype uint16) bool {
	return slices.Contains([]uint16{dns.TypeCNAME, dns.TypeDNAME, dns.TypeNS, dns.TypePTR, dns.TypeMX, dns.TypeSRV}, rrtype)
}

func (e nameEdit) parseAddress(text string) (dns.RR, error) {
	addr, err := netip.ParseAddr(strings.TrimSpace(text))
	if err != nil || addr.Zone() != "" {
		return nil, fault.Usage("%q is not an IP address: write it like 10.20.129.10 or 2001:db8::10, with no prefix length", text)
	}
	rr := Address(e.name, addr, e.values.TTL)
	if e.values.Type != 0 && e.values.Type != rr.Header().Rrtype {
		return nil, fault.Usage("%s belongs in an %s record", text, dns.Type(rr.Header().Rrtype))
	}
	return rr, nil
}

// parseTexts prefers a record that is there and says the same, however it is cut into strings.
func (e nameEdit) parseTexts() ([]dns.RR, error) {
	set, err := e.Get(e.name, dns.TypeTXT)
	if err != nil {
		return nil, err
	}
	there := map[string]dns.RR{}
	for _, rr := range slices.Backward(set) {
		if txt, ok := rr.(*dns.TXT); ok {
			there[rfc2136.Text(txt)] = rr
		}
	}
	var rrs []dns.RR
	for _, text := range e.values.Data {
		if rr := there[text]; rr != nil {
			rrs = append(rrs, withTTL(rr, e.values.TTL))
		} else {
			rrs = append(rrs, TXT(e.name, text, e.values.TTL))
		}
	}
	return rrs, nil
}

// eachAddress calls do for the name and the address of each A and AAAA record.
func (e nameEdit) eachAddress(rrs []dns.RR, do func(name string, addr netip.Addr) error) error {
	for _, rr := range rrs {
		if addr, ok := AddressOf(rr); ok {
			if err := do(e.name, addr); err != nil {
				return err
			}
		}
	}
	return nil
}
