package servers

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/feedlog"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

var first = query{"server": "ns1", "store": "a", "position": "a.1"}

func TestOnlyAServerThatFollowsTheMarkAndServesMovesIt(t *testing.T) {
	for name, c := range map[string]struct {
		report query
		moves  bool
	}{
		"it follows":               {query{"store": "a", "position": "a.2", "follows": "a.1"}, true},
		"it replaces the store":    {query{"store": "b", "position": "b.1", "follows": "a.1"}, true},
		"it has this site's zones": {query{"store": "a", "position": "a.2", "follows": "a.1", "domains": "x.,Example.NET."}, true},
		"it is where the mark is":  {query{"store": "a", "position": "a.1", "follows": "a.1"}, false},
		"it has seen no mark":      {query{"store": "a", "position": "a.2"}, false},
		"it follows another mark":  {query{"store": "a", "position": "a.2", "follows": "a.0"}, false},
		"it holds back":            {query{"store": "a", "position": "a.2", "follows": "a.1", "held_back": "behind"}, false},
		"it has no position":       {query{"store": "a", "follows": "a.1"}, false},
		"it is of some other site": {query{"store": "b", "position": "b.1", "follows": "a.1", "domains": "example.org."}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			want := w.poll(first).Mark
			require.Equal(t, feed.Mark{Store: "a", Position: "a.1", At: w.clock}, want)
			c.report["server"] = "ns2"
			got := w.poll(c.report).Mark
			if c.moves {
				want = feed.Mark{Store: c.report["store"], Position: c.report["position"], At: w.clock}
			}
			require.Equal(t, want, got)
			w.restart()
			require.Equal(t, want, w.pool().Mark)
		})
	}
}

func TestOfStoresThatCompeteOneGetsTheMarkAndTheOthersShowAsHeldBack(t *testing.T) {
	w := newWorld(t)
	pages := make([]feedlog.Page, 8)
	var group sync.WaitGroup
	for i := range pages {
		name := fmt.Sprint("ns", i)
		pages[i] = feedlog.Page{Page: feed.Page{Time: w.clock, Pool: &feed.Pool{Name: "default"}}, PoolLife: w.life}
		report := query{"server": name, "store": name, "position": name}.report()
		group.Go(func() { assert.NoError(t, w.tracker.Poll(t.Context(), &pages[i], report)) })
	}
	group.Wait()
	pool := w.pool()
	require.Len(t, pool.Servers, len(pages))
	for i, server := range pool.Servers {
		require.Equal(t, pool.Mark, pages[i].Mark)
		require.Equal(t, server.Store != pool.Mark.Store, server.HeldBack == reasonNewStore, server.Name)
	}
}

func TestTheMarksTimeRisesAndIsNotAfterThePagesWhenTheClockStepsBack(t *testing.T) {
	w := newWorld(t)
	before := w.poll(first).Mark.At
	w.clock = w.clock.Add(-time.Hour)
	page := w.poll(query{"server": "ns1", "store": "a", "position": "a.2", "follows": "a.1"})
	require.True(t, page.Mark.At.After(before))
	require.Equal(t, page.Mark.At, page.Time)
	require.Equal(t, page.Mark.At, w.poll(query{}).Time)
}

func TestAMarkThatCouldNotBeStoredIsNotSent(t *testing.T) {
	for _, applied := range []bool{false, true} {
		w := newWorld(t)
		old := w.poll(first).Mark
		next := query{"server": "ns1", "store": "a", "position": "a.2", "follows": "a.1"}
		for range 2 {
			w.storage.FailWrite(1, applied)
			require.Equal(t, old, w.poll(next).Mark)
		}
		require.Len(t, w.warnings, 1)
		require.Equal(t, "a.2", w.poll(next).Mark.Position)
	}
}

func TestNothingIsKeptOfAReaderThatIsNoServerOfThisPool(t *testing.T) {
	w := newWorld(t)
	const lost = "2030-01-01T00:00:00Z"
	w.pollWithReset(query{"store": "a", "position": "a.1", "stamp": lost}, feed.UnknownHistory)
	foreign := query{"server": "ns1", "store": "a", "position": "a.1", "stamp": lost, "domains": "example.org."}
	w.pollWithReset(foreign, feed.UnknownHistory)
	noPool := feedlog.Page{Page: feed.Page{Reset: feed.UnknownHistory}}
	require.NoError(t, w.tracker.Poll(t.Context(), &noPool, query{"server": "ns1", "stamp": lost}.report()))
	require.Equal(t, lost, noPool.Stamp.Format(time.RFC3339), "the server keeps its stamp")
	require.Empty(t, w.storage.Snapshot())
	require.Empty(t, w.pool().Servers)
	require.Zero(t, w.notice())
}

func TestIdlePollsCostNoStorageCallAndAreStoredHourly(t *testing.T) {
	w := newWorld(t)
	idle := query{"server": "ns1", "store": "a", "position": "a.1", "follows": "a.1", "orphan_zones": "a."}
	w.poll(idle)
	w.storage.TakeCalls()
	for range 60 {
		w.clock = w.clock.Add(59 * time.Second)
		w.poll(idle)
		require.NoError(t, w.tracker.Tidy(t.Context()))
	}
	require.Zero(t, w.storage.TakeCalls())
	lastPoll := w.clock
	require.Equal(t, lastPoll, w.pool().Servers[0].LastPoll)

	for range 3 {
		w.clock = w.clock.Add(time.Hour)
		require.NoError(t, w.tracker.Tidy(t.Context()))
	}
	require.Equal(t, storetest.Calls{Writes: 1}, w.storage.TakeCalls())
	w.restart()
	require.Equal(t, lastPoll, w.pool().Servers[0].LastPoll)
}

func TestTheLongestSilentServersAreDroppedAndTheMarkStays(t *testing.T) {
	w := newWorld(t)
	mark := w.poll(first).Mark
	for i := range maxServers - 1 {
		w.poll(query{"server": fmt.Sprint("other", i)})
	}
	w.poll(first)
	w.poll(query{"server": "last"})
	var names []string
	for _, server := range w.pool().Servers {
		names = append(names, server.Name)
	}
	require.Len(t, names, maxServers)
	require.IsIncreasing(t, names)
	require.NotContains(t, names, "other0")

	w.clock = w.clock.Add(silenceLimit)
	require.NoError(t, w.tracker.Tidy(t.Context()))
	w.restart()
	require.Len(t, w.pool().Servers, 1)
	require.Equal(t, "last", w.pool().Servers[0].Name)
	require.Equal(t, mark, w.pool().Mark)
}

func TestAPollOfAPoolsEarlierLifeLeavesTheLaterOneAlone(t *testing.T) {
	w := newWorld(t)
	w.life = 2
	w.poll(query{"server": "ns2"})
	w.life = 1
	w.poll(first)
	w.life = 2
	require.Zero(t, w.pool().Mark)
	require.Len(t, w.pool().Servers, 1)
}

func TestAPollFailsIfTheMarkCannotBeRead(t *testing.T) {
	w := newWorld(t)
	w.restore(map[string][]byte{poolsPrefix + "default": []byte(`{"format": 2}`)})
	page := feedlog.Page{Page: feed.Page{Pool: &feed.Pool{Name: "default"}}}
	require.ErrorContains(t, w.tracker.Poll(t.Context(), &page, first.report()), "run the newer plugin")
}
