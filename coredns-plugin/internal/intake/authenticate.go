// Package intake is where a request enters the server's core. It has the signature checked, turns an update into a job for
// the committer, and records what became of it. It owns no state.
package intake

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/poller"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/quota"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Intake is safe for concurrent use.
type Intake struct {
	Keys      *keyring.Ring
	Views     *views.Views
	Polls     *poller.Group
	Committer *commit.Committer
	History   *history.Recorder
	Reads     *quota.Reads
	Store     store.Store // only to read journals
	Now       func() time.Time
}

// Authenticate implements dnsrequest.Backend.
func (in *Intake) Authenticate(m *wire.Message, sig *tsig.Signature, source netip.Addr, mayWait bool) (*dnsrequest.Request, bool) {
	r := &dnsrequest.Request{Message: m, Signature: sig, Source: source}
	verdict := in.verify(r)
	awaitPoll := in.pollThatMayHelp(r, verdict)
	if !mayWait && (awaitPoll != nil || verdict.Refusal != nil) {
		return nil, false
	}
	if awaitPoll != nil {
		waited := awaitPoll()
		if waited {
			verdict = in.verify(r)
		}
	}

	r.Signer = verdict.Signer
	if verdict.Refusal != nil {
		in.storeReceiptIfEarly(r, verdict)
		in.recordUnproven(r, verdict.Key, verdict.Refusal)
	} else {
		r.Key = verdict.Key
	}
	return r, true
}

// verify returns an empty verdict for an unsigned request.
func (in *Intake) verify(r *dnsrequest.Request) keyring.Verdict {
	if r.Signature == nil {
		return keyring.Verdict{}
	}
	return in.Keys.Verify(r.Signature, in.Now())
}

// pollThatMayHelp returns nil unless news from OpenBao could change the answer. Otherwise it returns a function that waits
// for a poll, and reports whether it did. That is why a secret or a zone works the moment it is issued, and why a revoked
// secret stops however long the server has been idle.
func (in *Intake) pollThatMayHelp(r *dnsrequest.Request, v keyring.Verdict) func() bool {
	isQuery := wire.Opcode(r.Message.Raw) == dns.OpcodeQuery
	asksForSOA := isQuery && r.Message.Type == dns.TypeSOA
	switch {
	case v.Refusal != nil && v.Refusal.Rule == refusal.BadTime:
		return nil
	case v.Refusal != nil && isQuery:
		return in.pollForKey(r)
	case v.Refusal != nil:
		return func() bool { return in.Polls.PollEarly(clientOf(r), in.verifies(r)) }
	// Clients find their zone by asking for its SOA. Secondaries ask for every zone's day and night, and learn only a serial
	// from it, so their keys need not be fresh.
	case asksForSOA && (v.Key == nil || v.Key.IsPeer()):
		return in.pollForZone(r.Message.Name, views.Asker{Key: v.Key, Source: r.Source})
	case v.Key == nil:
		return nil
	}

	pool := v.Key.Tenant().Pool
	needsNews := !in.upToDate(r, v.Key)
	in.Polls.Busy(pool)
	if !needsNews && in.Polls.StaleFollower(pool) == nil {
		return nil
	}
	return func() bool {
		if needsNews {
			in.Polls.PollEarly(clientOf(r), func() bool { return in.upToDate(r, cmp.Or(in.verify(r).Key, v.Key)) })
		}
		if stale := in.Polls.StaleFollower(pool); stale != nil {
			stale.Refresh()
		}
		return true
	}
}

// clientOf needs a signed request.
func clientOf(r *dnsrequest.Request) poller.Client {
	return poller.Client{Source: r.Source, Key: r.Signature.Key}
}

func (in *Intake) pollForKey(r *dnsrequest.Request) func() bool {
	miss := poller.Miss{Key: r.Signature.Key, Source: r.Source}
	return func() bool { return in.Polls.PollFor(miss, in.Now(), in.verifies(r)) }
}

func (in *Intake) verifies(r *dnsrequest.Request) func() bool {
	return func() bool { return in.verify(r).Refusal == nil }
}

func (in *Intake) pollForZone(name dnsname.Name, by views.Asker) func() bool {
	found := func() bool { return !in.Views.MayBeInNewZone(name, by) }
	if name == dnsname.Root || found() {
		return nil
	}
	return func() bool { return in.Polls.PollFor(poller.Miss{Zone: name}, in.Now(), found) }
}

// upToDate reports whether the feed has brought all that a well-signed request needs.
func (in *Intake) upToDate(r *dnsrequest.Request, key *keyring.Key) bool {
	return in.reachesZone(r, key) && !key.AwaitsVoucherKey(r.Message)
}

// reachesZone reports whether the zone that a request names is there for its key.
func (in *Intake) reachesZone(r *dnsrequest.Request, key *keyring.Key) bool {
	m := r.Message
	if wire.Opcode(m.Raw) == dns.OpcodeUpdate || m.Type == dns.TypeAXFR || m.Type == dns.TypeIXFR {
		_, refused := key.Zone(m.Name)
		return refused == nil && key.CheckPeerAddress(r.Source) == nil
	}
	by := views.Asker{Key: key, Source: r.Source}
	if key.OfSite() {
		return in.Views.Zone(m.Name, by) != nil
	}
	return !in.Views.MayBeInNewZone(m.Name, by)
}
