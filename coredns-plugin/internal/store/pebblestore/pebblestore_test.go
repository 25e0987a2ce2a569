package pebblestore

import (
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/storetest"
)

func open(t *testing.T, fs vfs.FS) *Store {
	s, err := Open(fs, "/records", t.Logf)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestPebbleKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() store.Store {
		fs := vfs.NewCrashableMem()
		return func() store.Store {
			fs = fs.CrashClone(vfs.CrashCloneCfg{})
			return open(t, fs)
		}
	})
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

func TestAFailedSyncIsAnErrorAndNotAnExit(t *testing.T) {
	var broken atomic.Bool
	fs := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if broken.Load() && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
			return errorfs.ErrInjected
		}
		return nil
	}))
	f := storetest.NewFixture(t, open(t, fs))
	broken.Store(true)
	for range 2 {
		assert.ErrorIs(t, f.Commit(dnstest.Put(t, f.Zone, "a A 192.0.2.1")), errorfs.ErrInjected)
	}
}
