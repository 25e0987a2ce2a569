package history

import (
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	api "github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// recordsInLine is the most records that are shown on the line of their change. More get a line each.
const recordsInLine = 4

func (e *Event) first() *entry { return e.entries[0] }
func (e *Event) last() *entry  { return e.entries[len(e.entries)-1] }

// ID is empty for an update that changed nothing.
func (e *Event) ID() string { return e.first().ID }

// Outcome says whether the event changed anything.
func (e *Event) Outcome() api.Outcome { return e.first().Outcome }

// Time is when the event began, as exactly as it is shown. So a time that a user copies means the same event.
func (e *Event) Time() time.Time { return e.first().Time.Truncate(time.Millisecond) }

// FormatTime writes a time as the history shows it.
func FormatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func (e *Event) count() (added, removed int) {
	for _, part := range e.entries {
		added, removed = added+len(part.Added), removed+len(part.Removed)
	}
	return added, removed
}

func toRR(r api.Record) dns.RR {
	h := records.Header(r.Name.String(), r.Type, r.TTL)
	h.Rdlength = uint16(len(r.Data))
	return zonefile.Unpack(h, r.Data, 0)
}

// Changes returns every record that the event removed or added, in that order for each update.
func (e *Event) Changes() []records.Change {
	changes := []records.Change{}
	for _, part := range e.entries {
		zone := part.Zone.String()
		for _, r := range part.Removed {
			changes = append(changes, records.Change{Action: records.Removed, Zone: zone, Record: records.RecordOf(toRR(r))})
		}
		for _, r := range part.Added {
			changes = append(changes, records.Change{Action: records.Added, Zone: zone, Record: records.RecordOf(toRR(r))})
		}
	}
	return changes
}

// serial is the last that the event gave its first zone.
func (e *Event) serial() (serial uint32) {
	for _, part := range e.entries {
		if part.Zone == e.first().Zone {
			serial = part.Serial
		}
	}
	return serial
}

// author is the fields of a line that say who made the event, each after a space.
func (e *Event) author() string {
	first := e.first()
	var b []byte
	if first.Key != dnsname.Root {
		b = fmt.Appendf(b, " key=%s", first.Key)
	}
	if first.Source.IsValid() {
		b = fmt.Appendf(b, " from=%s", first.Source)
	}
	b = first.AppendText(b)
	if first.Cause != api.Update {
		b = fmt.Appendf(b, " by=%s", first.Cause)
	}
	return string(b)
}

// brief names a change in a sentence.
func (e *Event) brief() string {
	return fmt.Sprintf("change %s (%s%s)", e.ID(), FormatTime(e.Time()), e.author())
}

// text is the event on one line, without its time. It has the records only if they are few.
func (e *Event) text() string {
	first := e.first()
	text := "zone=" + first.Zone.String() + e.author()
	if first.Times > 1 {
		text += fmt.Sprintf(" times=%d", first.Times)
	}
	if first.Outcome != api.Changed {
		return text + " " + first.Answer
	}
	added, removed := e.count()
	text = fmt.Sprintf("id=%s %s NOERROR serial %d (+%d -%d)", e.ID(), text, e.serial(), added, removed)
	if e.Partial {
		text += " and more that is no longer kept"
	}
	if added+removed == 0 || added+removed > recordsInLine {
		return text
	}
	return text + ": " + strings.Join(slices.Collect(e.recordLines()), ", ")
}

// recordLines has the words of the server's log.
func (e *Event) recordLines() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, c := range e.Changes() {
			verb := "add "
			if c.Action == records.Removed {
				verb = "delete "
			}
			if !yield(verb + c.Record.String()) {
				return
			}
		}
	}
}

// Lines yields the whole event.
func (e *Event) Lines() iter.Seq[string] {
	return func(yield func(string) bool) {
		added, removed := e.count()
		if !yield(FormatTime(e.Time())+" "+e.text()) || added+removed <= recordsInLine {
			return
		}
		for line := range e.recordLines() {
			if !yield("  " + line) {
				return
			}
		}
	}
}

// Data is an event as programs read it.
type Data struct {
	ID      string       `json:"id,omitempty"`
	Time    string       `json:"time"`
	Outcome api.Outcome  `json:"outcome"`
	Cause   api.Cause    `json:"cause"`
	Zone    dnsname.Name `json:"zone"`
	Key     dnsname.Name `json:"key,omitzero"`
	Source  netip.Addr   `json:"source,omitzero"`
	api.Person
	Serial  uint32           `json:"serial,omitempty"`
	Changes []records.Change `json:"changes"`
	Partial bool             `json:"partial,omitempty"`
	Answer  string           `json:"answer,omitempty"`
	Times   int              `json:"times,omitempty"`
	Text    string           `json:"text"`
}

// Data returns the whole event.
func (e *Event) Data() Data {
	first := e.first()
	return Data{
		ID: e.ID(), Time: FormatTime(e.Time()), Outcome: first.Outcome, Cause: first.Cause, Zone: first.Zone,
		Key: first.Key, Source: first.Source, Person: first.Person,
		Serial: e.serial(), Changes: e.Changes(), Partial: e.Partial, Answer: first.Answer, Times: first.Times, Text: e.text(),
	}
}
