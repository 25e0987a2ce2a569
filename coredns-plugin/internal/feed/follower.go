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
}

// Follower polls one pool's feed, one poll at a time.
type Follower struct {
	source Source
	sink   Sink
	every  time.Duration
	wake   chan struct{}

	mu   sync.Mutex
	next chan struct{} // closed at the end of the next poll to begin
}

// NewFollower returns a Follower that waits for Run.
func NewFollower(source Source, sink Sink, every time.Duration) *Follower {
	return &Follower{source: source, sink: sink, every: every, wake: make(chan struct{}, 1), next: make(chan struct{})}
}

// Hurry asks for an early poll. The channel closes when a poll that began after this call has ended, well or not.
func (f *Follower) Hurry() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	select {
	case f.wake <- struct{}{}:
	default:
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
		page, err := f.source(ctx, f.sink.Version())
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
