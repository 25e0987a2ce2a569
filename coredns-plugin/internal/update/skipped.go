package update

import (
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// CheckAllAdded refuses a request if after, which Apply made of it, lacks a record that it adds. RFC 2136 skips a record
// that cannot be there, and reports success. Clients of other protocols expect to be told.
func (r *Request) CheckAllAdded(after *zone.Zone) *refusal.Refusal {
	edit := after.Edit()
	for _, c := range r.changes {
		if c.form != add || after.InHead(c.Owner, c.Type) {
			continue
		}
		if _, present := edit.At(c.Owner).Find(c.Type, c.Data); !present {
			return refusal.Conflict.Because("RRset %s IN %s: %s", c.Owner, dns.Type(c.Type), c.whySkipped(after))
		}
	}
	return nil
}

func (c change) whySkipped(after *zone.Zone) string {
	switch {
	case c.Type == dns.TypeMD || c.Type == dns.TypeMF:
		return "the type is obsolete: use MX"
	case (c.Type == dns.TypeNS || c.Type == dns.TypeDNAME) && c.Owner.IsWildcard():
		return "a wildcard cannot have this type: use a plain name"
	case after.Set(c.Owner, c.Type).Exists():
		return "has more than one record, and a name has only one of this type: remove the others"
	case c.Type == dns.TypeDS && !after.Set(c.Owner, dns.TypeCNAME).Exists():
		return "a DS belongs to a delegation: add the NS records too"
	}
	// These are PowerDNS's words, which its clients look for.
	return "Conflicts with pre-existing RRset: a CNAME stands alone at its name, so delete the one or the other"
}
