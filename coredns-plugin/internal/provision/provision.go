// Package provision acts on the feed. For each page it makes a plan (plan.go), commits the plan's zones (zones.go), saves
// the page, and hands its keys and peers on (apply.go). It owns the saved feed, and decides whether a pool is held back.
package provision

import (
	"slices"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/peers"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/poller"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/serverlog"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/signer"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Cache keeps the feed across restarts. It need not be safe for concurrent use.
type Cache interface {
	Load() (map[string]*feedcache.Pool, error)
	Save(pool string, changed feedcache.Pool) error
}

// Config is what a Provisioner rests on.
type Config struct {
	Committer *commit.Committer
	Keys      *keyring.Ring
	Peers     *peers.Peers
	Views     *views.Views
	Cache     Cache
	Log       serverlog.Logger
	Now       func() time.Time
}

// Provisioner is safe for concurrent use.
type Provisioner struct {
	config Config
	saving sync.Mutex // held across a call to the Cache, and with no other lock

	mu    sync.Mutex
	pools map[string]*pool
}

// pool is what the feed has said of one pool.
type pool struct {
	Config
	name   string
	zones  *zoneset.Pool
	saving *sync.Mutex
	// firstPoll is closed once a poll has compared the store with the engine's mark, or has failed.
	firstPoll    chan struct{}
	endFirstPoll func()

	// Only the pool's follower uses these.
	unsaved   feedcache.Pool
	saved     feedcache.State
	contested map[dnsname.Name]bool // the tenants whose record has contested zones
	uses      secretUses            // of known.Keys, which is the follower's alone too

	// Subscribers to commits take mu, so it is never held across a commit. Only the follower writes the first three fields,
	// and so it may read them without the lock.
	mu       sync.Mutex
	known    feedcache.Pool
	follows  string                // the position of the engine's mark, once the store is known to cover it
	polledAt time.Time             // the end of the last good poll
	gap      lineage.Gap           // as in the pool's view
	suspects map[dnsname.Name]bool // the tenants that may have orphans or contested zones
	progress *signer.Progress      // nil if the zones have changed since it was made

	expected *btree.Map[dnsname.Name, int] // as in the pool's view, and under mu too
}

// Open loads the saved feed, and hands on its keys and peers. Nothing is served until Serve names the pools.
func Open(config Config) (*Provisioner, error) {
	saved, err := config.Cache.Load()
	if err != nil {
		return nil, err
	}
	pr := &Provisioner{config: config, pools: map[string]*pool{}}
	// Each key is checked against the revoked secrets of every pool, so all of those go in first.
	for name, s := range saved {
		config.Keys.Update(name, feedcache.Pool{Revoked: s.Revoked})
	}
	storeIsEmpty := !slices.ContainsFunc(config.Committer.Zones.Pools(), func(p *zoneset.Pool) bool {
		return p.Index().Len() > 0 || p.Index().Catalog != nil
	})
	for name, s := range saved {
		pr.pool(name).load(*s, storeIsEmpty)
	}
	return pr, nil
}

func (pr *Provisioner) pool(name string) *pool {
	pr.mu.Lock()
	defer pr.mu.Unlock()
	if p := pr.pools[name]; p != nil {
		return p
	}
	p := &pool{
		Config:    pr.config,
		name:      name,
		zones:     pr.config.Committer.Zones.Pool(name),
		saving:    &pr.saving,
		firstPoll: make(chan struct{}),
		contested: map[dnsname.Name]bool{},
		known:     feedcache.Pool{Tenants: map[dnsname.Name]*feedcache.Tenant{}, Keys: feedcache.Keys{}},
		uses:      secretUses{},
		polledAt:  pr.config.Now(),
		suspects:  map[dnsname.Name]bool{},
	}
	p.endFirstPoll = sync.OnceFunc(func() { close(p.firstPoll) })
	for t := range p.zones.Index().Tenants() {
		p.suspects[t.ID.Name] = true
	}
	pr.pools[name] = p
	return p
}

// load takes in the saved feed, and asks for a full listing if that or the store has missed something.
func (p *pool) load(saved feedcache.Pool, storeIsEmpty bool) {
	p.saved = saved.State
	if !saved.State.Heard.IsZero() {
		p.polledAt = saved.State.Heard
	}
	saved.Revoked = nil
	p.handOn(saved)
	p.loadSigningKeys(saved)

	state := &p.known.State
	lacksZones := p.lacksZones()
	// A feed that format 1 saved has no mark, and still shows that there was a store before this empty one.
	if state.Mark.Store == "" && storeIsEmpty && lacksZones && !p.Committer.Shared() {
		state.Mark = feed.Mark{Store: "unknown", At: state.Heard}
	}
	storeIsOlder := p.Committer.Lineage.Compare(p.name, state.Mark) != lineage.None // Then it has missed deletions, too.
	state.Relist = state.Relist || state.Incomplete || lacksZones || storeIsOlder
}

// Serve makes these pools answer, in this order. No follower may be running.
func (pr *Provisioner) Serve(names []string) {
	var served []*views.View
	for _, name := range names {
		p := pr.pool(name)
		p.mu.Lock()
		served = append(served, p.view())
		p.mu.Unlock()
	}
	pr.config.Views.Serve(served)
	pr.config.Keys.Serve(names)
	for _, p := range pr.served() {
		p.rejudge()
	}
}

func (pr *Provisioner) served() (pools []*pool) {
	for _, v := range pr.config.Views.All() {
		pools = append(pools, pr.pool(v.Pool.Name))
	}
	return pools
}

// Sink returns where a pool's follower puts its pages. A pool must have only one follower at a time.
func (pr *Provisioner) Sink(pool string) poller.Sink { return &sink{pool: pr.pool(pool)} }

// FirstPolls returns a channel for each served pool, which closes when the engine has said whether the store is behind, or
// has failed to.
func (pr *Provisioner) FirstPolls() (polls []<-chan struct{}) {
	for _, p := range pr.served() {
		polls = append(polls, p.firstPoll)
	}
	return polls
}

// Committed follows changes to zones that came by no page of this server's. It is a subscriber to commits.
func (pr *Provisioner) Committed(event commit.Event) {
	for _, t := range event.Tenants {
		p := pr.pool(t.ID.Pool)
		p.mu.Lock()
		p.suspects[t.ID.Name] = true
		p.progress = nil
		p.mu.Unlock()
	}
	for _, z := range event.Stepped {
		p := pr.pool(z.Tenant.ID.Pool)
		p.mu.Lock()
		p.progress = nil
		p.mu.Unlock()
	}
	for _, v := range pr.config.Views.All() {
		// This may be the commit that a held-back pool waits for, or a checkpoint of another store.
		if v.Gap != lineage.None || len(event.Tenants) > 0 {
			pr.pool(v.Pool.Name).rejudge()
		}
	}
}

// EngineIsCurrent reports whether the engine has heard the store's present position for each pool that answers.
func (pr *Provisioner) EngineIsCurrent() bool {
	position := pr.config.Committer.Lineage.Mark().Position
	return !slices.ContainsFunc(pr.served(), func(p *pool) bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.gap == lineage.None && p.follows != position
	})
}

// SaveProgress saves the store's present position with the feed. No follower may be running.
func (pr *Provisioner) SaveProgress() {
	for _, p := range pr.served() {
		p.saveProgress()
	}
}

// Progress says whether the store has every zone of a whole listing of a pool's feed. It also returns the engine's time of
// the newest page or mark that this server knows of.
func (pr *Provisioner) Progress(pool string) (complete bool, asOf time.Time) {
	p := pr.pool(pool)
	p.mu.Lock()
	defer p.mu.Unlock()
	state := p.known.State
	asOf = state.Heard
	if state.Mark.At.After(asOf) {
		asOf = state.Mark.At
	}
	return !state.Listing && !p.lacksZones(), asOf
}

// Measure describes the served pools.
func (pr *Provisioner) Measure() (all []metrics.Pool) {
	for _, p := range pr.served() {
		all = append(all, p.measure())
	}
	return all
}
