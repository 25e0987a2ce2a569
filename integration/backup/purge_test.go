package backup_test

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const largeRecord = 30_000

// fill adds records of random data, which no store can compress.
func (w *world) fill(zone string, records int) {
	w.t.Helper()
	commands := []string{"zone " + zone}
	for i := range records {
		data := make([]byte, largeRecord)
		_, _ = rand.Read(data)
		commands = append(commands, fmt.Sprintf(`add h%d.%s 60 TYPE65280 \# %d %s`, i, zone, len(data), hex.EncodeToString(data)), "send")
	}
	w.update(commands[:len(commands)-1]...)
}

// tableBytes is the size of the store's tables. Its logs are left out, since they have a fixed size and are used again.
func (w *world) tableBytes() (total int64) {
	_ = filepath.Walk(w.server.DataDir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && filepath.Ext(path) == ".sst" { // A table may be removed meanwhile.
			total += info.Size()
		}
		return nil
	})
	return total
}

func TestPurgeDropsKeptRecordsAndTheDiskComesBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	big, small := "big."+zone, "small."+zone
	path := func(child string) string { return "tenants/tdemo/zones/" + child[:len(child)-1] }
	for child, records := range map[string]int{big: 400, small: 1} {
		w.write(path(child), stack.Fields{})
		w.fill(child, records)
		require.NoError(t, w.site.Operator.Delete(t.Context(), path(child)))
	}
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	require.Greater(t, w.tableBytes(), int64(200*largeRecord))

	assert.Contains(t, w.run(2, "purge"), "either -all")
	assert.Contains(t, w.run(1, "purge", "-zone", zone), "picks none", "a live zone is never purged")
	assert.Contains(t, w.run(0, "purge", "-all", "-dry-run"), "Would drop 401 records of 2 deleted zones.")
	assert.Contains(t, w.run(0, "purge", "-zone", big), "Dropped 400 records of 1 deleted zones.")
	stacktest.Eventually(t, "the disk to come back", func() error {
		if size := w.tableBytes(); size > 10*largeRecord {
			return fmt.Errorf("the tables take %d bytes", size)
		}
		return nil
	})

	assert.NotContains(t, w.run(0, "deleted"), big)
	w.write(path(small), stack.Fields{})
	w.run(0, "undelete", "-zone", small)
	assert.Len(t, w.records(small), 1)
	assert.Contains(t, w.records(zone), www)
}
