package authority

import (
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

// Grant is the lease that records get when this key adds them.
func (k *Key) Grant(asked update.Lease) update.Lease { return asked.AtMost(k.spec.ExpireRecordsAfter) }

// Update carries out an RFC 2136 message that key signed, or that is unsigned if key is nil. A nil result means that
// the change is on disk and that the next query sees it.
func (a *Authority) Update(m *wire.Message, key *Key, source netip.Addr, asked update.Lease) *refusal.Refusal {
	origin := journal.Origin{Time: a.Now(), Cause: journal.Update, Source: source}
	if key == nil {
		no := refusal.Unsigned.Because("sign the update with a key of the zone's tenant")
		a.noteUnproven(m, nil, origin, no)
		return no
	}
	origin.Key = key.spec.Name
	changed, no := a.update(m, key, origin, asked)
	countUpdate(no)
	switch {
	case no != nil:
		a.noteRefused(m.Name, Asker{key, source}, no)
	case !changed: // a change is told with its commit
		e := history.Unchanged(m.Name, origin)
		key.grant.account.recent.Add(e)
		a.Log.Infof("%s", e.Text())
	}
	return no
}

func countUpdate(no *refusal.Refusal) {
	rule := refusal.Rule{Name: "ok"}
	if no != nil {
		rule = no.Rule
	}
	metrics.CountUpdate(rule)
}

// update authorizes before it reads a record, so that a tenant learns nothing of another's zone.
func (a *Authority) update(m *wire.Message, key *Key, origin journal.Origin, asked update.Lease) (changed bool, no *refusal.Refusal) {
	if key.peer != nil {
		return false, refusal.Peer.Because("key %s is a secondary's, and only reads: use a key of the zone's tenant", key.spec.Name)
	}
	if m.Type != dns.TypeSOA { // RFC 2136 §3.1.1
		return false, refusal.Malformed.Because("the zone section must have type SOA")
	}
	h, no := key.own(m.Name)
	if no != nil {
		return false, no
	}
	if m.Class != dns.ClassINET {
		return false, refusal.ForeignZone.Because("the zone section must have class IN")
	}
	if !among(key.grant.policy.AllowUpdateFrom, origin.Source) {
		return false, refusal.Source.Because("%s is outside the tenant's allow_update_from: send from there, or ask the operator",
			origin.Source)
	}
	// After the source, so that a stolen key that is used from elsewhere takes nothing from the tenant's rate.
	if no := a.checkRate(key.grant); no != nil {
		return false, no
	}
	request, no := update.Parse(m)
	if no != nil {
		return false, no
	}
	no = a.submit(h.owner, &job{origin: origin, run: func(b *batch, now time.Time) ([]step, *refusal.Refusal) {
		if h.retired {
			return nil, foreign(m.Name, key)
		}
		result, no := request.Apply(b.current(h), update.Terms{Scope: key.spec.Scope, Lease: key.Grant(asked), Now: now})
		if no == nil {
			no = h.checkDelegations(result)
		}
		if no != nil {
			return nil, no
		}
		steps := withPointers(b, step{h, result})
		if no := checkGrowth(key.grant, b, steps); no != nil {
			return nil, no
		}
		changed = steps[0].Visible()
		return steps, nil
	}})
	return changed, no
}
