// Package authority joins the parts of the DNS server's core, and runs their background work. It has no rules of its own.
//
// An update passes intake, commit and zoneset, in that order. A page of the feed passes poller, provision and commit. A
// query reads views. docs/internals/architecture.md has the picture.
package authority

import (
	"context"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/expiry"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/intake"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/peers"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/poller"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/provision"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/quota"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/resign"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/restore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/serverlog"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
)

// firstPollWait is how long a start waits for the engine to say whether the store is behind, and lastPollWait how long a
// stop waits to tell it the store's position. DNS must not depend on OpenBao for longer.
const firstPollWait, lastPollWait = 2 * time.Second, time.Second

// Config is what an Authority rests on. The caller closes Store and Cache, after Stop.
type Config struct {
	Store store.Store
	Cache provision.Cache
	Log   serverlog.Logger
	Now   func() time.Time
}

// Authority is the core of one server. Its parts are safe for concurrent use, but Follow and Stop must not run at once.
type Authority struct {
	Intake      *intake.Intake
	Views       *views.Views
	Peers       *peers.Peers
	Provisioner *provision.Provisioner
	Restorer    *restore.Restorer

	committer *commit.Committer
	polls     *poller.Group
	sweeper   expiry.Sweeper
	resigner  resign.Resigner

	cancel  context.CancelFunc // nil unless the background work is running
	running sync.WaitGroup
}

// Open loads the zones and the saved feed. Nothing is served until Follow names the pools.
func Open(c Config) (*Authority, error) {
	committer, err := commit.Open(c.Store, c.Log, c.Now)
	if err != nil {
		return nil, err
	}
	a := &Authority{Views: &views.Views{}, committer: committer, polls: &poller.Group{}}
	keys := keyring.New(committer.Zones)
	recorder := &history.Recorder{Log: c.Log}
	reads := &quota.Reads{Committer: committer}

	a.Peers = peers.New(peers.Config{
		Zones: committer.Zones, Views: a.Views, Reads: reads, History: recorder, Store: c.Store, Log: c.Log, Now: c.Now,
	})
	a.Provisioner, err = provision.Open(provision.Config{
		Committer: committer, Keys: keys, Peers: a.Peers, Views: a.Views, Cache: c.Cache, Log: c.Log, Now: c.Now,
	})
	if err != nil {
		return nil, err
	}
	a.Intake = &intake.Intake{
		Keys: keys, Views: a.Views, Polls: a.polls, Committer: committer, History: recorder, Reads: reads, Store: c.Store, Now: c.Now,
	}
	a.Restorer = &restore.Restorer{
		Committer: committer, Provisioner: a.Provisioner, Keys: keys, Views: a.Views, Polls: a.polls, Store: c.Store, Now: c.Now,
	}
	a.sweeper = expiry.Sweeper{Committer: committer, Views: a.Views, Keys: keys, Now: c.Now}
	a.resigner = resign.Resigner{Committer: committer, Views: a.Views, Now: c.Now}

	committer.Subscribe(a.Provisioner.Committed)
	committer.Subscribe(a.Peers.Committed)
	committer.Subscribe(recorder.Committed)
	committer.Subscribe(measureCommit)
	return a, nil
}

// measureCommit leaves out other servers' commits, and the one that only gives the store its identity.
func measureCommit(event commit.Event) {
	if len(event.Batch.Changes)+len(event.Batch.Receipts) > 0 {
		metrics.CommitDuration.Observe(event.Duration.Seconds())
	}
}

// Follow serves the pools, in this order, and polls their feeds. It replaces what an earlier call set up.
func (a *Authority) Follow(pools []string, source func(pool string) poller.Source, every time.Duration) {
	a.stopBackgroundWork()
	ctx, cancel := context.WithCancel(context.Background())
	a.cancel = cancel

	a.Provisioner.Serve(pools)
	followers := map[string]*poller.Follower{}
	for _, pool := range pools {
		f := poller.NewFollower(source(pool), a.Provisioner.Sink(pool), every)
		followers[pool] = f
		a.running.Go(func() { f.Run(ctx) })
	}
	a.running.Go(func() { a.committer.FollowOthers(ctx) })

	// No secondary hears from this server before it knows whether to hold back.
	poller.AwaitAll(a.Provisioner.FirstPolls(), firstPollWait)
	// What expired while the server was down is never served, be it a record or a signature.
	a.sweeper.Sweep()
	a.resigner.RenewStale(ctx)
	a.running.Go(func() { a.resigner.Run(ctx) })
	a.running.Go(func() { a.sweeper.Run(ctx) })
	a.running.Go(func() { a.Peers.Run(ctx) })
	a.polls.Set(followers)
}

// Stop ends the background work, and the zones go on answering. It first tells the engine and the saved feed where the
// store stands, so that a copy from before the last updates is known to be behind.
func (a *Authority) Stop() {
	if a.cancel == nil {
		return
	}
	if !a.Provisioner.EngineIsCurrent() {
		a.polls.Poll(lastPollWait)
	}
	a.stopBackgroundWork()
	a.Provisioner.SaveProgress()
}

func (a *Authority) stopBackgroundWork() {
	if a.cancel == nil {
		return
	}
	a.polls.Set(nil)
	a.cancel()
	a.running.Wait()
	a.cancel = nil
}
