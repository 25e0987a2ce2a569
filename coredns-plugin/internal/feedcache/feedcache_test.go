package feedcache

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/revoked"
)

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	c, err := Open(dir, true)
	require.NoError(t, err)
	require.NoError(t, c.feed.db.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte("meta")).Put([]byte("format"), []byte("3")) }))
	require.NoError(t, c.Close())
	content := func() []byte {
		b, err := os.ReadFile(filepath.Join(dir, "feed.db"))
		require.NoError(t, err)
		return b
	}
	before := content()

	_, err = Open(dir, false)
	require.ErrorContains(t, err, "run the release that wrote it")
	assert.Equal(t, before, content())
	assert.FileExists(t, filepath.Join(dir, "keys.db"))
}

func TestASecondServerIsToldThatTheDirectoryIsInUse(t *testing.T) {
	dir := t.TempDir()
	c, err := Open(dir, true)
	require.NoError(t, err)
	_, err = Open(dir, true)
	assert.ErrorContains(t, err, "give each server its own data_dir")
	require.NoError(t, c.Close())
}

func TestAnEndedSecretIsSavedBeforeItsKeyGoes(t *testing.T) {
	dir, want := filled(t)
	c, err := Open(dir, true)
	require.NoError(t, err)
	require.NoError(t, c.keys.close()) // The save stops here.
	require.Error(t, c.Save("p", Pool{State: State{Version: "later"}, Keys: want.Keys, Revoked: revoked.Changes{"ended": {}}}))
	require.NoError(t, c.Close())

	got, err := load(t, dir)
	require.NoError(t, err)
	assert.Len(t, got.Revoked, 1)
	assert.Equal(t, want.State.Version, got.State.Version)
}
