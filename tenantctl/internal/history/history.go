// Package history reads who changed what in a tenant's zones, filters that (filter.go), and reverses changes (undo.go and
// revert.go). It prints nothing.
package history

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	api "github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/reverse"
)

// History is all that a key may see of its tenant's events.
type History struct {
	// Events are oldest first.
	Events []*Event
	// DroppedUntil is the time of the newest change that the server no longer keeps, or zero.
	DroppedUntil time.Time

	// entries are those that changed a zone. The ones of each zone are in the order in which they were made.
	entries []*entry
	scope   scope.Scope
}

// Event is a change, with all the updates and zones that it took, or else an update that changed nothing.
type Event struct {
	// Partial means that the server has dropped the start of the change.
	Partial bool

	// entries are oldest first, and there is at least one.
	entries []*entry
}

// entry is what one update did to one zone.
type entry struct {
	api.Entry
	// automatic means that auto_ptr made it, along with a change of addresses.
	automatic bool
	// order is Time, unless an earlier entry of the zone has a later one. Clocks step back, and servers on etcd each have their own.
	order time.Time
}

// Read fetches the history of the tenant that has a zone. With no name, the zone is the key's first.
func Read(ctx context.Context, p *records.Publisher, zoneName string) (*History, error) {
	zone, err := p.Zone(ctx, zoneName)
	if err != nil {
		return nil, err
	}
	data, err := p.Client.History(ctx, zone)
	if err != nil {
		return nil, err
	}
	h, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("the history from %s cannot be read: %w", p.Client.Server, err)
	}
	return h, nil
}

func parse(data []byte) (*History, error) {
	in := json.NewDecoder(bytes.NewReader(data))
	var reader api.Reader
	if err := in.Decode(&reader); err != nil {
		return nil, err
	}
	h := &History{scope: reader.Scope}
	var others []*entry
	partial := map[string]bool{}
	for in.More() {
		e := new(entry)
		if err := in.Decode(&e.Entry); err != nil {
			return nil, err
		}
		e.order = e.Time
		switch e.Outcome {
		case api.Changed:
			h.entries = append(h.entries, e)
		case api.Dropped:
			partial[e.ID] = true
			h.DroppedUntil = later(h.DroppedUntil, e.Time)
		default:
			others = append(others, e)
		}
	}
	slices.Reverse(h.entries)
	keepZonesInOrder(h.entries)
	markAutomatic(h.entries)
	h.Events = group(slices.Concat(h.entries, others), partial)
	return h, nil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// keepZonesInOrder takes the entries of one zone after those of another.
func keepZonesInOrder(entries []*entry) {
	for i := 1; i < len(entries); i++ {
		if entries[i].Zone == entries[i-1].Zone && !entries[i].ZoneDeleted && !entries[i-1].ZoneDeleted {
			entries[i].order = later(entries[i].order, entries[i-1].order)
		}
	}
}

// markAutomatic rests on an update naming one zone. So if it also changed a reverse zone, that was the server.
func markAutomatic(entries []*entry) {
	type update struct {
		id   string
		time int64
	}
	forward := map[update]bool{}
	for _, e := range entries {
		if !reverse.InTree(e.Zone) && (e.Cause == api.Update || e.Cause == api.Expiry) {
			forward[update{e.ID, e.Time.UnixNano()}] = true
		}
	}
	for _, e := range entries {
		e.automatic = reverse.InTree(e.Zone) && forward[update{e.ID, e.Time.UnixNano()}]
	}
}

// group joins the entries that have one ID.
func group(entries []*entry, partial map[string]bool) (events []*Event) {
	slices.SortStableFunc(entries, func(a, b *entry) int {
		if a.order.Equal(b.order) && a.ID == b.ID {
			return cmp.Compare(a.rank(), b.rank())
		}
		return a.order.Compare(b.order)
	})
	byID := map[string]*Event{}
	for _, e := range entries {
		event := byID[e.ID]
		if event == nil || e.ID == "" {
			event = &Event{Partial: partial[e.ID]}
			byID[e.ID] = event
			events = append(events, event)
		}
		event.entries = append(event.entries, e)
	}
	return events
}

// rank puts the automatic PTRs of an update after its addresses.
func (e *entry) rank() int {
	if e.automatic {
		return 1
	}
	return 0
}
