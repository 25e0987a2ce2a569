package authority

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/poller"
)

const (
	// earlyPollWait keeps a reply inside the 500 ms that the least patient client, Kea, allows.
	earlyPollWait = 400 * time.Millisecond
	// maxWaiting bounds the requests that wait for an early poll. Others are answered from what is known.
	maxWaiting = 256

	// firstPollWait is how long a start waits for the engine to say whether the store is behind, and lastPollWait how
	// long a stop waits to tell it the store's position. DNS must not depend on OpenBao for longer.
	firstPollWait, lastPollWait = 2 * time.Second, time.Second
)

// polling is the background work for one list of pools.
type polling struct {
	followers map[string]*poller.Follower // by pool
	ctx       context.Context
	cancel    context.CancelFunc
	running   sync.WaitGroup
}

// Follow serves the pools, in this order, and polls their feeds. It replaces what an earlier call set up. Follow and
// Close must not run at once.
func (a *Authority) Follow(pools []string, source func(pool string) poller.Source, every time.Duration) {
	a.stopPolling()
	ctx, cancel := context.WithCancel(context.Background())
	work := &polling{followers: map[string]*poller.Follower{}, ctx: ctx, cancel: cancel}

	a.mu.Lock()
	a.served = pools
	a.publish()
	var checks []<-chan struct{}
	for _, name := range pools {
		s := &sink{Authority: a, pool: a.pool(name)}
		if !s.pool.checked {
			s.checked = make(chan struct{})
			checks = append(checks, s.checked)
		}
		f := poller.NewFollower(source(name), s, every)
		work.followers[name] = f
		work.running.Go(func() { f.Run(ctx) })
	}
	a.mu.Unlock()
	if a.shared != nil {
		work.running.Go(func() { a.keepCatchingUp(ctx) })
	}
	awaitAll(checks, firstPollWait)
	a.expire() // what ended while the server was down is never served
	work.running.Go(func() { a.keepExpiring(ctx) })

	a.mu.Lock()
	defer a.mu.Unlock()
	for _, name := range pools {
		p := a.pool(name)
		p.unwatched = nil
		work.watch(p.allPeers())
	}
	a.polling.Store(work)
}

// Close stops the background work. It first tells the engine and the saved feed where the store stands, so that a copy
// from before the last updates is known to be behind.
func (a *Authority) Close() {
	if a.polling.Load() == nil {
		return
	}
	a.mu.Lock()
	var pools []*pool
	for _, name := range a.served {
		pools = append(pools, a.pool(name))
	}
	position := a.lineage.Mark().Position
	untold := slices.ContainsFunc(pools, func(p *pool) bool { return p.gap() == lineage.None && p.follows != position })
	a.mu.Unlock()
	if untold {
		a.pollAll(lastPollWait)
	}
	a.stopPolling()
	for _, p := range pools {
		a.saveProgress(p)
	}
}

func (a *Authority) stopPolling() {
	if work := a.polling.Swap(nil); work != nil {
		work.cancel()
		work.running.Wait()
	}
}

// keysInUse brings the next poll of a key's pool forward. It returns the pool's follower, or nil if there is none.
func (a *Authority) keysInUse(key *Key) *poller.Follower {
	work := a.polling.Load()
	if work == nil {
		return nil
	}
	f := work.followers[key.grant.pool]
	if f != nil {
		f.Busy()
	}
	return f
}

// hurry asks for an early poll of every pool.
func (a *Authority) hurry() (polls []<-chan struct{}) {
	if work := a.polling.Load(); work != nil {
		for _, f := range work.followers {
			polls = append(polls, f.Hurry())
		}
	}
	return polls
}

// pollAll waits for news from every pool, but no longer than patience.
func (a *Authority) pollAll(patience time.Duration) { awaitAll(a.hurry(), patience) }

// pollEarly is pollAll for a request. It returns false if it did not wait.
func (a *Authority) pollEarly() bool {
	polls := a.hurry()
	defer a.waiting.Add(-1)
	if a.waiting.Add(1) > maxWaiting || len(polls) == 0 {
		return false
	}
	awaitAll(polls, earlyPollWait)
	return true
}

func awaitAll(signals []<-chan struct{}, patience time.Duration) {
	timeout := time.After(patience)
	for _, done := range signals {
		select {
		case <-done:
		case <-timeout:
			return
		}
	}
}
