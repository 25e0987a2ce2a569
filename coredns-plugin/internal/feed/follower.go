package feed

import (
	"context"
	"net/url"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/openbao"
)

// Anyone who can send a packet can ask for an early poll, so OpenBao sees no more of them than this.
const (
	earlyPollsPerSecond = 10
	earlyPollBurst      = 20
)

// SlowAfter is how long a page may take before OpenBao counts as slow.
const SlowAfter = 3 * time.Second

// Source returns the page that follows a version.
type Source func(ctx context.Context, version string) (*Page, error)

// FromOpenBao reads the feed of one pool.
func FromOpenBao(c *openbao.Client, mount, pool string) Source {
	return func(ctx context.Context, version string) (*Page, error) {
		query := url.Values{}
		if version != "" {
			query.Set("version", version)
		}
		page, err := openbao.Read[Page](ctx, c, mount+"/dns/feed/"+pool, query)
		return &page, err
	}
}

// Sink is where the pages of one pool go.
type Sink interface {
	// Version is what to ask with next.
	Version() string
	// Apply takes a checked page, and says whether to ask again at once. After an error the same changes come again.
	Apply(*Page) (more bool, err error)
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
	wake   chan struct{}

	mu   sync.Mutex
	next chan struct{} // closed at the end of the next poll to begin
	slow bool          // the last page was overdue, or the one that is awaited is
}

// NewFollower returns a Follower that waits for Run.
func NewFollower(source Source, sink Sink, every time.Duration) *Follower {
	return &Follower{source: source, sink: sink, every: every, wake: make(chan struct{}, 1), next: make(chan struct{})}
}

// Hurry asks for an early poll. The channel closes when a poll that began after this call has ended, well or not.
// While OpenBao is slow it is closed already, since waiting would only hold up the caller's client.
func (f *Follower) Hurry() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	select {
	case f.wake <- struct{}{}:
	default:
	}
	if f.slow {
		over := make(chan struct{})
		close(over)
		return over
	}
	return f.next
}

// Run polls until ctx ends.
func (f *Follower) Run(ctx context.Context) {
	early := rate.NewLimiter(earlyPollsPerSecond, earlyPollBurst)
	for {
		done := f.begin()
		err := f.poll(ctx)
		close(done)
		if ctx.Err() != nil {
			return
		}
		f.sink.Polled(err)

		select {
		case <-time.After(f.every):
		case <-f.wake:
			if early.Wait(ctx) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

// begin takes over all who wait for a poll.
func (f *Follower) begin() chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	select {
	case <-f.wake:
	default:
	}
	done := f.next
	f.next = make(chan struct{})
	return done
}

func (f *Follower) poll(ctx context.Context) error {
	for {
		page, err := f.fetch(ctx)
		if err != nil {
			return err
		}
		if err := page.Check(); err != nil {
			return err
		}
		if more, err := f.sink.Apply(page); err != nil || !more {
			return err
		}
	}
}

func (f *Follower) fetch(ctx context.Context) (*Page, error) {
	version, told := f.sink.Version(), make(chan struct{})
	overdue := time.AfterFunc(SlowAfter, func() {
		defer close(told)
		if !f.setSlow(true) {
			f.sink.Slow()
		}
	})
	page, err := f.source(ctx, version)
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
