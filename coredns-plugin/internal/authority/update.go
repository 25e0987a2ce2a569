package authority

import (
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

// Update carries out an RFC 2136 message that key signed, or that is unsigned if key is nil. A nil result means that
// the change is on disk and that the next query sees it.
func (a *Authority) Update(m *wire.Message, key *Key, source netip.Addr) *refusal.Refusal {
	no := a.update(m, key, source)
	if no != nil && key != nil {
		a.Log.Infof("update of %s from %s with key %s: %s", m.Name, source, key.spec.Name, no)
	}
	return no
}

// update authorizes before it reads a record, so that a tenant learns nothing of another's zone.
func (a *Authority) update(m *wire.Message, key *Key, source netip.Addr) *refusal.Refusal {
	if key == nil {
		return refusal.Unsigned.Because("sign the update with a key of the zone's tenant")
	}
	if m.Type != dns.TypeSOA { // RFC 2136 §3.1.1
		return refusal.Malformed.Because("the zone section must have type SOA")
	}
	h, no := key.own(m.Name)
	if no != nil {
		return no
	}
	allowed := key.grant.policy.AllowUpdateFrom
	if len(allowed) > 0 && !slices.ContainsFunc(allowed, func(p netip.Prefix) bool { return p.Contains(source) }) {
		return refusal.Source.Because("%s is outside the tenant's allow_update_from: send from there, or ask the operator", source)
	}
	request, no := update.Parse(m)
	if no != nil {
		return no
	}
	return a.submit(h.owner, &job{
		origin: journal.Origin{Cause: journal.Update, Key: key.spec.Name, Source: source},
		run: func(b *batch) ([]step, *refusal.Refusal) {
			if h.retired {
				return nil, foreign(m.Name, key)
			}
			result, no := request.Apply(b.current(h))
			if no != nil {
				return nil, no
			}
			return []step{{h, result}}, nil
		},
	})
}
