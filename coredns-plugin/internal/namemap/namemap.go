// Package namemap is a hash table of names whose copies share memory. Among 100,000 names a look-up waits for memory twice, for
// the slot and for the name, where a B-tree's compares a dozen names that lie apart.
//
// It probes linearly, and is at most half full.
package namemap

import (
	"hash/maphash"
	"slices"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const slotsPerPage = 128

var seed = maphash.MakeSeed()

// Map is ready when it is zero. Any number of goroutines may read one that is not being changed.
type Map[V any] struct {
	pages []*page[V] // a power of two of them
	// owned says which pages no other Map has.
	owned []bool
	len   int
}

// page is the unit in which slots are shared, and copied.
type page[V any] [slotsPerPage]slot[V]

type slot[V any] struct {
	hash  uint // 0 if the slot is free
	name  dnsname.Name
	value V
}

// hashOf sets the top bit, which no index reaches, so that no hash is 0.
func hashOf(name dnsname.Name) uint {
	const topBit = ^(^uint(0) >> 1)
	return uint(maphash.String(seed, string(name))) | topBit
}

// Copy returns a Map to change in place of m, which must stay as it is from now on. It copies a pointer for each page.
func (m *Map[V]) Copy() *Map[V] {
	return &Map[V]{pages: slices.Clone(m.pages), owned: make([]bool, len(m.pages)), len: m.len}
}

// Get does not keep name.
func (m *Map[V]) Get(name dnsname.Name) (value V, found bool) {
	if m.len == 0 {
		return value, false
	}
	s := m.at(m.find(hashOf(name), name))
	return s.value, s.hash != 0
}

// Set adds a name, or replaces its value.
func (m *Map[V]) Set(name dnsname.Name, value V) {
	if m.len >= m.slots()/2 {
		m.grow()
	}
	m.add(slot[V]{hashOf(name), name, value})
}

// Delete returns the value that the name had.
func (m *Map[V]) Delete(name dnsname.Name) (value V, found bool) {
	if m.len == 0 {
		return value, false
	}
	gap := m.find(hashOf(name), name)
	deleted := *m.at(gap)
	if deleted.hash == 0 {
		return value, false
	}
	// A search ends at a free slot. So each later name whose search would pass the gap moves into it, and leaves a gap in turn.
	for i := m.wrap(gap + 1); m.at(i).hash != 0; i = m.wrap(i + 1) {
		stepsFromHome, stepsFromGap := m.wrap(i-m.at(i).hash), m.wrap(i-gap)
		if stepsFromHome >= stepsFromGap {
			m.write(gap, *m.at(i))
			gap = i
		}
	}
	m.write(gap, slot[V]{})
	m.len--
	return deleted.value, true
}

func (m *Map[V]) slots() int         { return len(m.pages) * slotsPerPage }
func (m *Map[V]) wrap(i uint) uint   { return i & uint(m.slots()-1) }
func (m *Map[V]) at(i uint) *slot[V] { return &m.pages[i/slotsPerPage][i%slotsPerPage] }

// find returns the index of a name's slot, or of the free one where it belongs.
func (m *Map[V]) find(hash uint, name dnsname.Name) uint {
	for i := m.wrap(hash); ; i = m.wrap(i + 1) {
		if s := m.at(i); s.hash == 0 || s.hash == hash && s.name == name {
			return i
		}
	}
}

func (m *Map[V]) add(s slot[V]) {
	i := m.find(s.hash, s.name)
	if m.at(i).hash == 0 {
		m.len++
	}
	m.write(i, s)
}

// write first copies the slot's page, if another Map has it.
func (m *Map[V]) write(i uint, s slot[V]) {
	if p := i / slotsPerPage; !m.owned[p] {
		m.pages[p], m.owned[p] = new(*m.pages[p]), true
	}
	*m.at(i) = s
}

func (m *Map[V]) grow() {
	old := m.pages
	*m = Map[V]{}
	for range max(2*len(old), 1) {
		m.pages, m.owned = append(m.pages, new(page[V])), append(m.owned, true)
	}
	for _, p := range old {
		for _, s := range p {
			if s.hash != 0 {
				m.add(s)
			}
		}
	}
}
