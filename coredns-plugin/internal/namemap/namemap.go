// Package namemap is a hash table of names whose copies share memory. Among 100,000 names a look-up waits for memory three
// times, where a B-tree's compares a dozen names that lie apart.
package namemap

import (
	"hash/maphash"
	"slices"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const (
	bucketsPerPage = 64
	// maxLoad is how many names a bucket has on average when the table doubles.
	maxLoad = 4
)

var seed = maphash.MakeSeed()

// Map is ready when it is zero. Any number of goroutines may read one that is not being changed.
type Map[V any] struct {
	pages []*page[V] // a power of two of them
	// owned says which pages no other Map has.
	owned []bool
	len   int
}

// page is buckets, which are replaced whole.
type page[V any] [bucketsPerPage][]entry[V]

type entry[V any] struct {
	hash  uint64
	name  dnsname.Name
	value V
}

// Copy returns a Map to change in place of m, which must stay as it is from now on. It copies a pointer for every 256 names.
func (m *Map[V]) Copy() *Map[V] {
	return &Map[V]{pages: slices.Clone(m.pages), owned: make([]bool, len(m.pages)), len: m.len}
}

// Get does not keep name.
func (m *Map[V]) Get(name dnsname.Name) (value V, found bool) {
	if m.len == 0 {
		return value, false
	}
	hash := maphash.String(seed, string(name))
	for _, e := range m.pages[m.pageOf(hash)][hash%bucketsPerPage] {
		if e.hash == hash && e.name == name {
			return e.value, true
		}
	}
	return value, false
}

// Set adds a name, or replaces its value.
func (m *Map[V]) Set(name dnsname.Name, value V) {
	m.Delete(name)
	if m.len >= maxLoad*bucketsPerPage*len(m.pages) {
		m.grow()
	}
	m.add(entry[V]{maphash.String(seed, string(name)), name, value})
}

// Delete returns the value that the name had.
func (m *Map[V]) Delete(name dnsname.Name) (value V, found bool) {
	value, found = m.Get(name)
	if found {
		bucket := m.ownBucket(maphash.String(seed, string(name)))
		*bucket = slices.DeleteFunc(slices.Clone(*bucket), func(e entry[V]) bool { return e.name == name })
		m.len--
	}
	return value, found
}

func (m *Map[V]) add(e entry[V]) {
	bucket := m.ownBucket(e.hash)
	*bucket = slices.Concat(*bucket, []entry[V]{e})
	m.len++
}

func (m *Map[V]) pageOf(hash uint64) int { return int(hash/bucketsPerPage) & (len(m.pages) - 1) }

// ownBucket returns the place of a bucket, in a page that no other Map has.
func (m *Map[V]) ownBucket(hash uint64) *[]entry[V] {
	i := m.pageOf(hash)
	if !m.owned[i] {
		m.pages[i], m.owned[i] = new(*m.pages[i]), true
	}
	return &m.pages[i][hash%bucketsPerPage]
}

func (m *Map[V]) grow() {
	old := m.pages
	*m = Map[V]{}
	for range max(2*len(old), 1) {
		m.pages, m.owned = append(m.pages, new(page[V])), append(m.owned, true)
	}
	for _, p := range old {
		for _, bucket := range p {
			for _, e := range bucket {
				m.add(e)
			}
		}
	}
}
