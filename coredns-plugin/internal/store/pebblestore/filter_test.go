package pebblestore

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

func randomIDs(seed byte, n int) []store.MessageID {
	random, ids := rand.NewChaCha8([32]byte{seed}), make([]store.MessageID, n)
	for i := range ids {
		_, _ = random.Read(ids[i].MAC[:])
	}
	return ids
}

func (f *filter) countHits(ids []store.MessageID) (hits int) {
	for _, id := range ids {
		if f.mayHave(id) {
			hits++
		}
	}
	return hits
}

func TestAFilterMissesNoReceiptAndSparesTheDiskInAFlood(t *testing.T) {
	var f filter
	flood, others := randomIDs(1, 2*maxParts*receiptsPerPart), randomIDs(2, 10_000)
	assert.Zero(t, f.countHits(others))

	for _, id := range flood[:100_000] {
		f.add(id)
	}
	assert.Less(t, f.countHits(others), len(others)/500)

	for _, id := range flood[100_000:] {
		f.add(id)
	}
	assert.Equal(t, len(flood), f.countHits(flood))
	assert.Len(t, f.parts, maxParts)
}
