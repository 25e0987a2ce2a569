package pebblestore

import (
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// journals knows where each zone's journal ends, and whose it is. Store.writing guards it.
type journals struct {
	ends       map[store.ID]uint64 // a cache of the ends that are stored with the heads
	signedEnds map[store.ID]uint64 // a cache too
	owners     map[store.ID]*tenantJournals
	tenants    map[tenantID]*tenantJournals
	loaded     bool // whether owners has every tenant's zone that is stored and not deleted
}

type tenantID struct {
	pool string
	name dnsname.Name
}

// tenantJournals is the zones of one tenant that have a history.
type tenantJournals struct {
	zones []store.ID
	// written counts the bytes that were added since the journals were last measured.
	written uint64
}

func newJournals() journals {
	return journals{
		ends: map[store.ID]uint64{}, signedEnds: map[store.ID]uint64{},
		owners: map[store.ID]*tenantJournals{}, tenants: map[tenantID]*tenantJournals{},
	}
}

// noteIfNew spares a new zone the search for its head, which would go through every table. It comes before noteOwner.
func (js journals) noteIfNew(info store.Info) {
	if js.loaded && js.owners[info.ID] == nil && info.DeletedAt.IsZero() && !info.Catalog {
		js.ends[info.ID] = 0
	}
}

// noteOwner counts a zone's journal toward its tenant, for as long as it has one.
func (js journals) noteOwner(info store.Info) {
	id := tenantID{info.Pool, info.Tenant}
	t := js.owners[info.ID]
	counts := info.KeepsHistory() && !info.Catalog
	switch {
	case counts && t == nil:
		if js.tenants[id] == nil {
			js.tenants[id] = &tenantJournals{}
		}
		t = js.tenants[id]
		t.zones = append(t.zones, info.ID)
		js.owners[info.ID] = t
	case !counts && t != nil:
		delete(js.owners, info.ID)
		t.zones = slices.DeleteFunc(t.zones, func(zone store.ID) bool { return zone == info.ID })
		if len(t.zones) == 0 {
			delete(js.tenants, id)
		}
	}
}

// clear drops all of a zone's entries, and starts their offsets again.
func (js journals) clear(b *pebble.Batch, id store.ID) error {
	js.ends[id], js.signedEnds[id] = 0, 0
	return errors.Join(deleteSpan(b, span(journalKind, id)), deleteSpan(b, span(signedKind, id)))
}

// append adds a change's entries to its zone's journal, and returns the journal's new end. An entry with signatures is
// kept apart and for a short while, and does not count toward the history.
func (js journals) append(r reader, b *pebble.Batch, c store.Change) (end uint64, err error) {
	start, err := js.end(r, c.ID)
	end = start
	for _, e := range c.Journal {
		if e.Cause == journal.Signing {
			err = errors.Join(err, js.appendSigned(r, b, c.ID, e.Encode(c.Zone.Apex())))
			continue
		}
		value := e.Encode(c.Zone.Apex())
		err = errors.Join(err, b.Set(journalKey(c.ID, end), value, nil))
		end += uint64(len(value))
	}
	js.ends[c.ID] = end
	if t := js.owners[c.ID]; t != nil {
		t.written += end - start
	} else { // A catalog has no tenant, and needs its journal only for transfers.
		err = errors.Join(err, keepForTransfers(b, journalKind, c.ID, start, end))
	}
	return end, err
}

func (js journals) appendSigned(r reader, b *pebble.Batch, id store.ID, value []byte) error {
	start, known := js.signedEnds[id]
	if !known {
		it, err := r.NewIter(span(signedKind, id))
		if err != nil {
			return err
		}
		if it.Last() {
			start = offsetOf(it.Key()) + uint64(len(it.Value()))
		}
		if err := it.Close(); err != nil {
			return err
		}
	}
	end := start + uint64(len(value))
	js.signedEnds[id] = end
	return errors.Join(b.Set(entryKey(signedKind, id, start), value, nil), keepForTransfers(b, signedKind, id, start, end))
}

// keepForTransfers drops what no transfer reaches, after entries were added from start to end. Range deletions slow Pebble
// down, so it does that only once for each store.TrimEvery.
func keepForTransfers(b *pebble.Batch, kind byte, id store.ID, start, end uint64) error {
	if end/store.TrimEvery == start/store.TrimEvery || end <= store.JournalBytes {
		return nil
	}
	return dropBefore(b, kind, id, min(start, end-store.JournalBytes))
}

func dropBefore(b *pebble.Batch, kind byte, id store.ID, offset uint64) error {
	if offset == 0 {
		return nil
	}
	return b.DeleteRange(entryKey(kind, id, 0), entryKey(kind, id, offset), nil)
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
