package authority

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/miekg/dns"
	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// How many refusals reach the log: for each tenant's own, and for all that are unsigned or badly signed together.
const (
	refusalLogRate, refusalLogBurst   = 20, 1000
	unprovenLogRate, unprovenLogBurst = 1, 20
)

// throttle bounds a kind of log line, and counts those that it leaves out.
type throttle struct {
	limiter *rate.Limiter
	skipped atomic.Int64
}

func (a *Authority) logThrottled(t *throttle, e history.Event) {
	if !t.limiter.AllowN(e.Time, 1) {
		t.skipped.Add(1)
		return
	}
	if n := t.skipped.Swap(0); n > 0 {
		a.Log.Infof("%s (%d earlier refusals were not logged)", e.Text(), n)
		return
	}
	a.Log.Infof("%s", e.Text())
}

// noteRefused tells the log and the key's tenant of a well-signed request that was refused.
func (a *Authority) noteRefused(name dnsname.Name, by Asker, no *refusal.Refusal) {
	account := by.Key.grant.account
	e := history.Refused(name, journal.Origin{Time: a.Now(), Cause: journal.Update, Key: by.Key.spec.Name, Source: by.Source}, no)
	account.recent.Add(e)
	a.logThrottled(&account.refusalLog, e)
}

// noteUnchanged tells the log and the key's tenant of an update that got NOERROR, and left nothing in the journal.
func (a *Authority) noteUnchanged(key *Key, e history.Event) {
	key.grant.account.recent.Add(e)
	a.Log.Infof("%s", e.Text())
}

// noteUnproven tells the log, and the tenant whose key or zone it names, of a request that proved nothing. key may be nil.
func (a *Authority) noteUnproven(m *wire.Message, key *Key, o journal.Origin, no *refusal.Refusal) {
	var concerned *account
	if key != nil {
		o.Key, concerned = key.spec.Name, key.grant.account
	} else if h := a.find(m.Name, Asker{Source: o.Source}); h != nil {
		concerned = h.owner.account.Load()
	}
	e := history.Refused(m.Name, o, no)
	if concerned != nil {
		concerned.recent.AddUnproven(e)
	}
	a.logThrottled(&a.unprovenLog, e)
	if wire.Opcode(m.Raw) == dns.OpcodeUpdate {
		countUpdate(no)
	}
}

// History returns the recent events of key's tenant, oldest first. name must be one of its zones. A key that may not
// transfer zones sees only its own events, since the others' would show it the records. key may be nil.
func (a *Authority) History(name dnsname.Name, key *Key) ([]history.Event, *refusal.Refusal) {
	if key == nil {
		return nil, refusal.Unsigned.Because("sign the query with a key of the zone's tenant")
	}
	if key.peer != nil {
		return nil, refusal.Peer.Because("key %s is a secondary's: use a key of the zone's tenant", key.spec.Name)
	}
	if no := a.checkServed(key); no != nil {
		return nil, no
	}
	if _, no := key.own(name); no != nil {
		return nil, no
	}
	release, no := a.beginTransfer(key)
	if no != nil {
		return nil, no
	}
	defer release()

	hidden := func(o journal.Origin) bool { return !key.spec.Transfer && o.Key != key.spec.Name }
	var changes []history.Event
	for _, apex := range slices.Sorted(maps.Keys(key.grant.zones)) {
		var newest []history.Event
		for e, err := range a.Store.Journal(key.grant.zones[apex].id, apex) {
			if err != nil {
				a.Log.Errorf("reading the journal of %s: %v", apex, err)
				return nil, refusal.Store.Because("the server cannot read its journal: tell the operator")
			}
			if len(newest) == history.MaxChanges || len(changes) == history.MaxChanges && e.Time.Before(changes[0].Time) {
				break
			}
			if !hidden(e.Origin) {
				newest = append(newest, history.Changed(apex, e))
			}
		}
		slices.Reverse(newest)
		changes = append(changes, newest...)
		history.Sort(changes)
		changes = changes[max(0, len(changes)-history.MaxChanges):]
	}
	others := slices.DeleteFunc(key.grant.account.recent.Events(), func(e history.Event) bool { return hidden(e.Origin) })
	changes = append(changes, others...)
	history.Sort(changes)
	return changes, nil
}
