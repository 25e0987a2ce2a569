package pebblestore

import (
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/storetest"
)

func open(t *testing.T, fs vfs.FS) *Store {
	s, err := Open(fs, "/records", t.Logf)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func site(t *testing.T) func() store.Replica {
	fs := vfs.NewCrashableMem()
	return func() store.Replica {
		fs = fs.CrashClone(vfs.CrashCloneCfg{})
		return open(t, fs)
	}
}

func TestPebbleKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() store.Store {
		restart := site(t)
		return func() store.Store { return restart() }
	})
	storetest.RunReplica(t, site)
}

func TestAFloodOfReceiptsTakesNoMoreMemoryAndLosesNone(t *testing.T) {
	s, random := open(t, vfs.NewMem()), rand.New(rand.NewPCG(1, 2))
	var stored []store.Receipt
	for range 20 {
		var batch store.Batch
		for range 500 {
			// Most senders share one second, and the others take filters from each other.
			second := int64(1000 + random.IntN(2)*random.IntN(3*maxFilters))
			receipt := storetest.Receipt(second, len(stored)+len(batch.Receipts))
			require.False(t, storetest.HasReceipt(t, s, receipt))
			batch.Receipts = append(batch.Receipts, receipt)
		}
		require.NoError(t, s.Commit(batch))
		stored = append(stored, batch.Receipts...)
	}
	for _, receipt := range stored {
		require.True(t, storetest.HasReceipt(t, s, receipt))
	}
	assert.Len(t, s.filters, maxFilters)
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	fs := vfs.NewMem()
	require.NoError(t, open(t, fs).Close())
	require.NoError(t, writeFile(fs, "/records", "/records/"+formatFile, "3\n"))
	before := fs.String()

	_, err := Open(fs, "/records", t.Logf)
	require.ErrorContains(t, err, "run the release that wrote them")
	assert.Equal(t, before, fs.String())
}
