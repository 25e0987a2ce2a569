package pebblestore

import (
	"encoding/binary"
	"slices"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

const (
	// A full part takes 32 KiB, and leaves about one look-up in 15,000 to the disk. Such a read can cost as much as ten updates.
	blocksPerPart   = 512
	receiptsPerPart = 10_000
	// maxParts bounds a filter's memory. Its last part then takes all the rest.
	maxParts = 12
)

// filter is a Bloom filter for the receipts of one second. It grows part by part, so that a flood does not fill it up.
type filter struct {
	second int64
	// incomplete means that the second had receipts before the filter was made. Then every look-up reads the disk.
	incomplete bool
	receipts   int
	parts      []*filterPart
}

// filterPart has all the bits for a message in one block, which is one line of the processor's cache: a bit in each word.
type filterPart [blocksPerPart][8]uint64

// A MAC is as good as random, so its bytes choose the block and the bits with no hashing.
func blockOf(id store.MessageID) uint16         { return binary.BigEndian.Uint16(id.MAC[8:]) % blocksPerPart }
func bitOf(id store.MessageID, word int) uint64 { return 1 << (id.MAC[word] % 64) }

func (p *filterPart) add(id store.MessageID) {
	block := &p[blockOf(id)]
	for word := range block {
		block[word] |= bitOf(id, word)
	}
}

func (p *filterPart) mayHave(id store.MessageID) bool {
	for word, bits := range &p[blockOf(id)] {
		if bits&bitOf(id, word) == 0 {
			return false
		}
	}
	return true
}

func (f *filter) add(id store.MessageID) {
	if f.incomplete {
		return
	}
	if f.receipts%receiptsPerPart == 0 && len(f.parts) < maxParts {
		f.parts = append(f.parts, new(filterPart))
	}
	f.parts[len(f.parts)-1].add(id)
	f.receipts++
}

func (f *filter) mayHave(id store.MessageID) bool {
	return f.incomplete || slices.ContainsFunc(f.parts, func(p *filterPart) bool { return p.mayHave(id) })
}
