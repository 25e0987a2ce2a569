package history

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// ErrUnreadable is in an error that comes from the store.
var ErrUnreadable = errors.New("reading the journal")

// View is a tenant's history as one key may see it.
type View struct {
	Store store.Store
	Zones []*zoneset.Zone
	// Deleted are the zones that this tenant has lost.
	Deleted []store.Info
	Recent  *Recent
	// Pace is told about how many bytes were read, and may pause.
	Pace func(bytes int)

	// Whole is set for a key that may transfer zones. Any other sees only its own events, since the others' would show it
	// the records. Those are the events of its name or its entity, as far as they lie in its present scope.
	Whole    bool
	Key      dnsname.Name
	EntityID string // may be empty
	Scope    scope.Scope
}

const (
	paceEvery = 256 << 10
	// entryCost is about the bytes of an entry beside its records.
	entryCost = 64
)

// Latest returns the newest changes and the other recent events, oldest first. They fit in one message.
func (v View) Latest() ([]Event, error) {
	var changes []Event
	for _, z := range v.Zones {
		var newest []Event
		for entry, err := range v.entries(z.Info()) {
			if err != nil {
				return nil, err
			}
			tooOld := len(changes) == MaxChanges && entry.Time.Before(changes[0].Time)
			if tooOld || len(newest) == MaxChanges || entry.Dropped {
				break
			}
			if shown, ok := v.show(entry); ok {
				newest = append(newest, Event{Entry: shown, Zone: z.Name, Outcome: Changed})
			}
		}
		slices.Reverse(newest)
		changes = oldestFirst(changes, newest)
		changes = changes[max(0, len(changes)-MaxChanges):]
	}
	return oldestFirst(changes, v.others()), nil
}

func oldestFirst(some, more []Event) []Event {
	all := slices.Concat(some, more)
	slices.SortStableFunc(all, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return all
}

// others returns the events that changed nothing.
func (v View) others() []Event {
	return slices.DeleteFunc(v.Recent.events(), func(e Event) bool { return !v.Whole && !v.owns(e.Origin) })
}

// entries yields all that is stored of a zone's history, newest first.
func (v View) entries(z store.Info) iter.Seq2[journal.Entry, error] {
	return func(yield func(journal.Entry, error) bool) {
		read := 0
		defer func() { v.Pace(read) }()
		for entry, err := range v.Store.History(z.ID, z.Name) {
			if err != nil {
				err = fmt.Errorf("%w of %s: %w", ErrUnreadable, z.Name, err)
			}
			read += entryCost + entry.Size()
			if read >= paceEvery {
				v.Pace(read)
				read = 0
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}

func (v View) owns(o journal.Origin) bool {
	return o.Key == v.Key || v.EntityID != "" && o.Person != nil && o.Person.EntityID == v.EntityID
}

// show returns what the key may see of a change, if anything.
func (v View) show(e journal.Entry) (shown journal.Entry, ok bool) {
	if v.Whole {
		return e, true
	}
	if !v.owns(e.Origin) {
		return journal.Entry{}, false
	}
	shown = e.Without(func(rr zone.RR) bool { return !v.inScope(rr) })
	return shown, shown.HasRecords() || !e.HasRecords()
}

// inScope is also true for a PTR that leads to one of the key's names, since auto_ptr makes those for it.
func (v View) inScope(rr zone.RR) bool {
	if rr.Type == dns.TypePTR && v.Scope.HasName(dnsname.FromWire(rr.Data)) {
		return true
	}
	return v.Scope.HasName(rr.Owner) && v.Scope.HasType(rr.Type)
}
