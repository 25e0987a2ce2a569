package intake

import (
	"cmp"
	"net/netip"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/poller"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Attempt is the credentials of an HTTP request, which shows a key's secret where a DNS message is signed with it.
type Attempt struct {
	Key    dnsname.Name
	Secret []byte
	Source netip.Addr
	// OftenWrong says that many attempts from Source have failed. This one may then cause only as many polls as a query.
	OftenWrong bool
}

// Login is Authenticate for an HTTP request. It returns a key that may be used now and from the attempt's source, and may
// first wait for a poll. All wrong credentials get one rule, BadKey, and no text: the reason goes to the log and the history.
func (in *Intake) Login(a Attempt) (*keyring.Key, *refusal.Refusal) {
	verify := func() keyring.Verdict { return in.Keys.VerifySecret(a.Key, a.Secret, in.Now()) }
	usable := func() bool {
		v := verify()
		return v.Refusal == nil && v.Key.CheckActive() == nil && v.Key.CheckPeerAddress(a.Source) == nil
	}
	switch {
	case usable():
	case a.OftenWrong:
		in.Polls.PollFor(poller.Miss{Key: a.Key, Source: a.Source}, in.Now(), usable)
	default:
		in.Polls.PollEarly(poller.Client{Source: a.Source, Key: a.Key}, usable)
	}

	v := verify()
	if v.Refusal == nil {
		pool := v.Key.Tenant().Pool
		in.Polls.Busy(pool)
		if stale := in.Polls.StaleFollower(pool); stale != nil {
			stale.Refresh()
			v = verify()
		}
	}
	if v.Refusal != nil {
		in.recordFailedLogin(v, a.Source)
		return nil, &refusal.Refusal{Rule: refusal.BadKey}
	}
	refused := cmp.Or(v.Key.CheckPeerAddress(a.Source), in.Views.CheckPool(v.Key.Tenant().Pool), v.Key.CheckActive())
	if refused != nil {
		in.RecordRefused(v.Key, a.Source, v.Key.Tenant().Name, refused)
		return nil, refused
	}
	return v.Key, nil
}

// AwaitZone reports whether found is true, if need be after a poll. So a zone works the moment it is made.
func (in *Intake) AwaitZone(key *keyring.Key, source netip.Addr, found func() bool) bool {
	if found() {
		return true
	}
	in.Polls.PollEarly(poller.Client{Source: source, Key: key.Name()}, found)
	return found()
}

// RecordRefused tells the log and the key's tenant of an HTTP request that was refused before it became an update.
func (in *Intake) RecordRefused(key *keyring.Key, source netip.Addr, zone dnsname.Name, refused *refusal.Refusal) {
	origin := journal.Origin{Time: in.Now(), Cause: journal.Update, Key: key.Name(), Source: source}
	in.History.Signed(&key.Account().Recent, history.NewEvent(zone, origin, history.Refused, refused))
}

func (in *Intake) recordFailedLogin(v keyring.Verdict, source netip.Addr) {
	origin := journal.Origin{Time: in.Now(), Cause: journal.Update, Source: source}
	zone := dnsname.Root
	var recent *history.Recent
	if v.Key != nil {
		origin.Key, zone, recent = v.Key.Name(), v.Key.Tenant().Name, &v.Key.Account().Recent
	}
	in.History.Unproven(recent, history.NewEvent(zone, origin, history.Refused, v.Refusal))
}
