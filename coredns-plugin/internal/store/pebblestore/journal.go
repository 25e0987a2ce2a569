package pebblestore

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// journals knows where each zone's journal ends, and whose it is. Store.writing guards it.
type journals struct {
	ends    map[store.ID]uint64 // a cache of the ends that are stored with the heads
	owners  map[store.ID]*tenantJournals
	tenants map[tenantID]*tenantJournals
}

type tenantID struct {
	pool string
	name dnsname.Name
}

// tenantJournals is the live zones of one tenant.
type tenantJournals struct {
	zones []store.ID
	// written counts the bytes that were added since the journals were last measured.
	written uint64
}

func newJournals() journals {
	return journals{map[store.ID]uint64{}, map[store.ID]*tenantJournals{}, map[tenantID]*tenantJournals{}}
}

// noteOwner counts a live zone's journal toward its tenant, and a deleted one's no longer.
func (js journals) noteOwner(info store.Info) {
	id := tenantID{info.Pool, info.Tenant}
	t := js.owners[info.ID]
	live := info.DeletedAt.IsZero() && !info.Catalog
	switch {
	case live && t == nil:
		if js.tenants[id] == nil {
			js.tenants[id] = &tenantJournals{}
		}
		t = js.tenants[id]
		t.zones = append(t.zones, info.ID)
		js.owners[info.ID] = t
	case !live && t != nil:
		delete(js.owners, info.ID)
		t.zones = slices.DeleteFunc(t.zones, func(zone store.ID) bool { return zone == info.ID })
		if len(t.zones) == 0 {
			delete(js.tenants, id)
		}
	}
}

// append adds a change's entries to its zone's journal, and returns the journal's new end.
func (js journals) append(r reader, b *pebble.Batch, c store.Change) (end uint64, err error) {
	start, err := js.end(r, c.ID)
	end, newest := start, start
	for _, e := range c.Journal {
		value := e.Encode(c.Zone.Apex())
		err = errors.Join(err, b.Set(journalKey(c.ID, end), value, nil))
		newest = end
		end += uint64(len(value))
	}
	// Range deletions slow Pebble down, so trim only once for each JournalBytes written.
	if end/store.JournalBytes != start/store.JournalBytes && newest > store.JournalBytes {
		err = errors.Join(err, dropBefore(b, c.ID, min(end-store.JournalBytes, newest)))
	}
	js.ends[c.ID] = end
	if t := js.owners[c.ID]; t != nil {
		t.written += end - start
	}
	return end, err
}

func dropBefore(b *pebble.Batch, id store.ID, offset uint64) error {
	return b.DeleteRange(journalKey(id, 0), journalKey(id, offset), nil)
}

func (js journals) end(r reader, id store.ID) (uint64, error) {
	if end, ok := js.ends[id]; ok {
		return end, nil
	}
	_, end, err := r.head(store.Info{ID: id})
	if errors.Is(err, pebble.ErrNotFound) {
		return 0, nil
	}
	return end, err
}

// cursor is the oldest entry of a journal that is to stay.
type cursor struct {
	*pebble.Iterator
	zone  store.ID
	first uint64 // the offset of the oldest entry that is stored
	kept  uint64 // the offset of this entry
	time  time.Time
}

// trimTenant drops the oldest entries of all the zones of one tenant, until store.TenantJournalBytes are left. It measures
// what is stored, so it must run before anything else goes into the batch. The tenant is the one that has the given zone.
func (js journals) trimTenant(r reader, b *pebble.Batch, zone store.ID) (err error) {
	t := js.owners[zone]
	if t == nil || t.written < store.JournalBytes {
		return nil
	}
	t.written = 0

	var cursors []*cursor
	var total uint64
	for _, id := range t.zones {
		end, err := js.end(r, id)
		if err != nil {
			return err
		}
		it, err := r.NewIter(span(journalKind, id))
		if err != nil {
			return err
		}
		defer it.Close()
		if it.First() {
			first := binary.BigEndian.Uint64(it.Key()[1+8:])
			cursors = append(cursors, &cursor{it, id, first, first, journal.TimeOf(it.Value())})
			total += end - first
		}
	}

	for left := slices.Clone(cursors); total > store.TenantJournalBytes && len(left) > 0; {
		oldest := slices.MinFunc(left, func(x, y *cursor) int { return x.time.Compare(y.time) })
		size := uint64(len(oldest.Value()))
		total -= size
		oldest.kept += size
		if oldest.Next() {
			oldest.time = journal.TimeOf(oldest.Value())
		} else {
			left = slices.DeleteFunc(left, func(c *cursor) bool { return c == oldest })
		}
	}
	for _, c := range cursors {
		err = errors.Join(err, c.Error())
		if c.kept > c.first {
			err = errors.Join(err, dropBefore(b, c.zone, c.kept))
		}
	}
	return err
}
