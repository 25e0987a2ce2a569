package update

import (
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

// checkPrerequisites follows §3.2.5: the tests of existence in order, and then the values.
func (r *Request) checkPrerequisites(z *zone.Zone) *refusal.Refusal {
	type setKey struct {
		owner  dnsname.Name
		rrtype uint16
	}
	var order []setKey
	values := map[setKey][]string{}
	for _, p := range r.prerequisites {
		if p.fault != nil {
			return p.fault
		}
		if p.class != dns.ClassINET {
			if refused := p.checkExistence(z); refused != nil {
				return refused
			}
			continue
		}
		k := setKey{p.Owner, p.Type}
		if values[k] == nil {
			order = append(order, k)
		}
		values[k] = append(values[k], p.Data)
	}
	for _, k := range order {
		if !holdsExactly(z.Set(k.owner, k.rrtype), k.rrtype, values[k]) {
			return refusal.SetAbsent.Because("%s %s does not hold exactly the records that the prerequisite lists, each once",
				k.owner, dns.Type(k.rrtype))
		}
	}
	return nil
}

func (p prerequisite) checkExistence(z *zone.Zone) *refusal.Refusal {
	wanted := p.class == dns.ClassANY
	switch {
	case p.Type == dns.TypeANY && z.InUse(p.Owner) == wanted:
		return nil
	case p.Type == dns.TypeANY && wanted:
		return refusal.NameAbsent.Because("%s has no records, and the prerequisite wants some", p.Owner)
	case p.Type == dns.TypeANY:
		return refusal.NameInUse.Because("%s has records, and the prerequisite wants none", p.Owner)
	case z.Set(p.Owner, p.Type).Exists() == wanted:
		return nil
	case wanted:
		return refusal.SetAbsent.Because("%s has no %s, and the prerequisite wants one", p.Owner, dns.Type(p.Type))
	default:
		return refusal.SetInUse.Because("%s has %s, and the prerequisite wants none", p.Owner, dns.Type(p.Type))
	}
}

// holdsExactly is false for values that list a record twice, as in BIND.
func holdsExactly(set zone.Set, rrtype uint16, values []string) bool {
	compare := func(a, b string) int { return rdata.Compare(rrtype, a, b) }
	slices.SortFunc(values, compare)
	return slices.EqualFunc(slices.Collect(set.Records()), values,
		func(r zone.Record, v string) bool { return compare(r.Data, v) == 0 })
}
