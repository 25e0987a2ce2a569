package pebblestore

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// reader decodes what is stored, from a snapshot or from the database itself.
type reader struct{ pebble.Reader }

func (s *Store) read(fn func(reader) error) error {
	from, r, err := s.snapshot()
	if err != nil {
		return err
	}
	defer from.readers.Done()
	return errors.Join(fn(r), r.Close())
}

// snapshot waits for any commit that is under way, because Pebble lets readers see a commit before it is durable.
func (s *Store) snapshot() (*session, reader, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.unusable != nil {
		return nil, reader{}, s.unusable
	}
	s.current.readers.Add(1)
	return s.current, reader{s.current.db.NewSnapshot()}, nil
}

// Load implements store.Store. Infos, heads and nodes all sort by the zone's ID, so it reads each kind in one pass. A look-up
// for each zone would go through every table that is not compacted yet, and after a crash there are many.
func (s *Store) Load(fn func(store.Info, *zone.Zone)) error {
	if err := s.load(fn); err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	s.journals.loaded = true
	return nil
}

func (s *Store) load(fn func(store.Info, *zone.Zone)) error {
	return s.read(func(r reader) error {
		heads, err := r.NewIter(allOf(headKind))
		if err != nil {
			return err
		}
		defer heads.Close()
		nodes, err := r.NewIter(allOf(nodeKind))
		if err != nil {
			return err
		}
		defer nodes.Close()
		heads.First()
		nodes.First()

		return r.infos(func(info store.Info) error {
			if !advanceTo(heads, key(headKind, info.ID)) {
				return fmt.Errorf("reading its SOA: %w", cmp.Or(heads.Error(), pebble.ErrNotFound))
			}
			z, journalEnd, err := parseHead(info, string(heads.Value()))
			if err != nil {
				return err
			}
			records := z.Build()
			for prefix := key(nodeKind, info.ID); info.DeletedAt.IsZero() && advanceTo(nodes, prefix); nodes.Next() {
				if err := takeNode(nodes.Key(), nodes.Value(), records.Put); err != nil {
					return err
				}
			}
			if err := nodes.Error(); err != nil {
				return err
			}
			s.noteLoaded(info, journalEnd)
			fn(info, records.Zone())
			return nil
		})
	})
}

// advanceTo reports whether an iterator is at a key with the prefix, after moving it forward if it is before them all.
func advanceTo(it *pebble.Iterator, prefix []byte) bool {
	if it.Valid() && bytes.Compare(it.Key(), prefix) < 0 {
		it.Next() // This is mostly enough, and costs far less than a seek.
	}
	if it.Valid() && bytes.Compare(it.Key(), prefix) < 0 {
		it.SeekGE(prefix)
	}
	return it.Valid() && bytes.HasPrefix(it.Key(), prefix)
}

// noteLoaded also fills the cache of ends, so that a zone's first commit need not read its head.
func (s *Store) noteLoaded(info store.Info, journalEnd uint64) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.journals.noteOwner(info)
	if _, ok := s.journals.ends[info.ID]; !ok {
		s.journals.ends[info.ID] = journalEnd
	}
	// The count goes on where it was, or a tenant that writes little between two restarts would never be trimmed.
	if t := s.journals.owners[info.ID]; t != nil {
		t.written = (t.written + journalEnd) % store.TrimEvery
	}
}

// Records implements store.Store.
func (s *Store) Records(info store.Info) (z *zone.Zone, err error) {
	err = s.read(func(r reader) (err error) {
		z, _, err = r.head(info)
		if err != nil {
			return err
		}
		records := z.Build()
		err = r.nodes(info, records.Put)
		z = records.Zone()
		return err
	})
	return z, err
}

// Position implements store.Replica.
func (s *Store) Position() (position string, err error) {
	err = s.read(func(r reader) (err error) {
		position, err = r.position()
		return err
	})
	return position, err
}

// Meta implements store.Store.
func (s *Store) Meta() (meta map[string]string, err error) {
	err = s.read(func(r reader) (err error) {
		meta, err = r.meta()
		return err
	})
	return meta, err
}

func (r reader) meta() (map[string]string, error) {
	meta := map[string]string{}
	err := r.scan(allOf(metaKind), func(key, value []byte) error {
		meta[string(key[1:])] = string(value)
		return nil
	})
	return meta, err
}

// Export implements store.Replica.
func (s *Store) Export(historyBytes int, fn func(store.Batch) error) (position string, err error) {
	err = s.read(func(r reader) (err error) {
		position, err = r.position()
		if err != nil {
			return err
		}
		meta, err := r.meta()
		if err != nil {
			return err
		}
		if err := cmp.Or(fn(store.Batch{Meta: meta}), r.exportReceipts(fn)); err != nil {
			return err
		}
		share, err := r.historyShare(historyBytes)
		if err != nil {
			return err
		}
		return r.infos(func(info store.Info) error {
			change, err := r.wholeZone(info, share)
			if err != nil {
				return err
			}
			return fn(store.Batch{Changes: []store.Change{change}})
		})
	})
	return position, err
}

// wholeZone returns the change that makes a zone from nothing, with the newest historyBytes of its history.
func (r reader) wholeZone(info store.Info, historyBytes int) (store.Change, error) {
	head, _, err := r.head(info)
	if err != nil {
		return store.Change{}, err
	}
	c := store.Change{ID: info.ID, Info: &info, Zone: head, Whole: true}
	err = r.nodes(info, func(below dnsname.Name, n zone.Node) {
		c.Writes = append(c.Writes, zone.Write{Name: info.Name + below, After: n})
	})
	if err != nil {
		return c, err
	}
	c.Journal, err = r.newestHistory(info, historyBytes)
	return c, err
}

func (r reader) position() (string, error) {
	position, err := r.get([]byte{positionKind})
	if errors.Is(err, pebble.ErrNotFound) {
		return "", nil
	}
	return position, err
}

func (r reader) infos(fn func(store.Info) error) error {
	return r.scan(allOf(infoKind), func(_, value []byte) error {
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
func (r reader) head(info store.Info) (z *zone.Zone, journalEnd uint64, err error) {
	value, err := r.get(key(headKind, info.ID))
	if err != nil {
		return nil, 0, fmt.Errorf("reading its SOA: %w", err)
	}
	return parseHead(info, value)
}

func parseHead(info store.Info, value string) (z *zone.Zone, journalEnd uint64, err error) {
	if len(value) < 8 || !zone.Head(value[8:]).Valid() {
		return nil, 0, errors.New("its SOA is damaged")
	}
	return zone.New(info.Name, zone.Head(value[8:])), binary.BigEndian.Uint64([]byte(value[:8])), nil
}

func (r reader) nodes(info store.Info, fn func(below dnsname.Name, n zone.Node)) error {
	return r.scan(span(nodeKind, info.ID), func(k, value []byte) error { return takeNode(k, value, fn) })
}

func takeNode(k, value []byte, fn func(below dnsname.Name, n zone.Node)) error {
	below, node := dnsname.Name(k[1+8:]), zone.Node(value)
	if !zone.ValidEntry(below, node) {
		return errors.New("the records of a name are damaged")
	}
	fn(below, node)
	return nil
}

func (r reader) scan(bounds *pebble.IterOptions, fn func(key, value []byte) error) error {
	it, err := r.NewIter(bounds)
	if err != nil {
		return err
	}
	for it.First(); it.Valid() && err == nil; it.Next() {
		err = fn(it.Key(), it.Value())
	}
	return errors.Join(err, it.Close())
}

func (r reader) get(k []byte) (string, error) {
	value, closer, err := r.Get(k)
	if err != nil {
		return "", err
	}
	text := string(value)
	return text, closer.Close()
}
