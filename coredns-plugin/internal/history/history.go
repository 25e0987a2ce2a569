// Package history knows what became of each tenant's updates. What changed a zone is in the zone's journal, and the rest
// is kept in memory. An Event is data. It becomes text only for the log and for dig, in text.go. A View is what one key may
// see, and data.go sends that to tenantctl.
package history

import (
	"slices"
	"sync"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Each kind of event has its own limit, so that none pushes out another. Together they fit in one DNS message.
const (
	MaxChanges   = 50
	maxRefused   = 25
	maxUnchanged = 10
	maxUnproven  = 10
)

// Outcome is the kind of an event.
type Outcome int

// The outcomes.
const (
	Changed   Outcome = iota // The zone has a new serial.
	Unchanged                // The update asked for what was already so.
	Repeated                 // The message is a copy of an earlier one, whose effect still stands.
	Refused
)

// Event is one outcome, or the last of several that are alike.
type Event struct {
	// Entry has the origin of every event. Its other fields are set only for Changed.
	journal.Entry
	Zone    dnsname.Name
	Outcome Outcome
	// Refusal is set for Refused.
	Refusal refusal.Refusal
	// Repeats is the number of earlier events that this one stands for.
	Repeats int
}

// NewEvent describes a request that changed nothing. refused is nil unless the outcome is Refused.
func NewEvent(zone dnsname.Name, origin journal.Origin, outcome Outcome, refused *refusal.Refusal) Event {
	e := Event{Entry: journal.Entry{Origin: origin}, Zone: zone, Outcome: outcome}
	if refused != nil {
		e.Refusal = *refused
	}
	return e
}

// Recent is one tenant's events that are in no journal. The zero value is empty. It is safe for concurrent use.
type Recent struct {
	mu                           sync.Mutex
	refused, unchanged, unproven []Event

	refusalLog throttle
}

// add notes the outcome of a request that the tenant signed.
func (r *Recent) add(e Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	alike := func(o Event) bool {
		samePerson := o.Person == e.Person || o.Person != nil && e.Person != nil && *o.Person == *e.Person
		sameSender := o.Key == e.Key && o.Source == e.Source && samePerson
		return sameSender && o.Zone == e.Zone && o.Outcome == e.Outcome && o.Refusal == e.Refusal
	}
	if e.Outcome == Refused {
		r.refused = push(r.refused, e, maxRefused, alike)
	} else {
		r.unchanged = push(r.unchanged, e, maxUnchanged, alike)
	}
}

// addUnproven notes a request that anyone could have sent. All with one key and one fault share a place, so a flood hides
// little even among these.
func (r *Recent) addUnproven(e Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unproven = push(r.unproven, e, maxUnproven, func(o Event) bool { return o.Key == e.Key && o.Refusal.Rule == e.Refusal.Rule })
}

func push(events []Event, e Event, limit int, alike func(Event) bool) []Event {
	if i := slices.IndexFunc(events, alike); i >= 0 {
		e.Repeats = events[i].Repeats + 1
		events = slices.Delete(events, i, i+1)
	} else if len(events) == limit {
		events = slices.Delete(events, 0, 1)
	}
	return append(events, e)
}

func (r *Recent) events() []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(r.refused, r.unchanged, r.unproven)
}
