package poller

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
)

type idleSink struct{}

func (idleSink) Query() feed.Query              { return feed.Query{Version: "v"} }
func (idleSink) Apply(*feed.Page) (bool, error) { return false, nil }
func (idleSink) Polled(error)                   {}
func (idleSink) Slow()                          {}

type slowSink struct {
	idleSink
	told atomic.Int32
}

func (s *slowSink) Slow() { s.told.Add(1) }

func TestASlowSourceIsToldOfOnceAndNobodyWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var delay atomic.Int64
		sink := new(slowSink)
		f := NewFollower(func(ctx context.Context, _ feed.Query) (*feed.Page, error) {
			select {
			case <-time.After(time.Duration(delay.Load())):
			case <-ctx.Done():
			}
			return &feed.Page{Format: feed.Format, Version: "v"}, nil
		}, sink, time.Second)
		go f.Run(t.Context())

		for _, step := range []struct {
			delay time.Duration
			told  int32
			waits bool
		}{{time.Second, 0, true}, {20 * time.Second, 1, false}, {time.Second, 1, true}, {4 * time.Second, 2, false}} {
			delay.Store(int64(step.delay))
			time.Sleep(5 * time.Minute)
			assert.Equal(t, step.told, sink.told.Load())
			start := time.Now()
			<-f.Hurry()
			assert.Equal(t, step.waits, time.Since(start) > 0)
		}
	})
}

func TestPollsAreSeldomUntilKeysAreInUseAndNoKeyIsTrustedOnOldNews(t *testing.T) {
	for _, latency := range []time.Duration{time.Millisecond, 700 * time.Millisecond, 1400 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			var polls atomic.Int64
			var asOf atomic.Pointer[time.Time]
			f := NewFollower(func(ctx context.Context, _ feed.Query) (*feed.Page, error) {
				began := time.Now()
				select {
				case <-time.After(latency):
				case <-ctx.Done():
				}
				polls.Add(1)
				asOf.Store(&began)
				return &feed.Page{Format: feed.Format, Version: "v"}, nil
			}, idleSink{}, 10*time.Second)
			go f.Run(t.Context())
			time.Sleep(95 * time.Second)
			assert.LessOrEqual(t, polls.Swap(0), int64(10))

			start := time.Now()
			for _, pause := range slices.Repeat([]time.Duration{10 * time.Millisecond, 300 * time.Millisecond, 0, 3 * time.Second}, 20) {
				time.Sleep(pause)
				arrived := time.Now()
				f.Busy()
				if f.Stale() {
					f.Refresh()
				}
				require.Less(t, arrived.Sub(*asOf.Load()), 2*time.Second, latency)
			}
			assert.LessOrEqual(t, polls.Load(), int64(time.Since(start)/time.Second)+1)
		})
	}
}

func TestAllWhoHurryShareOnePollThatBeginsAfterThem(t *testing.T) {
	began, finish := make(chan struct{}), make(chan struct{})
	f := NewFollower(func(context.Context, feed.Query) (*feed.Page, error) {
		began <- struct{}{}
		<-finish
		return &feed.Page{Format: feed.Format, Version: "v"}, nil
	}, idleSink{}, time.Hour)
	go f.Run(t.Context())

	<-began
	first, second := f.Hurry(), f.Hurry()
	assert.Equal(t, first, second)
	finish <- struct{}{}
	<-began
	select {
	case <-first:
		t.Fatal("the poll that was already under way may have missed the news")
	default:
	}
	finish <- struct{}{}
	<-first
}

func TestABacklogIsReadAtOnceAndHoldsUpOnlyThoseWhoNeedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pageTakes, pages = 10 * time.Millisecond, 100
		var read atomic.Int32
		f := NewFollower(func(context.Context, feed.Query) (*feed.Page, error) {
			time.Sleep(pageTakes)
			backlog := read.Add(1) < pages
			return &feed.Page{Format: feed.Format, Version: "v", More: backlog, Backlog: backlog}, nil
		}, idleSink{}, time.Hour)
		go f.Run(t.Context())

		var g Group
		g.Set(map[string]*Follower{"default": f})

		time.Sleep(pageTakes / 2)
		g.PollEarly(Client{}, func() bool { return true })
		assert.EqualValues(t, 2, read.Load())
		g.PollEarly(Client{}, func() bool { return read.Load() >= 10 })
		assert.EqualValues(t, 10, read.Load())
		began := time.Now()
		g.PollEarly(Client{}, func() bool { return false })
		assert.Equal(t, earlyPollWait, time.Since(began))
		time.Sleep(time.Minute)
		assert.EqualValues(t, pages, read.Load())
	})
}

// listingSink takes a listing of some pages.
type listingSink struct {
	idleSink
	left atomic.Int64
}

func (s *listingSink) Apply(*feed.Page) (bool, error) { return s.left.Add(-1) > 0, nil }

func TestACommandWaitsForAListingWhileItsPagesKeepComing(t *testing.T) {
	for _, c := range []struct{ silentAt, left int64 }{{-1, 0}, {70, 70}} {
		synctest.Test(t, func(t *testing.T) {
			sink := new(listingSink)
			sink.left.Store(100)
			f := NewFollower(func(ctx context.Context, _ feed.Query) (*feed.Page, error) {
				answered := time.After(time.Second)
				if sink.left.Load() == c.silentAt {
					answered = nil
				}
				select {
				case <-answered:
					return &feed.Page{Format: feed.Format, Version: "v"}, nil
				case <-ctx.Done():
					return nil, ctx.Err()
				}
			}, sink, time.Hour)
			var group Group
			group.Set(map[string]*Follower{"default": f})
			go f.Run(t.Context())
			group.PollToEnd(10 * time.Second)
			assert.Equal(t, c.left, max(sink.left.Load(), 0))
		})
	}
}
