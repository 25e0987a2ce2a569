package certdir

import (
	"crypto/tls"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair/keypairtest"
)

var private = Permissions{uid: os.Geteuid(), gid: -1, keyMode: 0o600}

func newPath(t *testing.T) string {
	t.Helper()
	path, err := Resolve(t.TempDir())
	require.NoError(t, err)
	return path
}

func install(t *testing.T, path string, pair *keypair.Pair, before func() error) error {
	d, err := Open(t.Context(), path)
	if err != nil {
		return err
	}
	defer d.Close()
	if before != nil {
		d.beforeStep = before
	}
	_, err = d.Install(pair, private)
	return err
}

func visible(path string) map[string]string {
	files := map[string]string{}
	for _, name := range fileNames {
		if data, err := os.ReadFile(filepath.Join(path, name)); err == nil {
			files[name] = string(data)
		}
	}
	return files
}

func TestAStopAtAnyStepShowsAllOldOrAllNewFilesAndARepeatFinishes(t *testing.T) {
	old, next := keypairtest.New(t, "old"), keypairtest.New(t, "next")
	plain := func(t *testing.T, path string, names ...string) {
		for _, name := range names {
			require.NoError(t, os.RemoveAll(filepath.Join(path, name)))
			require.NoError(t, os.WriteFile(filepath.Join(path, name), []byte(render(old)[name]), 0o600))
		}
	}
	for name, prepare := range map[string]func(*testing.T, string){
		"empty":        func(*testing.T, string) {},
		"installed":    func(t *testing.T, path string) { require.NoError(t, install(t, path, old, nil)) },
		"users' files": func(t *testing.T, path string) { plain(t, path, KeyFile, CertFile) },
		"one link replaced": func(t *testing.T, path string) {
			require.NoError(t, install(t, path, old, nil))
			plain(t, path, CertFile)
		},
		"copied without links": func(t *testing.T, path string) {
			require.NoError(t, os.MkdirAll(filepath.Join(path, workDir, currentLink), 0o755))
			plain(t, filepath.Join(path, workDir, currentLink), fileNames...)
			plain(t, path, fileNames...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			crash := errors.New("crash")
			for stop := 0; ; stop++ {
				path := newPath(t)
				prepare(t, path)
				was, steps := visible(path), 0
				err := install(t, path, next, func() error {
					if steps++; steps > stop {
						return crash
					}
					return nil
				})
				if err == nil {
					require.Greater(t, stop, len(fileNames))
					return
				}
				require.ErrorIs(t, err, crash)
				require.Contains(t, []map[string]string{was, render(next)}, visible(path), "after %d steps", stop)

				require.NoError(t, install(t, path, next, nil))
				now, err := Read(path)
				require.NoError(t, err)
				require.True(t, now.Matches(next, private))
				require.Equal(t, render(next), visible(path))
			}
		})
	}
}

func TestAReaderSeesNoMismatchWhileRunsReplaceTheKey(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	require.NoError(t, install(t, path, keypairtest.New(t, "a"), nil))
	var writers sync.WaitGroup
	for range 3 {
		pair := keypairtest.New(t, "a")
		writers.Go(func() {
			for range 10 {
				assert.NoError(t, install(t, path, pair, nil))
			}
		})
	}
	done := make(chan struct{})
	go func() { writers.Wait(); close(done) }()
	defer writers.Wait()

	current := filepath.Join(path, workDir, currentLink)
	for pairs, last := 0, false; !last; {
		select {
		case <-done:
			last = true
		default:
		}
		before, _ := os.Readlink(current)
		files := visible(path)
		if after, _ := os.Readlink(current); before == after {
			require.Len(t, files, len(fileNames))
			_, err := tls.X509KeyPair([]byte(files[FullChainFile]), []byte(files[KeyFile]))
			require.NoError(t, err)
			pairs++
		}
		if both, ok := files[CombinedFile]; ok { // One file matches also across a switch.
			_, err := tls.X509KeyPair([]byte(both), []byte(both))
			require.NoError(t, err)
		}
		require.True(t, !last || pairs > 0)
	}
	versions, err := filepath.Glob(filepath.Join(path, workDir, versionPrefix+"*"))
	require.NoError(t, err)
	require.Len(t, versions, 2)
}

func TestFilesGoToTheOwnerAndGroup(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	path, pair := newPath(t), keypairtest.New(t, "a")
	p, err := Access{Owner: "4242", Group: "4343"}.Resolve()
	require.NoError(t, err)
	require.Equal(t, Permissions{4242, 4343, 0o640}, p)
	d, err := Open(t.Context(), path)
	require.NoError(t, err)
	defer d.Close()
	_, err = d.Install(pair, p)
	require.NoError(t, err)
	now, err := d.Read()
	require.NoError(t, err)
	require.True(t, now.Matches(pair, p))
	require.False(t, now.Matches(pair, Permissions{4242, 1, 0o640}))
	require.False(t, now.Matches(pair, Permissions{0, 4343, 0o640}))
}

func TestLinksLeadNoWriteOutOfTheDirectory(t *testing.T) {
	pair := keypairtest.New(t, "a")
	for _, name := range []string{"", workDir, KeyFile} {
		path, outside := filepath.Join(newPath(t), "tls"), newPath(t)
		link := filepath.Join(path, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(link), 0o755))
		require.NoError(t, os.Symlink(outside, link))
		require.Error(t, install(t, path, pair, nil), name)
		entries, err := os.ReadDir(outside)
		require.NoError(t, err)
		require.Empty(t, entries)
	}
}
