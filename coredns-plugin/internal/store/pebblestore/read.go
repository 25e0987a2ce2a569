package pebblestore

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// moment is the database as it was at one time.
type moment struct{ pebble.Reader }

func (s *Store) read(fn func(moment) error) error {
	from, m, err := s.snapshot()
	if err != nil {
		return err
	}
	defer from.readers.Done()
	return errors.Join(fn(m), m.Close())
}

// snapshot waits for a commit under way, which Pebble shows before it is durable.
func (s *Store) snapshot() (*session, moment, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.unusable != nil {
		return nil, moment{}, s.unusable
	}
	s.current.readers.Add(1)
	return s.current, moment{s.current.db.NewSnapshot()}, nil
}

// Load implements store.Store.
func (s *Store) Load(fn func(store.Info, *zone.Zone)) error {
	return s.read(func(m moment) error {
		return m.infos(func(info store.Info) error {
			z, journalEnd, err := m.head(info)
			if err == nil && info.DeletedAt.IsZero() {
				err = m.nodes(info, z.Load)
			}
			if err == nil {
				s.noteJournalEnd(info.ID, journalEnd)
				fn(info, z)
			}
			return err
		})
	})
}

// noteJournalEnd spares the first commit to a zone a read.
func (s *Store) noteJournalEnd(id store.ID, end uint64) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if _, ok := s.journalEnd[id]; !ok {
		s.journalEnd[id] = end
	}
}

// Records implements store.Store.
func (s *Store) Records(info store.Info) (z *zone.Zone, err error) {
	err = s.read(func(m moment) (err error) {
		if z, _, err = m.head(info); err != nil {
			return err
		}
		return m.nodes(info, z.Load)
	})
	return z, err
}

// Journal implements store.Store.
func (s *Store) Journal(id store.ID, apex dnsname.Name) iter.Seq2[journal.Entry, error] {
	return func(yield func(journal.Entry, error) bool) {
		more := true
		err := s.read(func(m moment) error {
			return m.journal(id, apex, func(e journal.Entry, _ int) bool {
				more = yield(e, nil)
				return more
			})
		})
		if err != nil && more {
			yield(journal.Entry{}, err)
		}
	}
}

// Position implements store.Replica.
func (s *Store) Position() (position string, err error) {
	err = s.read(func(m moment) (err error) {
		position, err = m.position()
		return err
	})
	return position, err
}

// Meta implements store.Store.
func (s *Store) Meta() (meta map[string]string, err error) {
	err = s.read(func(m moment) (err error) {
		meta, err = m.meta()
		return err
	})
	return meta, err
}

func (m moment) meta() (map[string]string, error) {
	meta := map[string]string{}
	err := m.scan(allOf(metaKind), func(key, value []byte) error {
		meta[string(key[1:])] = string(value)
		return nil
	})
	return meta, err
}

// Export implements store.Replica.
func (s *Store) Export(journalBytes int, fn func(store.Batch) error) (position string, err error) {
	err = s.read(func(m moment) (err error) {
		if position, err = m.position(); err != nil {
			return err
		}
		meta, err := m.meta()
		if err != nil {
			return err
		}
		if err := cmp.Or(fn(store.Batch{Meta: meta}), m.exportReceipts(fn)); err != nil {
			return err
		}
		return m.infos(func(info store.Info) (err error) {
			c, room := store.Change{ID: info.ID, Info: &info, Whole: true}, journalBytes
			if c.Zone, _, err = m.head(info); err != nil {
				return err
			}
			err = errors.Join(m.nodes(info, func(below dnsname.Name, n zone.Node) {
				c.Writes = append(c.Writes, zone.Write{Name: info.Name + below, After: n})
			}), m.journal(info.ID, info.Name, func(e journal.Entry, size int) bool {
				if room -= size; room >= 0 {
					c.Journal = append(c.Journal, e)
				}
				return room > 0
			}))
			if err != nil {
				return err
			}
			slices.Reverse(c.Journal)
			return fn(store.Batch{Changes: []store.Change{c}})
		})
	})
	return position, err
}

func (m moment) position() (string, error) {
	position, err := m.get([]byte{positionKind})
	if errors.Is(err, pebble.ErrNotFound) {
		return "", nil
	}
	return position, err
}

func (m moment) infos(fn func(store.Info) error) error {
	return m.scan(allOf(infoKind), func(_, value []byte) error {
		var info store.Info
		if err := json.Unmarshal(value, &info); err != nil {
			return fmt.Errorf("a zone's entry is damaged: %w", err)
		}
		if err := fn(info); err != nil {
			return fmt.Errorf("zone %s: %w", info.Name, err)
		}
		return nil
	})
}

// head returns the zone with no records yet.
func (m moment) head(info store.Info) (z *zone.Zone, journalEnd uint64, err error) {
	value, err := m.get(key(headKind, info.ID))
	if err != nil {
		return nil, 0, fmt.Errorf("reading its SOA: %w", err)
	}
	if len(value) < 8 || !zone.Head(value[8:]).Valid() {
		return nil, 0, errors.New("its SOA is damaged")
	}
	return zone.New(info.Name, zone.Head(value[8:])), binary.BigEndian.Uint64([]byte(value[:8])), nil
}

func (m moment) nodes(info store.Info, fn func(below dnsname.Name, n zone.Node)) error {
	return m.scan(span(nodeKind, info.ID), func(k, value []byte) error {
		node := zone.Node(value)
		if !node.Valid() {
			return errors.New("the records of a name are damaged")
		}
		fn(dnsname.Name(k[1+8:]), node)
		return nil
	})
}

// journal goes from the newest entry back, while fn returns true.
func (m moment) journal(id store.ID, apex dnsname.Name, fn func(e journal.Entry, size int) bool) error {
	it, err := m.NewIter(span(journalKind, id))
	if err != nil {
		return err
	}
	for it.Last(); it.Valid(); it.Prev() {
		var e journal.Entry
		if e, err = journal.Decode(it.Value(), apex); err != nil || !fn(e, len(it.Value())) {
			break
		}
	}
	return errors.Join(err, it.Close())
}

func (m moment) scan(bounds *pebble.IterOptions, fn func(key, value []byte) error) error {
	it, err := m.NewIter(bounds)
	if err != nil {
		return err
	}
	for it.First(); it.Valid() && err == nil; it.Next() {
		err = fn(it.Key(), it.Value())
	}
	return errors.Join(err, it.Close())
}

func (m moment) get(k []byte) (string, error) {
	value, closer, err := m.Get(k)
	if err != nil {
		return "", err
	}
	text := string(value)
	return text, closer.Close()
}
