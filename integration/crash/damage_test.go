package crash_test

import (
	"bytes"
	"crypto/sha256"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func fingerprints(t *testing.T, dir string) map[string][sha256.Size]byte {
	sums := map[string][sha256.Size]byte{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		sums[path] = sha256.Sum256(content)
		return err
	}))
	return sums
}

// requireRefusal requires that a start ends with the message, and leaves every file in dir as it was.
func requireRefusal(t *testing.T, server *stack.CoreDNS, dir, message string) {
	t.Helper()
	before := fingerprints(t, dir)
	require.Error(t, server.Start(t.Context()))
	require.Error(t, server.Process.Wait())
	require.Regexp(t, message, server.Process.OwnLog())
	require.NotContains(t, server.Process.OwnLog(), "goroutine ")
	require.Equal(t, before, fingerprints(t, dir))
}

func TestADamagedStoreStopsTheStartAndIsNotTouched(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, label := range []string{"in-a-table", "in-the-log"} {
		w.start(t)
		require.Equal(t, "NOERROR", w.add(w.tenant, label))
		w.server.Process.Kill()
	}

	const (
		records = `opening the records in \S+: they are damaged \(.+\), and nothing was changed: restore a backup`
		cache   = `\.db is damaged \(.+\), and nothing was changed: move it away`
	)
	cut := func(b []byte) []byte { return b[:len(b)/3] }
	flip := func(b []byte) []byte { b[len(b)/3] ^= 4; return b }
	remove := func([]byte) []byte { return nil }
	flipLabel := func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("tdemo"), []byte("tdemn")) }
	for _, c := range []struct {
		name, pattern string
		damage        func([]byte) []byte
		message       string
	}{
		{"a short table", "records/*.sst", cut, records},
		{"a flipped table", "records/*.sst", flip, records},
		{"no table", "records/*.sst", remove, records},
		{"a short log", "records/*.log", cut, records},
		{"a flipped log", "records/*.log", flip, records},
		{"no log", "records/*.log", remove, records},
		{"a short manifest", "records/MANIFEST-*", cut, records},
		{"a flipped manifest", "records/MANIFEST-*", flip, records},
		{"no manifest", "records/MANIFEST-*", remove, records},
		{"a short feed", "feed.db", func(b []byte) []byte { return b[:9000] }, "feed" + cache},
		{"a flipped feed", "feed.db", flipLabel, "feed" + cache},
		{"flipped keys", "keys.db", flipLabel, "keys" + cache},
	} {
		t.Run(c.name, func(t *testing.T) {
			paths, err := filepath.Glob(filepath.Join(w.server.DataDir, c.pattern))
			require.NoError(t, err)
			require.NotEmpty(t, paths)
			for _, path := range paths {
				sound, err := os.ReadFile(path)
				require.NoError(t, err)
				t.Cleanup(func() { require.NoError(t, os.WriteFile(path, sound, 0o600)) })
				if bad := c.damage(bytes.Clone(sound)); bad == nil {
					require.NoError(t, os.Remove(path))
				} else {
					require.NoError(t, os.WriteFile(path, bad, 0o600))
				}
			}
			t.Cleanup(func() { w.server.Process.Kill() })
			requireRefusal(t, w.server, w.server.DataDir, c.message)
		})
	}

	// The mend for the saved feed costs no record.
	require.NoError(t, os.Remove(filepath.Join(w.server.DataDir, "feed.db")))
	w.start(t)
	require.ElementsMatch(t, []string{"in-a-table", "in-the-log"}, w.axfr(t, w.tenant.Zone).labels())
}

func TestAStoreInUseStopsTheStartAndIsNotTouched(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.start(t)
	require.Equal(t, "NOERROR", w.add(w.tenant, "before"))

	require.NoError(t, w.server.Process.Signal(syscall.SIGSTOP)) // so that it changes no file either
	defer w.server.Process.Kill()
	for _, shared := range []string{".", "records"} {
		second := stacktest.StoppedCoreDNS(t, w.site, stack.CoreDNSConfig{Port: stacktest.Port(t)})
		link := filepath.Join(second.DataDir, shared)
		require.NoError(t, os.MkdirAll(filepath.Dir(link), 0o700))
		require.NoError(t, os.Symlink(filepath.Join(w.server.DataDir, shared), link))
		requireRefusal(t, second, w.server.DataDir, "in use by another process: give each server its own data_dir")
	}
	require.NoError(t, w.server.Process.Signal(syscall.SIGCONT))
	require.Equal(t, "NOERROR", w.add(w.tenant, "after"))
}
