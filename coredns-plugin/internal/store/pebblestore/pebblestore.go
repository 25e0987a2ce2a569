// Package pebblestore keeps zones in an embedded Pebble database. Numbers in keys and values are big-endian:
//
//	'z' id              the zone's store.Info, as JSON
//	'h' id              the end of its journal (8 bytes), then its zone.Head
//	'n' id name         a zone.Node, under its name with the apex cut off
//	'j' id offset       a journal entry, under the count of the journal's bytes before it
//	'p'                 the position in a shared log, if this is a copy of one
package pebblestore

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

const (
	infoKind     = 'z'
	headKind     = 'h'
	nodeKind     = 'n'
	journalKind  = 'j'
	positionKind = 'p'
)

var errClosed = errors.New("the store is closed")

// Store implements store.Replica.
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

// Commit implements store.Store.
func (s *Store) Commit(changes []store.Change) error { return s.CommitAt(changes, "") }

// CommitAt implements store.Replica.
func (s *Store) CommitAt(changes []store.Change, position string) error {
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
	if position != "" {
		err = b.Set([]byte{positionKind}, []byte(position), nil)
	} else {
		err = b.Delete([]byte{positionKind}, nil)
	}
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
	}
	if c.Whole || c.Info != nil && c.Info.Purged {
		for _, r := range []*pebble.IterOptions{span(nodeKind, c.ID), span(journalKind, c.ID)} {
			keep(b.DeleteRange(r.LowerBound, r.UpperBound, nil))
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
