package servers

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
)

// lose restores a snapshot that lacks one write. It returns the stamps from before and after that write.
func (w *world) lose() (kept, lost time.Time) {
	kept = w.exchange("ns1", time.Time{})
	snapshot := w.storage.Snapshot()
	w.writes++
	lost = w.exchange("ns1", kept)
	w.restore(snapshot)
	return kept, lost
}

func TestTheStampMovesWithAWriteOrANewRunAlone(t *testing.T) {
	w := newWorld(t)
	stamp := w.exchange("ns1", time.Time{})
	require.Equal(t, stamp, w.exchange("ns1", stamp))
	for _, event := range []func(){func() { w.writes++ }, w.restart} {
		w.clock = w.clock.Add(-time.Hour)
		event()
		next := w.exchange("ns1", stamp)
		require.True(t, next.After(stamp))
		require.Equal(t, next, w.exchange("ns2", stamp))
		stamp = next
	}
	require.Zero(t, w.notice())
}

func TestANoticeIsGivenOnceForEachLoss(t *testing.T) {
	w := newWorld(t)
	kept, lost := w.lose()
	earlier := lost.Add(-time.Millisecond)
	w.exchange("ns1", earlier)
	want := Restore{NoticedAt: w.clock, RestoredTo: kept, LostUntil: earlier, Server: "ns1"}
	require.Equal(t, want, w.notice())

	w.restart()
	w.exchange("ns2", lost)
	want.LostUntil = lost
	require.Equal(t, want, w.notice())

	require.NoError(t, w.tracker.Dismiss(t.Context()))
	w.restart()
	w.pollWithReset(query{"server": "ns3", "stamp": lost.Format(time.RFC3339Nano)}, feed.UnknownHistory)
	want.Dismissed = true
	require.Equal(t, want, w.notice())
	require.Len(t, w.warnings, 1)

	kept, lost = w.lose()
	w.exchange("ns1", lost)
	require.Equal(t, Restore{NoticedAt: w.clock, RestoredTo: kept, LostUntil: lost, Server: "ns1"}, w.notice())
	require.Len(t, w.warnings, 2)
}

func TestAnOpenNoticeGrowsToCoverASecondRestore(t *testing.T) {
	w := newWorld(t)
	kept, lost := w.lose()
	w.exchange("ns1", lost)
	merged := w.clock.Add(time.Millisecond)
	require.True(t, w.notice().Precedes(merged))

	_, lost = w.lose()
	w.exchange("ns1", lost)
	require.Equal(t, Restore{NoticedAt: w.clock, RestoredTo: kept, LostUntil: lost, Server: "ns1"}, w.notice())
	require.False(t, w.notice().Precedes(merged))
	require.True(t, w.notice().Precedes(lost.Add(time.Millisecond)), "done after the restore, and before a server polled")
}

func TestAnUnknownVersionAloneShowsALoss(t *testing.T) {
	w := newWorld(t)
	w.pollWithReset(query{"server": "ns1"}, feed.Start)
	require.Zero(t, w.notice())
	w.pollWithReset(query{"server": "ns1"}, feed.UnknownHistory)
	want := Restore{NoticedAt: w.clock, Server: "ns1"}
	w.restart()
	require.Equal(t, want, w.notice())
	require.False(t, want.Precedes(time.Time{}))
}

func TestAServerKeepsItsLostStampUntilTheNoticeIsStored(t *testing.T) {
	w := newWorld(t)
	_, lost := w.lose()
	w.storage.FailWrite(1, false)
	require.Equal(t, lost, w.exchange("ns1", lost))
	require.True(t, w.notice().IsOpen())
	w.restart()
	require.True(t, w.exchange("ns1", lost).After(lost))
	w.restart()
	require.Equal(t, lost, w.notice().LostUntil)
}

func TestNoMixOfRestartsFailedWritesAndClockStepsLooksLikeARestore(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(t)
		stamps := map[string]time.Time{}
		for range 300 {
			switch random.IntN(8) {
			case 0:
				w.restart()
			case 1:
				w.writes++
			case 2:
				w.storage.FailWrite(1, random.IntN(2) == 0)
			case 3:
				w.clock = w.clock.Add(time.Duration(random.IntN(21)-10) * time.Second)
			default:
				server := []string{"ns1", "ns1", "ns1", "ns2"}[random.IntN(4)]
				stamps[server] = w.exchange(server, stamps[server])
			}
			require.Zero(t, w.notice(), "seed %d", seed)
		}
	}
}
