package pebblestore

import (
	"bytes"
	"io"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

// files is the content of the store's directory.
type files map[string]string

func filesOf(t *testing.T, disk vfs.FS) files {
	names, err := disk.List("/records")
	require.NoError(t, err)
	all := files{}
	for _, name := range names {
		f, err := disk.Open("/records/" + name)
		require.NoError(t, err)
		content, err := io.ReadAll(f)
		require.NoError(t, err)
		require.NoError(t, f.Close())
		all[name] = string(content)
	}
	return all
}

func (f files) disk(t *testing.T) vfs.FS {
	disk := vfs.NewMem()
	require.NoError(t, disk.MkdirAll("/records", 0o755))
	for name, content := range f {
		require.NoError(t, writeSynced(disk, "/records/"+name, content))
	}
	return disk
}

// used is a store that was killed with commits in three tables and in the log.
func used(t *testing.T) (*writer, files) {
	w := newWriter(t)
	for round := range 4 {
		for range 3 {
			w.mustWrite(0)
		}
		if round < 3 {
			require.NoError(t, w.store.current.db.Flush())
		}
	}
	return w, filesOf(t, w.crash(100))
}

func TestDamageIsRefusedUntouchedOrLosesNothing(t *testing.T) {
	w, sound := used(t)
	random, refused := rand.New(rand.NewPCG(1, 2)), map[string]int{}
	for name, content := range sound {
		if name == "LOCK" {
			continue
		}
		missing := maps.Clone(sound)
		delete(missing, name)
		cases := []files{missing}
		with := func(content string) {
			cases = append(cases, maps.Clone(sound))
			cases[len(cases)-1][name] = content
		}
		with("")
		for i := 0; i < 12 && content != ""; i++ {
			with(content[:random.IntN(len(content))])
			flipped := []byte(content)
			flipped[random.IntN(len(content))] ^= 1 << random.IntN(8)
			with(string(flipped))
		}
		for i, bad := range cases {
			disk := bad.disk(t)
			s, err := Open(disk, "/records", t.Logf)
			if err == nil {
				require.Equal(t, w.acked, w.read(s), "%s, case %d", name, i)
				require.NoError(t, s.Close())
				continue
			}
			refused[strings.Trim(name, "0123456789-")]++
			require.Regexp(t, "damaged.*nothing was changed|run the release that wrote them", err.Error(), "%s, case %d", name, i)
			require.True(t, maps.Equal(bad, filesOf(t, disk)), "%s, case %d: the files were changed", name, i)
		}
	}
	for _, kind := range []string{".sst", ".log", "MANIFEST", formatFile, tallyFile} {
		require.Greater(t, refused[kind], 10, kind)
	}
}

func TestTheOperatorCanAcceptALoss(t *testing.T) {
	w, all := used(t)
	maps.DeleteFunc(all, func(name, _ string) bool { return strings.HasSuffix(name, ".log") })
	_, err := Open(all.disk(t), "/records", t.Logf)
	require.ErrorContains(t, err, "only 10 of 13 commits are there")
	require.ErrorContains(t, err, "delete "+tallyFile)

	delete(all, tallyFile)
	disk := all.disk(t)
	for range 2 {
		require.Equal(t, w.acked.Journal-3, w.readDisk(disk).Journal)
	}
}

func TestWhatAReleaseWithoutATallyWroteStillOpens(t *testing.T) {
	w, all := used(t)
	delete(all, tallyFile)
	disk := all.disk(t)
	db, err := pebble.Open("/records", newOptions(newFuse(disk), t.Logf))
	require.NoError(t, err)
	require.NoError(t, db.DeleteRange([]byte{birthKind}, []byte{countKind + 1}, pebble.Sync))
	require.NoError(t, db.Close())
	for range 2 {
		require.Equal(t, w.acked, w.readDisk(disk))
	}
}

func TestAStoreInUseIsRefusedUntouched(t *testing.T) {
	w := newWriter(t)
	before := filesOf(t, w.disk)
	_, err := Open(w.disk, "/records", t.Logf)
	require.ErrorContains(t, err, "in use by another process")
	require.Equal(t, before, filesOf(t, w.disk))
	w.mustWrite(0)
}

func FuzzTally(f *testing.F) {
	f.Add(tallyText(7))
	f.Fuzz(func(t *testing.T, text []byte) {
		if n, ok := parseTally(string(text)); ok && !bytes.Equal(text, tallyText(n)) {
			t.Fatalf("%q was read as %d", text, n)
		}
	})
}
