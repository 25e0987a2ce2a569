package packedmap

import (
	"encoding/binary"
	"math"
	"strings"
)

// page is entries in order of their keys. One with none is "". Numbers are big-endian:
//
//	page:  count(1) shared(1) slot... entry...
//	slot:  hint(2) offset(2)
//	entry: keyLength(2) key value
//
// All its keys start with the same bytes, of which there are shared. A hint is a key's next two bytes, so most steps of a search
// read only the slots, which lie close together. An entry ends where the next begins, so the last can be of any size.
type page string

const (
	pageHeader  = 2
	slotSize    = 4
	entryHeader = 2

	// leafSize is the most bytes in a leaf, unless it has only one entry. An edit copies its leaf, so a larger entry has one to itself.
	leafSize = 1024
)

// size is what the entry adds to a page.
func (e Entry) size() int { return slotSize + entryHeader + len(e.Key) + len(e.Value) }

// pack takes entries in order. It returns old if that has the same, so that what has not changed is not copied.
func pack(entries []Entry, old page) page {
	if len(entries) == 0 {
		return ""
	}
	if old.holds(entries) {
		return old
	}
	shared := min(sharedLength(entries[0].Key, entries[len(entries)-1].Key), math.MaxUint8)
	b := append(make([]byte, 0, leafSize), byte(len(entries)), byte(shared))
	offset := pageHeader + slotSize*len(entries)
	for _, e := range entries {
		b = binary.BigEndian.AppendUint16(b, hintOf(e.Key[shared:]))
		b = binary.BigEndian.AppendUint16(b, uint16(offset))
		offset += e.size() - slotSize
	}
	for _, e := range entries {
		b = binary.BigEndian.AppendUint16(b, uint16(len(e.Key)))
		b = append(b, e.Key...)
		b = append(b, e.Value...)
	}
	return page(b)
}

func sharedLength(a, b string) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

// hintOf pads with zeros. So of two keys with different hints, that with the lesser hint is the lesser.
func hintOf(rest string) uint16 {
	switch len(rest) {
	case 0:
		return 0
	case 1:
		return uint16(rest[0]) << 8
	}
	return uint16(rest[0])<<8 | uint16(rest[1])
}

func (p page) number(at int) int { return int(p[at])<<8 | int(p[at+1]) }
func (p page) hint(i int) int    { return p.number(pageHeader + slotSize*i) }
func (p page) offset(i int) int  { return p.number(pageHeader + slotSize*i + 2) }

func (p page) len() int {
	if p == "" {
		return 0
	}
	return int(p[0])
}

func (p page) key(i int) string {
	at := p.offset(i)
	return string(p[at+entryHeader:][:p.number(at)])
}

func (p page) entry(i int) Entry {
	start, end := p.offset(i), len(p)
	if i+1 < p.len() {
		end = p.offset(i + 1)
	}
	both, keyLength := string(p[start+entryHeader:end]), p.number(start)
	return Entry{both[:keyLength], both[keyLength:]}
}

func (p page) holds(entries []Entry) bool {
	if p.len() != len(entries) {
		return false
	}
	for i, e := range entries {
		if p.entry(i) != e {
			return false
		}
	}
	return true
}

// search returns the index of the first key that is not less than key, and whether it is that key.
func (p page) search(key string) (i int, found bool) {
	if p == "" {
		return 0, false
	}
	prefix := p.key(0)[:p[1]]
	if !strings.HasPrefix(key, prefix) {
		if key < prefix {
			return 0, false
		}
		return p.len(), false
	}
	hint := int(hintOf(key[len(prefix):]))
	low, high := 0, p.len()
	for low < high {
		middle := (low + high) / 2
		order := p.hint(middle) - hint
		if order == 0 {
			order = strings.Compare(p.key(middle), key)
		}
		switch {
		case order == 0:
			return middle, true
		case order < 0:
			low = middle + 1
		default:
			high = middle
		}
	}
	return low, false
}
