package poller

import (
	"sync"
	"sync/atomic"
	"time"
)

// earlyPollWait keeps a reply inside the 500 ms that the least patient client, Kea, allows.
const earlyPollWait = 400 * time.Millisecond

// Group is the followers of all the served pools, for those who want news sooner than the next poll. The zero value has
// none, and then nothing waits. It is safe for concurrent use.
type Group struct {
	followers atomic.Pointer[map[string]*Follower]
	waiters   waiters
	misses    misses
}

// Set names the followers that are running, by pool.
func (g *Group) Set(followers map[string]*Follower) { g.followers.Store(&followers) }

func (g *Group) all() map[string]*Follower {
	if followers := g.followers.Load(); followers != nil {
		return *followers
	}
	return nil
}

// StaleFollower returns a pool's follower if its last poll is too long ago for a key to be trusted, and otherwise nil.
func (g *Group) StaleFollower(pool string) *Follower {
	f := g.all()[pool]
	if f == nil || !f.Stale() {
		return nil
	}
	return f
}

// Busy brings a pool's next poll forward, because its keys are in use. It does not block.
func (g *Group) Busy(pool string) {
	if f := g.all()[pool]; f != nil {
		f.Busy()
	}
}

// Poll waits for news from every pool, but no longer than patience.
func (g *Group) Poll(patience time.Duration) { AwaitAll(g.hurry(), patience) }

// PollToEnd is Poll, but waits on for as long as a pool's pages keep coming. The full listing of a large site is one long poll.
func (g *Group) PollToEnd(patience time.Duration) {
	var waits sync.WaitGroup
	for _, f := range g.all() {
		waits.Go(func() { f.pollToEnd(patience) })
	}
	waits.Wait()
}

// PollEarly is Poll for a client's request. It reports whether it waited. found says whether the news has come that the request
// needs. If not, that may be in a backlog, and so it waits on while there is one.
func (g *Group) PollEarly(by Client, found func() bool) bool {
	polls := g.hurry()
	if len(polls) == 0 {
		return false
	}
	leave := g.waiters.enter(by)
	if leave == nil {
		return false
	}
	defer leave()
	deadline := time.Now().Add(earlyPollWait)
	AwaitAll(polls, earlyPollWait)
	for time.Now().Before(deadline) {
		polls = g.backlogPolls()
		if len(polls) == 0 || found() {
			break
		}
		AwaitAll(polls, time.Until(deadline))
	}
	return true
}

func (g *Group) backlogPolls() (polls []<-chan struct{}) {
	for _, f := range g.all() {
		if done := f.backlogPoll(); done != nil {
			polls = append(polls, done)
		}
	}
	return polls
}

// PollFor is PollEarly for a query, which may only cause so many polls in vain.
func (g *Group) PollFor(what Miss, now time.Time, found func() bool) bool {
	if !g.misses.worthAPoll(what, now) {
		return false
	}
	waited := g.PollEarly(Client{what.Source, what.Key}, found)
	if waited && !found() {
		g.misses.foundNothing(what, now)
	}
	return waited
}

func (g *Group) hurry() (polls []<-chan struct{}) {
	for _, f := range g.all() {
		polls = append(polls, f.Hurry())
	}
	return polls
}

// AwaitAll waits until all the channels are closed, but no longer than patience.
func AwaitAll(signals []<-chan struct{}, patience time.Duration) {
	timeout := time.After(patience)
	for _, done := range signals {
		select {
		case <-done:
		case <-timeout:
			return
		}
	}
}
