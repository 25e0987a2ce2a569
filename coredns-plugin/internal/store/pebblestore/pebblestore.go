// Package pebblestore keeps zones in an embedded Pebble database. Numbers in keys and values are big-endian:
//
//	'z' id              the zone's store.Info, as JSON
//	'h' id              the end of its journal (8 bytes), then its zone.Head
//	'n' id name         a zone.Node, under its name with the apex cut off
//	'j' id offset       a journal entry, under the count of the journal's bytes before it
package pebblestore

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

const (
	infoKind    = 'z'
	headKind    = 'h'
	nodeKind    = 'n'
	journalKind = 'j'
)

var errClosed = errors.New("the store is closed")

// Store implements store.Store.
type Store struct {
	// failure is the first failed commit. Pebble's log takes no write after one, so all later commits fail with it.
	failure atomic.Pointer[error]

	open sync.RWMutex // held for reading by every call, so that Close waits for them
	db   *pebble.DB   // nil once closed

	mu         sync.Mutex
	journalEnd map[store.ID]uint64
}

// Open opens or makes the database in dir. Pebble's own errors go to logf.
func Open(fs vfs.FS, dir string, logf func(format string, args ...any)) (*Store, error) {
	db, err := openChecked(fs, dir, logf)
	if err != nil {
		return nil, fmt.Errorf("opening the records in %s: %w", dir, err)
	}
	return &Store{db: db, journalEnd: map[store.ID]uint64{}}, nil
}

func key(kind byte, id store.ID) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 48), kind), uint64(id))
}

func journalKey(id store.ID, offset uint64) []byte {
	return binary.BigEndian.AppendUint64(key(journalKind, id), offset)
}

// span covers every key of one kind and zone. No name starts with 0xff, and no offset gets there.
func span(kind byte, id store.ID) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: key(kind, id), UpperBound: append(key(kind, id), math.MaxUint8)}
}

// Load implements store.Store.
func (s *Store) Load(fn func(store.Info, *zone.Zone)) error {
	s.open.RLock()
	defer s.open.RUnlock()
	if s.db == nil {
		return errClosed
	}
	return s.scan(&pebble.IterOptions{LowerBound: []byte{infoKind}, UpperBound: []byte{infoKind + 1}}, func(_, value []byte) error {
		var info store.Info
		if err := json.Unmarshal(value, &info); err != nil {
			return fmt.Errorf("a zone's entry is damaged: %w", err)
		}
		z, err := s.loadZone(info)
		if err != nil {
			return fmt.Errorf("zone %s: %w", info.Name, err)
		}
		fn(info, z)
		return nil
	})
}

func (s *Store) loadZone(info store.Info) (*zone.Zone, error) {
	value, err := get(s.db, key(headKind, info.ID))
	if err != nil {
		return nil, fmt.Errorf("reading its SOA: %w", err)
	}
	if len(value) < 8 || !zone.Head(value[8:]).Valid() {
		return nil, errors.New("its SOA is damaged")
	}
	s.setJournalEnd(info.ID, binary.BigEndian.Uint64([]byte(value[:8])))
	z := zone.New(info.Name, zone.Head(value[8:]))
	if !info.DeletedAt.IsZero() {
		return z, nil
	}
	return z, s.scan(span(nodeKind, info.ID), func(k, value []byte) error {
		node := zone.Node(value)
		if !node.Valid() {
			return errors.New("the records of a name are damaged")
		}
		z.Load(dnsname.Name(k[1+8:]), node)
		return nil
	})
}

func (s *Store) scan(bounds *pebble.IterOptions, fn func(key, value []byte) error) error {
	it, err := s.db.NewIter(bounds)
	if err != nil {
		return err
	}
	for it.First(); it.Valid() && err == nil; it.Next() {
		err = fn(it.Key(), it.Value())
	}
	return errors.Join(err, it.Close())
}

func get(db *pebble.DB, k []byte) (string, error) {
	value, closer, err := db.Get(k)
	if err != nil {
		return "", err
	}
	text := string(value)
	return text, closer.Close()
}

// Commit implements store.Store.
func (s *Store) Commit(changes []store.Change) error {
	s.open.RLock()
	defer s.open.RUnlock()
	if s.db == nil {
		return errClosed
	}
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	b := s.db.NewBatch()
	var err error
	for _, c := range changes {
		err = errors.Join(err, s.add(b, c))
	}
	if err == nil {
		err = s.sync(b)
	}
	if err != nil {
		err = fmt.Errorf("the store takes no writes until the server is restarted: %w", err)
		s.failure.CompareAndSwap(nil, &err)
		return err
	}
	return b.Close()
}

// sync writes the batch as one record of Pebble's log, which a crash keeps whole or drops. Pebble reports a failed sync
// only through SyncWait: Apply would end the process. A commit that is already under way when another fails can panic.
func (s *Store) sync(b *pebble.Batch) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	if err := s.db.ApplyNoSyncWait(b, pebble.Sync); err != nil {
		return err
	}
	return b.SyncWait()
}

func (s *Store) add(b *pebble.Batch, c store.Change) (err error) {
	keep := func(e error) { err = errors.Join(err, e) }
	if c.Info != nil {
		value, e := json.Marshal(c.Info)
		keep(e)
		keep(b.Set(key(infoKind, c.ID), value, nil))
		if c.Info.Purged {
			for _, r := range []*pebble.IterOptions{span(nodeKind, c.ID), span(journalKind, c.ID)} {
				keep(b.DeleteRange(r.LowerBound, r.UpperBound, nil))
			}
		}
	}
	if c.Zone == nil {
		return err
	}
	apex := c.Zone.Apex()
	for _, w := range c.Writes {
		if k := append(key(nodeKind, c.ID), w.Name[len(apex):]...); w.After == "" {
			keep(b.Delete(k, nil))
		} else {
			keep(b.Set(k, []byte(w.After), nil))
		}
	}

	s.mu.Lock()
	start := s.journalEnd[c.ID]
	s.mu.Unlock()
	end, newest := start, start
	for _, e := range c.Journal {
		value := e.Encode(apex)
		keep(b.Set(journalKey(c.ID, end), value, nil))
		newest, end = end, end+uint64(len(value))
	}
	// Range deletions slow Pebble down, so trim only once for each JournalBytes written.
	if end/store.JournalBytes != start/store.JournalBytes && newest > store.JournalBytes {
		keep(b.DeleteRange(journalKey(c.ID, 0), journalKey(c.ID, min(end-store.JournalBytes, newest)), nil))
	}
	s.setJournalEnd(c.ID, end)
	keep(b.Set(key(headKind, c.ID), append(binary.BigEndian.AppendUint64(nil, end), c.Zone.Head()...), nil))
	return err
}

func (s *Store) setJournalEnd(id store.ID, end uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.journalEnd[id] = end
}

// Journal implements store.Store.
func (s *Store) Journal(id store.ID, apex dnsname.Name) iter.Seq2[journal.Entry, error] {
	return func(yield func(journal.Entry, error) bool) {
		s.open.RLock()
		defer s.open.RUnlock()
		if s.db == nil {
			yield(journal.Entry{}, errClosed)
			return
		}
		it, err := s.db.NewIter(span(journalKind, id))
		if err != nil {
			yield(journal.Entry{}, err)
			return
		}
		more := true
		for it.Last(); it.Valid() && more; it.Prev() {
			e, err := journal.Decode(it.Value(), apex)
			more = yield(e, err) && err == nil
		}
		if err := it.Close(); err != nil && more {
			yield(journal.Entry{}, err)
		}
	}
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.open.Lock()
	defer s.open.Unlock()
	db := s.db
	s.db = nil
	if failure := s.failure.Load(); failure != nil {
		return *failure // closing would wait on the broken log; all that was acknowledged is on disk
	}
	if db == nil {
		return nil
	}
	return db.Close()
}
