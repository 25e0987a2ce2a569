package pebblestore

import (
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// History implements store.Store.
func (s *Store) History(id store.ID, apex dnsname.Name) iter.Seq2[journal.Entry, error] {
	return s.entries(func(r reader, visit func(journal.Entry) bool) error {
		return r.journal(journalKind, id, apex, func(e journal.Entry, _ int) bool { return visit(e) })
	})
}

// Journal implements store.Store.
func (s *Store) Journal(id store.ID, apex dnsname.Name) iter.Seq2[journal.Entry, error] {
	return s.entries(func(r reader, visit func(journal.Entry) bool) error {
		head, _, err := r.head(store.Info{ID: id, Name: apex})
		if errors.Is(err, pebble.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		serial, read := head.Head().Serial(), 0
		chain := func(e journal.Entry, size int) bool {
			if e.To != serial || e.Stripped || e.Dropped || read >= store.JournalBytes {
				return false
			}
			serial, read = e.From, read+size
			return visit(e)
		}
		// Every step of a signed zone has signatures, so the newest steps are all of one kind.
		err = r.journal(signedKind, id, apex, chain)
		if err != nil || read > 0 {
			return err
		}
		return r.journal(journalKind, id, apex, chain)
	})
}

// entries yields what walk visits in one snapshot, and then its error.
func (s *Store) entries(walk func(r reader, visit func(journal.Entry) bool) error) iter.Seq2[journal.Entry, error] {
	return func(yield func(journal.Entry, error) bool) {
		more := true
		err := s.read(func(r reader) error {
			return walk(r, func(e journal.Entry) bool {
				more = yield(e, nil)
				return more
			})
		})
		if err != nil && more {
			yield(journal.Entry{}, err)
		}
	}
}

// journal goes from the newest entry back, while fn returns true. If there were older ones, the last is a mark.
func (r reader) journal(kind byte, id store.ID, apex dnsname.Name, fn func(e journal.Entry, size int) bool) error {
	it, err := r.NewIter(span(kind, id))
	if err != nil {
		return err
	}
	var e journal.Entry
	var offset uint64
	for it.Last(); it.Valid(); it.Prev() {
		offset = offsetOf(it.Key())
		e, err = journal.Decode(it.Value(), apex)
		if err != nil || !fn(e, len(it.Value())) {
			return errors.Join(err, it.Close())
		}
	}
	err = it.Close()
	if err == nil && offset > 0 && !e.Dropped { // v0.1.0 trimmed a journal without leaving a mark.
		fn(journal.Entry{Origin: journal.Origin{Time: e.Time.Add(-1)}}.Mark(), 0)
	}
	return err
}

// newestHistory returns, oldest first, the entries that fit into some bytes. A mark stands for the rest.
func (r reader) newestHistory(info store.Info, bytes int) (entries []journal.Entry, err error) {
	err = r.journal(journalKind, info.ID, info.Name, func(e journal.Entry, size int) bool {
		bytes -= size
		if bytes < 0 {
			e = e.Mark()
		}
		entries = append(entries, e)
		return !e.Dropped
	})
	slices.Reverse(entries)
	return entries, err
}

// historyShare returns the most that one zone may have of its history, if all together are to fit into some bytes. What
// the short histories leave goes to the long ones.
func (r reader) historyShare(bytes int) (int, error) {
	it, err := r.NewIter(allOf(journalKind))
	if err != nil {
		return 0, err
	}
	var sizes []int
	for it.First(); it.Valid(); it.Next() {
		first := offsetOf(it.Key())
		it.SeekLT(append(slices.Clone(it.Key()[:1+8]), math.MaxUint8))
		if !it.Valid() {
			break
		}
		sizes = append(sizes, int(offsetOf(it.Key())-first)+len(it.Value()))
	}
	slices.Sort(sizes)
	for i, size := range sizes {
		if share := bytes / (len(sizes) - i); size > share {
			return share, it.Close()
		}
		bytes -= size
	}
	return math.MaxInt, it.Close()
}
