// Package poller decides when a pool's feed is read.
package poller

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/api/feed"
)

// Anyone who can send a packet can ask for an early poll, so OpenBao sees no more of them than this.
const (
	earlyPollsPerSecond = 10
	earlyPollBurst      = 20
)

// These stop a revoked key within 2 s, however seldom an idle server polls.
const (
	// busyEvery is the time between polls while keys are in use.
	busyEvery = time.Second
	// maxAge is how long ago the last poll may have begun, for a key to be trusted. It also bounds the wait for a newer one.
	maxAge = 1500 * time.Millisecond
)

// SlowAfter is how long a page may take before OpenBao counts as slow.
const SlowAfter = 3 * time.Second

// Source returns the page that follows a query's version.
type Source func(context.Context, feed.Query) (*feed.Page, error)

// FromOpenBao reads the feed of one pool.
func FromOpenBao(c *api.Client, pool string, server feed.Server) Source {
	return func(ctx context.Context, query feed.Query) (*feed.Page, error) {
		page, err := c.Feed(ctx, pool, server, query)
		return &page, err
	}
}

// Sink is where the pages of one pool go.
type Sink interface {
	// Query is what to ask with next.
	Query() feed.Query
	// Apply takes a checked page, and says whether to ask again at once. After an error the same changes come again.
	// A page's backlog is no reason to: the follower starts another poll for that.
	Apply(*feed.Page) (more bool, err error)
	// Polled is told how each poll ended.
	Polled(error)
	// Slow is told, on another goroutine, that a page is overdue. It is told again only after a page has come in time.
	Slow()
}

// Follower polls one pool's feed, one poll at a time.
type Follower struct {
	source Source
	sink   Sink
	every  time.Duration
	wake   chan struct{} // asks for a poll now
	busy   chan struct{} // asks for one within busyEvery of the last

	known atomic.Pointer[time.Time] // when the last poll that has ended began
	pages atomic.Int64              // how many have been applied

	mu      sync.Mutex
	current chan struct{} // closed at the end of the poll under way; nil between polls
	began   time.Time     // of that poll
	next    chan struct{} // closed at the end of the next poll to begin
	slow    bool          // the last page was overdue, or the one that is awaited is
	backlog bool          // the last poll left a backlog
}

// NewFollower returns a Follower that waits for Run. every is the time between polls that nobody asks for.
func NewFollower(source Source, sink Sink, every time.Duration) *Follower {
	f := &Follower{source: source, sink: sink, every: every}
	f.wake, f.busy, f.next = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{})
	f.known.Store(new(time.Time))
	return f
}

func raise(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func lower(signal <-chan struct{}) {
	select {
	case <-signal:
	default:
	}
}

// Hurry asks for an early poll. The channel closes when a poll that began after this call has ended, well or not.
// While OpenBao is slow it is closed already, since waiting would only hold up the caller's client.
func (f *Follower) Hurry() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	raise(f.wake)
	if f.slow {
		over := make(chan struct{})
		close(over)
		return over
	}
	return f.next
}

// pollToEnd waits for an early poll, and gives up when no page has come for as long as patience.
func (f *Follower) pollToEnd(patience time.Duration) {
	done := f.Hurry()
	for {
		before := f.pages.Load()
		select {
		case <-done:
			return
		case <-time.After(patience):
		}
		if f.pages.Load() == before {
			return
		}
	}
}

// backlogPoll returns a channel that closes when more of a backlog has been read, or nil if there is none to wait for.
func (f *Follower) backlogPoll() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.backlog || f.slow {
		return nil
	}
	return cmp.Or(f.current, f.next)
}

// Busy says that keys are in use, which brings the next poll forward. It does not block.
func (f *Follower) Busy() { raise(f.busy) }

// Stale reports whether a key may have been revoked too long ago, and waiting with Refresh would tell.
func (f *Follower) Stale() bool {
	if time.Since(*f.known.Load()) < maxAge {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	overdue := f.current != nil && time.Since(f.began) >= maxAge
	return !f.slow && !overdue
}

// Refresh waits for the poll under way, or else for a new one, but not past maxAge from that poll's start.
func (f *Follower) Refresh() {
	f.mu.Lock()
	done, began := f.current, f.began
	if done == nil {
		done, began = f.next, time.Now()
		raise(f.wake)
	}
	f.mu.Unlock()
	select {
	case <-done:
	case <-time.After(maxAge - time.Since(began)):
	}
}

// Run polls until ctx ends.
func (f *Follower) Run(ctx context.Context) {
	early := rate.NewLimiter(earlyPollsPerSecond, earlyPollBurst)
	for {
		began := f.begin()
		backlog, err := f.poll(ctx)
		f.end(began, backlog)
		if ctx.Err() != nil {
			return
		}
		f.sink.Polled(err)
		if !backlog && !f.awaitNext(ctx, began, early) {
			return
		}
	}
}

// awaitNext returns false if ctx ends before the next poll is due.
func (f *Follower) awaitNext(ctx context.Context, lastBegan time.Time, early *rate.Limiter) bool {
	idle := time.After(f.every)
	var soon <-chan time.Time
	for busy := f.busy; ; {
		select {
		case <-busy:
			busy, soon = nil, time.After(busyEvery-time.Since(lastBegan))
		case <-soon:
			return true
		case <-idle:
			return true
		case <-f.wake:
			return early.Wait(ctx) == nil
		case <-ctx.Done():
			return false
		}
	}
}

// begin takes over all who wait for a poll.
func (f *Follower) begin() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	lower(f.wake)
	lower(f.busy)
	f.current, f.began, f.next = f.next, time.Now(), make(chan struct{})
	return f.began
}

func (f *Follower) end(began time.Time, backlog bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.known.Store(&began)
	close(f.current)
	f.current, f.backlog = nil, backlog
}

// poll reads until only a backlog is left, and reports whether there is one. So nobody who waits for a poll waits for another
// tenant's backlog.
func (f *Follower) poll(ctx context.Context) (backlog bool, err error) {
	for {
		page, err := f.fetch(ctx)
		if err != nil {
			return false, err
		}
		if err := page.Check(); err != nil {
			return false, err
		}
		more, err := f.sink.Apply(page)
		if err != nil {
			return false, err
		}
		f.pages.Add(1)
		if !more {
			return page.Backlog, nil
		}
	}
}

func (f *Follower) fetch(ctx context.Context) (*feed.Page, error) {
	query, told := f.sink.Query(), make(chan struct{})
	overdue := time.AfterFunc(SlowAfter, func() {
		defer close(told)
		if !f.setSlow(true) {
			f.sink.Slow()
		}
	})
	page, err := f.source(ctx, query)
	if !overdue.Stop() {
		<-told
	} else if err == nil {
		f.setSlow(false)
	}
	return page, err
}

func (f *Follower) setSlow(slow bool) (was bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	was, f.slow = f.slow, slow
	return was
}
