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
	if key == nil {
		no := refusal.Unsigned.Because("sign the update with a key of the zone's tenant")
		a.noteUnproven(m, nil, journal.Origin{Time: a.Now(), Cause: journal.Update, Source: source}, no)
		return no
	}
	return await(func(done func(*refusal.Refusal)) { a.BeginUpdate(m, key, source, asked, done) })
}

// BeginUpdate is Update for a signed message, and does not wait. It calls done once, on any goroutine, and done must
// not block.
func (a *Authority) BeginUpdate(m *wire.Message, key *Key, source netip.Addr, asked update.Lease, done func(*refusal.Refusal)) {
	j := &job{origin: journal.Origin{Cause: journal.Update, Key: key.spec.Name, Source: source}}
	changed := false
	j.done = func(no *refusal.Refusal) {
		countUpdate(no)
		switch {
		case no != nil:
			a.noteRefused(m.Name, Asker{key, source}, no)
		case !changed: // a change is told with its commit
			e := history.Unchanged(m.Name, j.origin)
			key.grant.account.recent.Add(e)
			a.Log.Infof("%s", e.Text())
		}
		done(no)
	}
	h, no := a.authorize(m, key, source)
	var request *update.Request
	if no == nil {
		request, no = update.Parse(m)
	}
	if no != nil {
		j.done(no)
		return
	}
	j.run = func(b *batch, now time.Time) ([]step, *refusal.Refusal) {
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
	}
	a.submit(h.owner, j)
}

func countUpdate(no *refusal.Refusal) {
	if no == nil {
		metrics.Updated.Inc()
	} else {
		metrics.CountUpdate(no.Rule)
	}
}

// authorize reads no record, so that a tenant learns nothing of another's zone.
func (a *Authority) authorize(m *wire.Message, key *Key, source netip.Addr) (*held, *refusal.Refusal) {
	if key.peer != nil {
		return nil, refusal.Peer.Because("key %s is a secondary's, and only reads: use a key of the zone's tenant", key.spec.Name)
	}
	if m.Type != dns.TypeSOA { // RFC 2136 §3.1.1
		return nil, refusal.Malformed.Because("the zone section must have type SOA")
	}
	h, no := key.own(m.Name)
	if no != nil {
		return nil, no
	}
	if m.Class != dns.ClassINET {
		return nil, refusal.ForeignZone.Because("the zone section must have class IN")
	}
	if !among(key.grant.policy.AllowUpdateFrom, source) {
		return nil, refusal.Source.Because("%s is outside the tenant's allow_update_from: send from there, or ask the operator",
			source)
	}
	// After the source, so that a stolen key that is used from elsewhere takes nothing from the tenant's rate.
	return h, a.checkRate(key.grant)
}
