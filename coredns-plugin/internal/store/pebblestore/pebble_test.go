package pebblestore

import (
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// watchedDisk notes what Pebble asks of it.
type watchedDisk struct {
	vfs.FS
	mu      sync.Mutex
	created map[string]vfs.DiskWriteCategory
	read    []string
}

func (d *watchedDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.created[name] = category
	return d.FS.Create(name, category)
}

func (d *watchedDisk) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.read = append(d.read, name)
	return d.FS.Open(name, options...)
}

// take returns what was noted since the last call.
func (d *watchedDisk) take() (created map[string]vfs.DiskWriteCategory, read []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	created, read = d.created, d.read
	d.created, d.read = map[string]vfs.DiskWriteCategory{}, nil
	return created, read
}

// openWatched returns a database with two tables that overlap, and the files that it took to get there.
func openWatched(t *testing.T) (*pebble.DB, *watchedDisk, map[string]vfs.DiskWriteCategory) {
	disk := &watchedDisk{FS: vfs.NewMem(), created: map[string]vfs.DiskWriteCategory{}}
	options := newOptions(newFuse(disk), t.Logf)
	options.DisableAutomaticCompactions = true
	db, err := pebble.Open("/records", options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	opening, _ := disk.take()
	for range 2 {
		require.NoError(t, db.Set([]byte("key"), make([]byte, 64<<10), pebble.Sync))
		require.NoError(t, db.Flush())
	}
	return db, disk, opening
}

func TestPebbleMarksTheOutputOfACompactionAndNothingElse(t *testing.T) {
	db, disk, opening := openWatched(t)
	flushing, _ := disk.take()
	for _, created := range []map[string]vfs.DiskWriteCategory{opening, flushing} {
		require.NotEmpty(t, created)
		for name, category := range created {
			assert.NotEqual(t, compactionWrites, category, "a failed write to %s would reach Pebble, and end the process", name)
		}
	}

	require.NoError(t, db.Compact(t.Context(), []byte("a"), []byte("z"), false))
	compacting, _ := disk.take()
	require.NotEmpty(t, compacting)
	for name, category := range compacting {
		assert.Equal(t, compactionWrites, category, "a compaction with no room for %s would stop all commits", name)
	}
}

func TestPebbleReadsBackOnlyTables(t *testing.T) {
	db, disk, _ := openWatched(t)
	require.NoError(t, db.Compact(t.Context(), []byte("a"), []byte("z"), false))
	_, closer, err := db.Get([]byte("key"))
	require.NoError(t, err)
	require.NoError(t, closer.Close())

	_, read := disk.take()
	require.NotEmpty(t, read)
	for _, name := range read {
		assert.True(t, isTable(name), "a blown fuse would not keep %s for Pebble to read", name)
	}
}
