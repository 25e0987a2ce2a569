package authority

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/openbao"
)

const (
	// earlyPollWait keeps a reply inside the 500 ms that the least patient client, Kea, allows.
	earlyPollWait = 400 * time.Millisecond
	// maxWaiting bounds the requests that wait for an early poll. Others are answered from what is known.
	maxWaiting = 256

	purgeEvery = time.Hour
	// maxOldPages is how many pages in a row may be older than another server's, before that counts as a fault.
	maxOldPages = 5
)

// polling is the background work for one list of pools.
type polling struct {
	followers []*feed.Follower
	ctx       context.Context
	cancel    context.CancelFunc
	running   sync.WaitGroup
}

// Follow serves the pools, in this order, and polls their feeds. It replaces what an earlier call set up. Follow and
// Close must not run at once.
func (a *Authority) Follow(pools []string, source func(pool string) feed.Source, every time.Duration) {
	a.Close()
	ctx, cancel := context.WithCancel(context.Background())
	work := &polling{ctx: ctx, cancel: cancel}

	a.mu.Lock()
	a.served = pools
	a.publish()
	a.mu.Unlock()
	a.expire() // what ended while the server was down is never served

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.shared != nil {
		work.running.Go(func() { a.keepCatchingUp(ctx) })
	}
	work.running.Go(func() { a.keepExpiring(ctx) })
	for _, name := range pools {
		p := a.pool(name)
		p.unwatched = nil
		work.watch(p.allPeers())
		f := feed.NewFollower(source(name), &sink{Authority: a, pool: p}, every)
		work.followers = append(work.followers, f)
		work.running.Go(func() { f.Run(ctx) })
	}
	a.polling.Store(work)
}

// Close stops the background work.
func (a *Authority) Close() {
	if work := a.polling.Swap(nil); work != nil {
		work.cancel()
		work.running.Wait()
	}
}

// pollEarly waits a short while for news from every pool. It returns false if it did not wait.
func (a *Authority) pollEarly() bool {
	work := a.polling.Load()
	if work == nil {
		return false
	}
	var polls []<-chan struct{}
	for _, f := range work.followers {
		polls = append(polls, f.Hurry())
	}
	defer a.waiting.Add(-1)
	if a.waiting.Add(1) > maxWaiting {
		return false
	}
	timeout := time.After(earlyPollWait)
	for _, done := range polls {
		select {
		case <-done:
		case <-timeout:
			return true
		}
	}
	return true
}

// sink takes one pool's feed. It remembers what it has logged, so that a lasting fault is told once.
type sink struct {
	*Authority
	pool *pool

	failures             []openbao.Cause // since the last good poll
	oldPages             int
	noPool               bool
	orphans, orphanPeers int
	purgedAt             time.Time
}

func (s *sink) Version() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pool.state.Version
}

func (s *sink) Apply(page *feed.Page) (more bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if page.Pool == nil && !s.noPool {
		s.Log.Warningf("pool %[1]s: OpenBao has no such pool: write pools/%[1]s, or correct pools in the Corefile", s.pool.name)
	}
	s.noPool = page.Pool == nil
	err = s.apply(s.pool, page)
	if !errors.Is(err, errOldPage) {
		s.oldPages = 0
	} else if s.oldPages++; s.oldPages <= maxOldPages { // it was overtaken on its way
		return true, nil
	}
	return page.More || s.pool.state.Version == "", err
}

func (s *sink) Polled(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	result := "ok"
	switch cause := openbao.CauseOf(err); {
	case err != nil:
		if result = "error"; !slices.Contains(s.failures, cause) {
			s.failures = append(s.failures, cause)
			s.Log.Warningf("pool %s: cannot follow the feed, so tenants and keys stay as they are: %v", s.pool.name, err)
		}
	case s.failures != nil:
		s.failures = nil
		s.Log.Infof("pool %s: following the feed again", s.pool.name)
	}
	if err == nil {
		s.pool.polledAt = s.Now()
		if !s.pool.lags() {
			s.warnOfOrphans()
		}
		s.warnOfOrphanPeers()
	}
	if now := s.Now(); now.Sub(s.purgedAt) >= purgeEvery {
		s.purge(s.pool)
		s.purgedAt = now
	}
	metrics.FeedPolls.WithLabelValues(s.pool.name, result).Inc()
}

func (s *sink) Slow() {
	s.Log.Warningf("pool %s: OpenBao takes over %s to answer, so new and revoked keys arrive late: "+
		"check its load, and the network", s.pool.name, feed.SlowAfter)
}

func (s *sink) warnOfOrphans() {
	grown := s.pool.orphans > s.orphans
	if s.orphans = s.pool.orphans; !grown {
		return
	}
	var owners []string
	for _, t := range s.pool.tenants {
		if t.orphans > 0 {
			owners = append(owners, t.id.String())
		}
	}
	slices.Sort(owners)
	if len(owners) > 10 {
		owners = append(owners[:10], "and others")
	}
	s.Log.Warningf("pool %s: %d orphan zones, which the feed does not list, are still served for %s: "+
		"declare each tenant again to adopt them, or delete it to drop them", s.pool.name, s.orphans, strings.Join(owners, ", "))
}

func (s *sink) warnOfOrphanPeers() {
	names := s.pool.orphanPeers()
	if len(names) > s.orphanPeers {
		s.Log.Warningf("pool %s: orphan peers, which the feed does not list, may still transfer it: %s: "+
			"declare each again, or delete it", s.pool.name, strings.Join(names, ", "))
	}
	s.orphanPeers = len(names)
}
