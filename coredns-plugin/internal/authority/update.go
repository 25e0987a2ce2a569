package authority

import (
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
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
	u := &signedUpdate{key: key, lease: key.Grant(asked)}
	j := &job{origin: journal.Origin{Cause: journal.Update, Key: key.spec.Name, Source: source}}
	j.done = func(no *refusal.Refusal) {
		countUpdate(no)
		switch {
		case no != nil:
			a.noteRefused(m.Name, Asker{key, source}, no)
		case u.repeated:
			a.noteUnchanged(key, history.Repeated(m.Name, j.origin))
		case !u.changed: // a change is told with its commit
			a.noteUnchanged(key, history.Unchanged(m.Name, j.origin))
		}
		a.keysInUse(key) // so that the engine soon hears of the store's new position
		done(no)
	}
	var no *refusal.Refusal
	u.zone, no = a.authorize(m, key, source)
	if no == nil {
		u.request, no = update.Parse(m)
	}
	switch {
	case no == nil:
		u.id = messageID(m)
		j.run = func(b *batch, now time.Time) ([]step, *refusal.Refusal) { return a.decide(u, b, now) }
		a.submit(u.zone.owner, j)
	case no.Rule == refusal.ForeignZone || no.Rule == refusal.Source:
		a.refuseForGood(m, key, no, j.done)
	default:
		j.done(no)
	}
}

// signedUpdate is a message on its way through the queue.
type signedUpdate struct {
	id      store.MessageID
	key     *Key
	zone    *held
	request *update.Request
	lease   update.Lease

	// Set when it is decided.
	repeated, changed bool
}

// decide carries out the first copy of a message, and only answers a later one. It needs a.write.
func (a *Authority) decide(u *signedUpdate, b *batch, now time.Time) ([]step, *refusal.Refusal) {
	first, repeated, no := a.receipt(b, u.id)
	if no != nil {
		return nil, no
	}
	u.repeated = repeated
	if repeated {
		return nil, u.answerRepeat(b, first, now)
	}
	steps, no := u.plan(b, u.request, now)
	if no != nil {
		b.addReceipt(u.id, no, 0)
		return nil, no
	}
	b.addReceipt(u.id, nil, u.request.Effect(steps[0].After))
	u.changed = steps[0].Visible()
	return steps, nil
}

// plan works out what a request makes of the tenant's zones, the one that it names first. It changes nothing, and
// needs Authority.write.
func (u *signedUpdate) plan(b *batch, request *update.Request, now time.Time) ([]step, *refusal.Refusal) {
	h := u.zone
	if h.retired {
		return nil, foreign(h.name, u.key)
	}
	result, no := request.Apply(b.current(h), update.Terms{Scope: u.key.spec.Scope, Lease: u.lease, Now: now})
	if no == nil {
		no = h.checkDelegations(result)
	}
	if no != nil {
		return nil, no
	}
	steps := withPointers(b, step{h, result})
	if no := checkGrowth(u.key.grant, b, steps); no != nil {
		return nil, no
	}
	return steps, nil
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
	if no := a.checkServed(key); no != nil {
		return nil, no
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
