// Package history tells a tenant what became of its updates. What changed a zone is read from the journal; this package
// keeps the rest in memory, and writes both as lines of text.
package history

import (
	"iter"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

// Each kind of event has room of its own, so that none pushes out another. Together they fit in one DNS message.
const (
	MaxChanges   = 50
	maxRefused   = 25
	maxUnchanged = 10
	maxUnproven  = 10

	maxLine = 600
	// logLine is where the log goes on in a new line: well short of where syslog or a container's log would cut it.
	logLine = 4000
)

// Event is one outcome, or the last of several alike.
type Event struct {
	journal.Origin
	Zone dnsname.Name
	// Outcome is printable ASCII.
	Outcome string
	repeats int
	rule    refusal.Rule
}

// Changed describes a journal entry of a zone, with as many of its records as a line has room for.
func Changed(apex dnsname.Name, e journal.Entry) (first Event) {
	for outcome := range outcomes(e, maxLine) {
		return Event{Origin: e.Origin, Zone: apex, Outcome: outcome}
	}
	return first
}

// LogLines yields a journal entry whole. A large one takes several lines, each of which says whose it is.
func LogLines(apex dnsname.Name, e journal.Entry) iter.Seq[string] {
	return func(yield func(string) bool) {
		for outcome := range outcomes(e, logLine) {
			if !yield(string(Event{Origin: e.Origin, Zone: apex, Outcome: outcome}.appendText(make([]byte, 0, maxLine)))) {
				return
			}
		}
	}
}

// outcomes yields at least one text. Each ends with the record that takes it past size, so that none is cut.
func outcomes(e journal.Entry, size int) iter.Seq[string] {
	return func(yield func(string) bool) {
		var b strings.Builder
		b.Grow(maxLine / 3)
		write := func(parts ...string) { // every update is logged, and fmt would be a tenth of its cost
			for _, part := range parts {
				b.WriteString(part)
			}
		}
		serial := strconv.FormatUint(uint64(e.To), 10)
		write("NOERROR serial ", serial, " (+", strconv.Itoa(len(e.Added)), " -", strconv.Itoa(len(e.Removed)), ")")
		separator := ": "
		list := func(verb string, records []zone.RR) bool {
			for _, rr := range records {
				if b.Len() > size {
					if !yield(b.String()) {
						return false
					}
					b.Reset()
					write("serial ", serial, " continued")
					separator = ": "
				}
				write(separator, verb, " ", rr.Owner.String(), " ", strconv.Itoa(int(rr.TTL)), " ")
				write(dns.Type(rr.Type).String(), " ", rdata.Text(rr.Type, rr.Data))
				separator = ", "
			}
			return true
		}
		_ = list("delete", e.Removed) && list("add", e.Added) && yield(b.String())
	}
}

// Repeated describes a copy of an earlier update, whose effect still stands.
func Repeated(apex dnsname.Name, o journal.Origin) Event {
	return Event{Origin: o, Zone: apex, Outcome: "NOERROR no change: a repeat of an earlier message"}
}

// Unchanged describes an update that asked for what was already so.
func Unchanged(apex dnsname.Name, o journal.Origin) Event {
	return Event{Origin: o, Zone: apex, Outcome: "NOERROR no change"}
}

// Refused describes a request that was not carried out.
func Refused(name dnsname.Name, o journal.Origin, no *refusal.Refusal) Event {
	return Event{Origin: o, Zone: name, Outcome: no.String(), rule: no.Rule}
}

// Text is the event on one line of bounded length, without its time.
func (e Event) Text() string {
	line := e.appendText(make([]byte, 0, maxLine))
	if len(line) > maxLine {
		line = append(line[:maxLine-3], "..."...)
	}
	return string(line)
}

func (e Event) appendText(line []byte) []byte {
	line = append(append(line, "zone="...), e.Zone.String()...)
	if e.Key != dnsname.Root {
		line = append(append(line, " key="...), e.Key.String()...)
	}
	if e.Source != (netip.Addr{}) {
		line = e.Source.AppendTo(append(line, " from="...))
	}
	if e.Cause != journal.Update {
		line = append(append(line, " by="...), e.Cause.String()...)
	}
	if e.repeats > 0 {
		line = strconv.AppendInt(append(line, " times="...), int64(e.repeats+1), 10)
	}
	return append(append(line, ' '), e.Outcome...)
}

// String is the event as its tenant reads it.
func (e Event) String() string {
	return e.Time.UTC().Format("2006-01-02T15:04:05.000Z") + " " + e.Text()
}

// Recent is one tenant's events that are in no journal. The zero value is empty. It is safe for concurrent use.
type Recent struct {
	mu                           sync.Mutex
	refused, unchanged, unproven []Event
}

// Add notes the outcome of an update that the tenant signed.
func (r *Recent) Add(e Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	alike := func(o Event) bool {
		return o.Key == e.Key && o.Source == e.Source && o.Zone == e.Zone && o.Outcome == e.Outcome
	}
	if e.rule == (refusal.Rule{}) {
		r.unchanged = push(r.unchanged, e, maxUnchanged, alike)
	} else {
		r.refused = push(r.refused, e, maxRefused, alike)
	}
}

// AddUnproven notes a request that anyone could have sent. All with one key and one fault share a place, so a flood
// hides little even among these. Key must be empty unless it is the tenant's.
func (r *Recent) AddUnproven(e Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unproven = push(r.unproven, e, maxUnproven, func(o Event) bool { return o.Key == e.Key && o.rule == e.rule })
}

func push(events []Event, e Event, limit int, alike func(Event) bool) []Event {
	if i := slices.IndexFunc(events, alike); i >= 0 {
		e.repeats = events[i].repeats + 1
		events = slices.Delete(events, i, i+1)
	} else if len(events) == limit {
		events = slices.Delete(events, 0, 1)
	}
	return append(events, e)
}

// Events returns a copy of all that is kept.
func (r *Recent) Events() []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(r.refused, r.unchanged, r.unproven)
}

// Sort puts the oldest first.
func Sort(events []Event) {
	slices.SortStableFunc(events, func(a, b Event) int { return time.Time.Compare(a.Time, b.Time) })
}
