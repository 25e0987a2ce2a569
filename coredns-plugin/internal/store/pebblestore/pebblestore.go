// Package pebblestore keeps zones in an embedded Pebble database. Numbers in keys and values are big-endian:
//
//	'z' id              the zone's store.Info, as JSON
//	'h' id              the end of its journal (8 bytes), then its zone.Head
//	'n' id name         a zone.Node, under its name with the apex cut off; or a part of its DNSSEC proofs (see zone/proofs.go)
//	'j' id offset       a journal entry, under the count of the journal's bytes before it
//	's' id offset       the same for a recent entry with signing records, which 'j' has only without them
//	'r' expiry MAC      the rest of a store.Receipt
//	'm' key             a value of store.Batch.Meta
//	'p'                 the position in a shared log, if this is a copy of one
//	'b', 'c' number     no value: they show whether commits were lost (see tallyFile)
package pebblestore

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

const (
	infoKind     = 'z'
	headKind     = 'h'
	nodeKind     = 'n'
	journalKind  = 'j'
	signedKind   = 's'
	receiptKind  = 'r'
	metaKind     = 'm'
	positionKind = 'p'
	birthKind    = 'b'
	countKind    = 'c'
)

var errClosed = errors.New("the store is closed")

// Store implements store.Replica. When the disk fails a write, commits fail and reads go on, until it takes writes again.
type Store struct {
	directory
	lock       io.Closer
	retryEvery time.Duration
	retiring   sync.WaitGroup // sessions that wait for their readers

	// writing guards the fields below it, and is held for the whole of a commit.
	writing   sync.Mutex
	current   *session
	journals  journals
	filters   []*filter     // the most recently used comes first
	droppedAt time.Time     // when expired receipts were last deleted
	undo      *pebble.Batch // reverses a failed commit that may have reached the disk
	failure   error         // why the last try to resume failed
	retryAt   time.Time     // when to try again
	unusable  error         // once set, every call returns it
}

// Open opens or makes the database in dir. One that is damaged or in use is refused, and left as it is. Errors that no
// call can return go to logf.
func Open(fs vfs.FS, dir string, logf func(format string, args ...any)) (*Store, error) {
	s := &Store{directory: directory{fs, dir, logf}, retryEvery: retryEvery, journals: newJournals()}
	var err error
	s.lock, err = s.takeLock()
	if err != nil {
		return nil, fmt.Errorf("opening the records in %s: %w", dir, err)
	}
	s.current, err = s.open(true)
	if err != nil {
		return nil, fmt.Errorf("opening the records in %s: %w", dir, errors.Join(err, s.lock.Close()))
	}
	if err := s.current.fuse.blown(); err != nil {
		logf("%v", s.unwritable(err))
	}
	return s, nil
}

func (s *Store) unwritable(cause error) error {
	return fmt.Errorf("the records in %s cannot be written (%w): make room or mend the disk, and no restart is needed", s.dir, cause)
}

func key(kind byte, id store.ID) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 48), kind), uint64(id))
}

func entryKey(kind byte, id store.ID, offset uint64) []byte {
	return binary.BigEndian.AppendUint64(key(kind, id), offset)
}

func journalKey(id store.ID, offset uint64) []byte { return entryKey(journalKind, id, offset) }

// span covers every key of one kind and zone. No name starts with 0xff, and no offset gets there.
func span(kind byte, id store.ID) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: key(kind, id), UpperBound: append(key(kind, id), math.MaxUint8)}
}

// allOf covers every key of one kind.
func allOf(kind byte) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: []byte{kind}, UpperBound: []byte{kind + 1}}
}

// Commit implements store.Store.
func (s *Store) Commit(batch store.Batch) error { return s.CommitAt(batch, "") }

// CommitAt implements store.Replica.
func (s *Store) CommitAt(batch store.Batch, position string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.unusable != nil {
		return s.unusable
	}
	err := s.resume()
	if err == nil {
		err = s.commit(batch, position)
	}
	if err != nil {
		clear(s.journals.ends)
		clear(s.journals.signedEnds)
		s.journals.loaded = false // A zone whose deletion is undone has lost its owner.
		s.filters = nil           // Undoing the commit may bring back receipts that it deleted.
		return s.unwritable(err)
	}
	return nil
}

func (s *Store) commit(batch store.Batch, position string) error {
	if err := s.current.raiseFormat(s.directory, batch.Changes); err != nil {
		return err
	}
	b := s.current.db.NewBatch()
	defer b.Close()
	err := numberCommit(b, s.current.commits)
	if position != "" {
		err = errors.Join(err, b.Set([]byte{positionKind}, []byte(position), nil))
	} else {
		err = errors.Join(err, b.Delete([]byte{positionKind}, nil))
	}
	for _, c := range batch.Changes {
		err = errors.Join(err, s.journals.trimTenant(reader{s.current.db}, b, c.ID, batch.Time))
	}
	for _, c := range batch.Changes {
		err = errors.Join(err, s.add(b, c))
	}
	for name, value := range batch.Meta {
		err = errors.Join(err, b.Set(append([]byte{metaKind}, name...), []byte(value), nil))
	}
	err = errors.Join(err, s.addReceipts(b, batch.Receipts, batch.Time))
	if err != nil {
		return err
	}
	// This holds on to the state before the commit. An iterator over the keys would cost something for each table that is not
	// compacted yet, so it starts as one over range keys, of which there are none.
	before, err := s.current.db.NewIter(&pebble.IterOptions{KeyTypes: pebble.IterKeyTypeRangesOnly})
	if err != nil {
		return err
	}
	defer before.Close()
	content := b.Repr() // Pebble empties a large batch when it applies it, so this must come first.
	if err := s.current.write(b); err != nil {
		before.SetOptions(&pebble.IterOptions{KeyTypes: pebble.IterKeyTypePointsOnly})
		s.rollBack(content, before)
		return err
	}
	s.current.recordCommit()
	return nil
}

func (s *Store) add(b *pebble.Batch, c store.Change) (err error) {
	keep := func(e error) { err = errors.Join(err, e) }
	var info store.Info
	if c.Info != nil {
		info = *c.Info
		value, e := json.Marshal(info)
		keep(e)
		keep(b.Set(key(infoKind, c.ID), value, nil))
		s.journals.noteIfNew(info)
		s.journals.noteOwner(info)
	}
	if c.Whole || !info.KeepsHistory() {
		keep(s.journals.clear(b, c.ID))
	} else if !info.DeletedAt.IsZero() {
		keep(deleteSpan(b, span(signedKind, c.ID)))
	}
	if c.Whole || info.Purged {
		keep(deleteSpan(b, span(nodeKind, c.ID)))
	}
	if info.Forgotten {
		delete(s.journals.ends, c.ID)
		delete(s.journals.signedEnds, c.ID)
		return errors.Join(err, b.Delete(key(infoKind, c.ID), nil), b.Delete(key(headKind, c.ID), nil))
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
	end, e := s.journals.append(reader{s.current.db}, b, c)
	keep(e)
	head := binary.BigEndian.AppendUint64(make([]byte, 0, 256), end) // Most heads fit, and this stays on the stack.
	keep(b.Set(key(headKind, c.ID), append(head, c.Zone.Head()...), nil))
	return err
}

func deleteSpan(b *pebble.Batch, keys *pebble.IterOptions) error {
	return b.DeleteRange(keys.LowerBound, keys.UpperBound, nil)
}

// Reclaim implements store.Store. Commits go on meanwhile.
func (s *Store) Reclaim(ctx context.Context) error {
	from, snapshot, err := s.snapshot()
	if err != nil {
		return err
	}
	defer from.readers.Done()
	// Only the session is wanted. The snapshot would keep whatever is dropped from now on.
	if err := snapshot.Close(); err != nil {
		return err
	}
	err = from.db.Compact(ctx, allOf(journalKind).LowerBound, allOf(nodeKind).UpperBound, false)
	if blown := from.fuse.blown(); blown != nil {
		return s.unwritable(blown)
	}
	return err
}

// Close implements store.Store.
func (s *Store) Close() error {
	last := s.shut()
	if last == nil {
		return nil
	}
	err := last.close()
	s.retiring.Wait()
	return errors.Join(err, s.lock.Close())
}

// shut fails all later calls. It returns the session to close, or nil the second time.
func (s *Store) shut() *session {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.undo != nil && s.unusable == nil {
		_ = s.reopen() // the last chance to take a failed commit off the disk
	}
	last := s.current
	s.current, s.unusable = nil, errClosed
	return last
}
