package intake

import (
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/derived"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/quota"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
)

// Submit implements dnsrequest.Backend. It is the one way in for an RFC 2136 message.
func (in *Intake) Submit(r *dnsrequest.Request, lease update.Lease, done func(*refusal.Refusal)) {
	if r.Key == nil {
		refused := refusal.Unsigned.Because("sign the update with a key of the zone's tenant")
		in.recordUnproven(r, nil, refused)
		done(refused)
		return
	}

	u := &submission{in: in, request: r, id: in.messageID(r), origin: originOf(r), lease: lease, done: done}
	refused := u.authorize()
	if refused == nil {
		u.origin.Person = r.Key.Person(r.Message, r.Signature) // By now the tenant's rate bounds what this costs.
		u.changes, refused = update.Parse(r.Message)
	}
	switch {
	case refused == nil:
		in.Committer.Submit(&commit.Job{Tenant: u.zone.Tenant.ID, Origin: u.origin, Decide: u.decide, Done: u.finish})
	case refused.Rule == refusal.ForeignZone || refused.Rule == refusal.Source || refused.Rule == refusal.Suspended:
		in.refuseWithReceipt(u.id, r.Key, refused, u.finish)
	default:
		u.finish(refused)
	}
}

// submission is an update with a key, on its way. Its methods are in the order of its steps.
type submission struct {
	in      *Intake
	request *dnsrequest.Request
	id      store.MessageID
	origin  journal.Origin
	lease   update.Lease // as the client asked
	done    func(*refusal.Refusal)

	zone    *zoneset.Zone
	changes *update.Request
	counted bool            // against the tenant's rate of bytes, which a second decision does not do again
	outcome history.Outcome // if it is not refused
}

// authorize finds the zone, and makes the checks that need no record. So a tenant learns nothing of another's zone.
func (u *submission) authorize() (refused *refusal.Refusal) {
	m, key := u.request.Message, u.request.Key
	if key.IsPeer() {
		return refusal.Peer.Because("key %s is a secondary's, and only reads: use a key of the zone's tenant", key.Name())
	}
	if m.Type != dns.TypeSOA { // RFC 2136 §3.1.1
		return refusal.Malformed.Because("the zone section must have type SOA")
	}
	if refused := u.in.Views.CheckPool(key.Tenant().Pool); refused != nil {
		return refused
	}
	u.zone, refused = key.Zone(m.Name)
	if refused != nil {
		return refused
	}
	if m.Class != dns.ClassINET {
		return refusal.ForeignZone.Because("the zone section must have class IN")
	}
	if refused := key.CheckUpdateSource(u.request.Source); refused != nil {
		return refused
	}
	// This comes after the source, so that a stolen key which is used from elsewhere takes nothing from the tenant's rate.
	return key.Account().Usage.CountUpdate(u.in.Now(), expiry(u.id))
}

// decide runs in the committer, when it is the job's turn. It carries out the first copy of a message, and only answers a
// later one (see replay.go).
func (u *submission) decide(b *commit.Batch, now time.Time) ([]commit.Edit, *refusal.Refusal) {
	// This limit cannot be checked sooner, since only the jobs that were ahead in the queue tell what they write.
	if refused := u.request.Key.Account().Usage.CheckWritten(now); refused != nil && !u.counted {
		return nil, refused
	}
	first, repeated, refused := u.in.Committer.Receipt(b, u.id)
	if refused != nil {
		return nil, refused
	}
	if repeated {
		u.outcome = history.Repeated
		return nil, u.answerRepeat(b, first, now)
	}

	edits, refused := u.plan(b, u.changes, now)
	if refused != nil {
		b.AddReceipt(refusedReceipt(u.id, refused))
		return nil, refused
	}
	b.AddReceipt(store.Receipt{MessageID: u.id, Effect: u.changes.Effect(edits[0].After)})
	u.outcome = history.Unchanged
	if edits[0].SerialMoved() {
		u.outcome = history.Changed
	}
	return edits, nil
}

// plan works out what the changes make of the tenant's zones, and itself changes no record. The first edit is that of the zone
// which the message names.
func (u *submission) plan(b *commit.Batch, changes *update.Request, now time.Time) ([]commit.Edit, *refusal.Refusal) {
	key := u.request.Key
	if u.zone.Deleted() {
		return nil, key.Foreign(u.zone.Name)
	}
	apply := u.applyToTenantZone
	if u.zone.Tenant.IsSite() {
		apply = u.applyToSiteZone
	}
	edit, refused := apply(b.Current(u.zone), changes, key.Terms(u.lease, now))
	if refused != nil {
		return nil, refused
	}
	if u.request.SkipNothing {
		if refused := changes.CheckAllAdded(edit.After); refused != nil {
			return nil, refused
		}
	}
	edits := derived.WithPointers(b, edit)
	if !u.counted {
		key.Account().Usage.CountWritten(now, edits) // The work is done, even if the update is now refused.
		u.counted = true
	}
	if refused := quota.CheckDepth(edit); refused != nil {
		return nil, refused
	}
	if refused := quota.CheckGrowth(b, edits, key.Limit()); refused != nil {
		return nil, refused
	}
	return edits, nil
}

func (u *submission) applyToTenantZone(records *zone.Zone, changes *update.Request, terms update.Terms) (commit.Edit, *refusal.Refusal) {
	result, refused := changes.Apply(records, terms)
	if refused != nil {
		return commit.Edit{}, refused
	}
	edit := commit.Edit{Zone: u.zone, Result: result}
	return edit, derived.CheckDelegations(edit)
}

// finish runs once the update is durable and visible, or has been refused.
func (u *submission) finish(refused *refusal.Refusal) {
	if refused != nil {
		u.outcome = history.Refused
		metrics.CountUpdate(refused.Rule)
	} else {
		metrics.Updated.Inc()
	}
	if u.outcome != history.Changed { // A change is recorded with its commit.
		u.in.recordSigned(u.request, u.origin, u.outcome, refused)
	}
	u.in.Polls.Busy(u.request.Key.Tenant().Pool) // The next poll tells the engine the store's new position.
	u.done(refused)
}
