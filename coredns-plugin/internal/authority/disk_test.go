package authority

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// restartWithSyncHook starts again on a disk that calls beforeSync, and fails the sync with its error.
func (s *server) restartWithSyncHook(beforeSync func() error) {
	s.startOn(errorfs.Wrap(s.fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData {
			return beforeSync()
		}
		return nil
	})))
}

// requireUnbrokenJournal requires that the journal leads from a serial to the one that is served.
func (s *server) requireUnbrokenJournal(from uint32) {
	z := s.zones().Zone(dnsname.MustParse(origin))
	serial := s.serial()
	for e, err := range s.store.Journal(z.ID, z.Name) {
		require.NoError(s.t, err)
		require.Equal(s.t, serial, e.To)
		serial = e.From
		if serial == from {
			break
		}
	}
	require.Equal(s.t, from, serial)
}

func TestALossOfPowerUnderLoadKeepsAllThatWasAcknowledgedOrSeen(t *testing.T) {
	s, tenant := populated(t)
	random, first := rand.New(rand.NewPCG(5, 6)), s.serial()
	for round := range 6 {
		// A disk takes its time, in which an answer that came too early would go out.
		s.restartWithSyncHook(func() error { time.Sleep(time.Millisecond); return nil })
		const writers, each = 4, 10
		acked := make(chan string, writers*each)
		var running sync.WaitGroup
		for w := range writers {
			running.Go(func() {
				for i := range each {
					name := fmt.Sprintf("h%d-%d-%d", round, w, i)
					assert.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add "+name+" 60 TXT one", "add "+name+"-twin 60 TXT two"))
					acked <- name
				}
			})
		}
		var names []string
		for range 1 + random.IntN(writers*each) {
			names = append(names, <-acked)
		}
		seen := s.serial()
		left := s.fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: round % 2 * 50, RNG: random})
		running.Wait()
		s.fs = left
		s.restart()

		records := s.records(origin)
		for _, name := range names {
			require.Contains(t, records, name+` 60 TXT "one"`)
		}
		require.Equal(t, strings.Count(records, `"one"`), strings.Count(records, `"two"`), "half of an update is there")
		require.GreaterOrEqual(t, int32(s.serial()-seen), int32(0))
		s.requireUnbrokenJournal(first)
	}
}

func TestAnUpdateWhoseSyncFailedNeverCountsAndLaterOnesDo(t *testing.T) {
	s, tenant := populated(t)
	var failing atomic.Bool
	s.restartWithSyncHook(func() error {
		if failing.Load() {
			return errInjected
		}
		return nil
	})
	serial := s.serial()

	failing.Store(true)
	for range 2 {
		require.Equal(t, refusal.Store.Name, s.send(tenant.Keys[0], origin, "add lost 60 A 192.0.2.2", "del "+www))
	}
	require.Equal(t, www, s.records(origin))
	s.requireUnbrokenJournal(serial - 1)

	failing.Store(false)
	accepted := func() bool { return s.send(tenant.Keys[0], origin, "add kept 60 A 192.0.2.3") == "ok" }
	require.Eventually(t, accepted, time.Minute, 20*time.Millisecond)
	assert.Equal(t, 1, s.logged("updates get SERVFAIL"))
	assert.Equal(t, 1, s.logged("takes updates again"))
	for range 2 {
		require.Equal(t, www+"; kept 60 A 192.0.2.3", s.records(origin))
		require.Equal(t, serial+1, s.serial())
		s.requireUnbrokenJournal(serial - 1)
		s.restart()
	}
}
