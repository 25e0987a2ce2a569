package pebblestore

import (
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

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	fs := vfs.NewMem()
	require.NoError(t, open(t, fs).Close())
	require.NoError(t, writeFile(fs, "/records", "/records/"+formatFile, "2\n"))
	before := fs.String()

	_, err := Open(fs, "/records", t.Logf)
	require.ErrorContains(t, err, "run the release that wrote them")
	assert.Equal(t, before, fs.String())
}
