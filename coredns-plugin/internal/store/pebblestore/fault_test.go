package pebblestore

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/storetest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// writer is a store with one zone, on a disk that fails as it is told to. It knows what was acknowledged.
type writer struct {
	t     *testing.T
	disk  *vfs.MemFS
	fails atomic.Pointer[func(errorfs.Op) bool]
	store *Store
	zone  *storetest.Fixture
	tries int
	acked state
}

// state is all that a store holds of the zone.
type state struct {
	Records  []string
	Serial   uint32
	Journal  int
	Position string
}

func newWriter(t *testing.T) *writer {
	w := &writer{t: t, disk: vfs.NewCrashableMem()}
	w.open()
	w.zone = storetest.NewFixture(t, w.store)
	w.acked = w.read(w.store)
	return w
}

func (w *writer) open() {
	w.store = open(w.t, errorfs.Wrap(w.disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if fails := w.fails.Load(); fails != nil && op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose &&
			(*fails)(op) {
			return errorfs.ErrInjected
		}
		return nil
	})))
	w.store.retryEvery = 0
}

func (w *writer) fail(when func(errorfs.Op) bool) { w.fails.Store(&when) }
func (w *writer) mend()                           { w.fails.Store(nil) }

func isSync(op errorfs.Op) bool {
	return op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
}

// write commits two new names, and pad bytes that nothing reads, to fill Pebble's tables with.
func (w *writer) write(pad int) (tried state, err error) {
	w.tries++
	before := w.zone.Zone
	batch := w.zone.Batch(dnstest.Put(w.t, before, fmt.Sprintf("a%d A 192.0.2.1", w.tries), fmt.Sprintf("b%d A 192.0.2.1", w.tries)))
	after := w.zone.Zone
	padding := zone.Write{Name: after.Apex(), After: zone.Node(strings.Repeat("x", pad))}
	batch.Changes = append(batch.Changes, store.Change{ID: 99, Zone: after, Writes: []zone.Write{padding}})
	tried = state{dnstest.Dump(after), after.Head().Serial(), w.acked.Journal + 1, fmt.Sprint(w.tries)}
	err = w.store.CommitAt(batch, tried.Position)
	if err == nil {
		w.acked = tried
	} else {
		w.zone.Zone = before
	}
	return tried, err
}

func (w *writer) mustWrite(pad int) {
	_, err := w.write(pad)
	require.NoError(w.t, err)
}

// read also requires that the journal leads to the serial with no gap.
func (w *writer) read(s *Store) (got state) {
	z, err := s.Records(w.zone.Info)
	require.NoError(w.t, err)
	got.Records, got.Serial = dnstest.Dump(z), z.Head().Serial()
	serial := got.Serial
	for e, err := range s.Journal(w.zone.Info.ID, w.zone.Info.Name) {
		require.NoError(w.t, err)
		require.Equal(w.t, serial, e.To)
		serial = e.From
		got.Journal++
	}
	got.Position, err = s.Position()
	require.NoError(w.t, err)
	return got
}

// afterPowerLoss is what a start would find now, if percent of what has no sync yet had reached the disk.
func (w *writer) afterPowerLoss(percent int) state {
	return w.readDisk(w.crash(percent))
}

func (w *writer) crash(percent int) *vfs.MemFS {
	return w.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rand.New(rand.NewPCG(1, uint64(w.tries)))})
}

func (w *writer) readDisk(disk vfs.FS) state {
	s, err := Open(disk, "/records", w.t.Logf)
	require.NoError(w.t, err)
	defer func() { require.NoError(w.t, s.Close()) }()
	return w.read(s)
}

// crashAtEachWrite yields what a loss of power just before each write would leave.
func (w *writer) crashAtEachWrite() <-chan *vfs.MemFS {
	crashes := make(chan *vfs.MemFS, 1000)
	var writes atomic.Uint64
	w.fail(func(errorfs.Op) bool {
		n := writes.Add(1)
		crashes <- w.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: int(n % 3 * 50), RNG: rand.New(rand.NewPCG(1, n))})
		return false
	})
	return crashes
}

func TestALossOfPowerAtAnyWriteKeepsWhatWasAcknowledged(t *testing.T) {
	w := newWriter(t)
	crashes := w.crashAtEachWrite()
	for i := range 6 {
		before := w.acked
		w.mustWrite(10 << 10)
		if i%3 == 1 {
			require.NoError(t, w.store.current.db.Flush())
		}
		for range len(crashes) {
			require.Contains(t, []state{before, w.acked}, w.readDisk(<-crashes))
		}
		require.Equal(t, w.acked, w.afterPowerLoss(0))
	}
	w.mend()
}

func TestALossOfPowerDuringAStartSpoilsNothing(t *testing.T) {
	w := &writer{t: t, disk: vfs.NewCrashableMem()}
	crashes := w.crashAtEachWrite()
	w.open()
	for range len(crashes) {
		require.NoError(t, open(t, <-crashes).Close())
	}

	w = newWriter(t)
	w.mustWrite(0)
	w.disk = w.crash(0)
	crashes = w.crashAtEachWrite()
	w.open()
	require.NotEmpty(t, crashes)
	for range len(crashes) {
		require.Equal(t, w.acked, w.readDisk(<-crashes))
	}
}

// Each write of a run with new logs and a flush is failed in turn: alone, and with all that follow it.
func TestAfterAnyFailedWriteCommitsComeBackAndTheFailedOneNeverDoes(t *testing.T) {
	for _, lasting := range []bool{false, true} {
		for nth, reached := int64(1), true; reached; nth++ {
			w := newWriter(t)
			var writes atomic.Int64
			w.fail(func(errorfs.Op) bool { n := writes.Add(1); return n == nth || lasting && n > nth })
			for i := range 4 {
				if i == 1 {
					require.NoError(t, w.store.current.db.Flush())
				}
				if tried, err := w.write(130 << 10); err != nil {
					require.ErrorIs(t, err, errorfs.ErrInjected)
					require.Equal(t, w.acked, w.read(w.store), "write %d", nth)
					require.Contains(t, []state{w.acked, tried}, w.afterPowerLoss(100), "write %d", nth)
					break
				}
			}
			w.mend()
			reached = writes.Load() >= nth
			if _, err := w.write(0); err != nil { // a flush may have failed just now
				w.mustWrite(0)
			}
			require.Equal(t, w.acked, w.read(w.store), "write %d", nth)
			require.Equal(t, w.acked, w.afterPowerLoss(0), "write %d", nth)
			require.NoError(t, w.store.Close())
			require.True(t, reached || nth > 15, "the run was to have many writes")
		}
	}
}

func TestADiskThatFailsAgainWhileTheStoreResumesLosesNothing(t *testing.T) {
	w := newWriter(t)
	for nth, resumed := int64(1), false; !resumed; nth++ {
		w.mustWrite(0)
		w.fail(isSync)
		_, err := w.write(0)
		require.Error(t, err)

		var writes atomic.Int64
		w.fail(func(errorfs.Op) bool { return writes.Add(1) >= nth })
		_, err = w.write(0)
		resumed = err == nil
		require.Equal(t, w.acked, w.read(w.store), "write %d", nth)
		w.mend()
	}
	require.Equal(t, w.acked, w.afterPowerLoss(0))
}

func TestAFailedCommitThatReachedTheLogIsUndone(t *testing.T) {
	for name, commit := range map[string]func(*writer) error{
		"an update":   func(w *writer) error { _, err := w.write(0); return err },
		"a large one": func(w *writer) error { _, err := w.write(5 << 20); return err },
		"a purge": func(w *writer) error {
			info := w.zone.Info
			info.DeletedAt, info.Purged = time.Unix(9, 0), true
			return w.store.Commit(store.Batch{Changes: []store.Change{{ID: info.ID, Info: &info}}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWriter(t)
			w.mustWrite(0)
			w.fail(isSync)
			require.ErrorContains(t, commit(w), "no restart is needed")
			require.Equal(t, w.acked, w.read(w.store))
			if name != "a large one" { // which has a sync before its end
				require.NotEqual(t, w.acked, w.afterPowerLoss(100), "the commit was to be in the log")
			}
			w.mend()
			require.NoError(t, w.store.Close())
			require.Equal(t, w.acked, w.afterPowerLoss(0))
		})
	}
}

func TestAStoreOpensAndIsReadOnAFullDisk(t *testing.T) {
	w := newWriter(t)
	w.mustWrite(0)
	w.disk = w.crash(0)
	w.fail(func(op errorfs.Op) bool { return op.Kind == errorfs.OpFileWrite })
	w.open()
	require.Equal(t, w.acked, w.read(w.store))
	_, err := w.write(0)
	require.ErrorIs(t, err, errorfs.ErrInjected)
	w.mend()
	w.mustWrite(0)
	require.Equal(t, w.acked, w.afterPowerLoss(0))
}

func TestACompactionWithNoRoomStopsNoCommit(t *testing.T) {
	w := newWriter(t)
	for range 2 {
		w.mustWrite(0)
		require.NoError(t, w.store.current.db.Flush())
	}
	w.fail(func(op errorfs.Op) bool { return strings.HasSuffix(op.Path, ".sst") })
	require.Error(t, w.store.current.db.Compact(t.Context(), []byte("a"), []byte("zz"), false))
	assert.NoError(t, w.store.current.fuse.blown())
	w.mustWrite(0)
	require.Equal(t, w.acked, w.afterPowerLoss(0))
}

func TestAFailingDiskIsTriedOnlyNowAndThen(t *testing.T) {
	w := newWriter(t)
	w.store.retryEvery = time.Hour
	var probes atomic.Int32
	w.fail(func(op errorfs.Op) bool {
		if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, probeFile) {
			probes.Add(1)
		}
		return true
	})
	for range 5 {
		_, err := w.write(0)
		require.ErrorIs(t, err, errorfs.ErrInjected)
	}
	assert.EqualValues(t, 1, probes.Load())
}
