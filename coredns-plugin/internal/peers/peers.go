// Package peers keeps secondaries up to date. It knows which secondary may have which zone, has each told of the commits
// that concern it, and lets it transfer. The NOTIFY protocol itself is in package notify.
package peers

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/notify"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/quota"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/serverlog"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Config is what Peers rests on.
type Config struct {
	Zones   *zoneset.Set
	Views   *views.Views
	Reads   *quota.Reads
	History *history.Recorder
	Store   store.Store // only to read journals
	Log     serverlog.Logger
	Now     func() time.Time
}

// Peers is the secondaries of all pools. It is safe for concurrent use.
type Peers struct {
	Config
	running sync.WaitGroup

	mu sync.Mutex
	// byOwner has those of each tenant. Those of a whole pool are under the root's name.
	byOwner map[zoneset.TenantID][]*peer
	sources map[string]netip.Addr // by pool: the address that NOTIFY is sent from, if that is known
	ctx     context.Context       // nil unless Run is under way
}

// peer is a secondary under one key name at one address. It lasts through rotations.
type peer struct {
	*notify.Secondary
	spec  feed.Peer // guarded by Peers.mu
	owner zoneset.TenantID
	pool  *zoneset.Pool
}

// New starts with no secondaries.
func New(config Config) *Peers {
	return &Peers{Config: config, byOwner: map[zoneset.TenantID][]*peer{}, sources: map[string]netip.Addr{}}
}

// Update takes in what the feed has changed of a pool.
func (ps *Peers) Update(pool string, changed feedcache.Pool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if changed.State.Pool != nil {
		server, _ := netip.ParseAddrPort(changed.State.Pool.UpdateServer) // It may be a host name, and then any source will do.
		ps.setSource(pool, server.Addr())
	}
	for name, record := range changed.Tenants {
		var specs []feed.Peer
		if record != nil {
			specs = record.Peers
		}
		ps.replace(zoneset.TenantID{Pool: pool, Name: name}, specs)
	}
	if changed.Peers != nil {
		var specs []feed.Peer
		for _, record := range changed.Peers {
			specs = append(specs, record.Peer)
		}
		ps.replace(zoneset.TenantID{Pool: pool}, specs)
	}
}

func (ps *Peers) setSource(pool string, source netip.Addr) {
	if ps.sources[pool] == source {
		return
	}
	ps.sources[pool] = source
	for _, p := range ps.ofPool(pool) {
		p.Retarget(ps.target(pool, p.spec))
	}
}

func (ps *Peers) target(pool string, spec feed.Peer) notify.Target {
	return notify.Target{Address: spec.Address, Key: spec.Key, Source: ps.sources[pool]}
}

// replace keeps the owner's secondaries that are still the same, with what they are known to have. It stops the others.
func (ps *Peers) replace(owner zoneset.TenantID, specs []feed.Peer) {
	var peers []*peer
	for _, spec := range specs {
		p := ps.find(owner, spec.Key.Name, spec.Address)
		if p == nil {
			p = ps.newPeer(owner, spec)
		}
		p.spec = spec
		p.Retarget(ps.target(owner.Pool, spec))
		peers = append(peers, p)
	}
	for _, p := range ps.byOwner[owner] {
		if !slices.Contains(peers, p) {
			p.Stop()
		}
	}
	if len(peers) == 0 {
		delete(ps.byOwner, owner)
	} else {
		ps.byOwner[owner] = peers
	}
}

func (ps *Peers) find(owner zoneset.TenantID, keyName dnsname.Name, address netip.AddrPort) *peer {
	for _, p := range ps.byOwner[owner] {
		if p.spec.Key.Name == keyName && p.spec.Address == address {
			return p
		}
	}
	return nil
}

func (ps *Peers) newPeer(owner zoneset.TenantID, spec feed.Peer) *peer {
	p := &peer{owner: owner, pool: ps.Zones.Pool(owner.Pool)}
	serial := func(name dnsname.Name) (uint32, bool) { return ps.serial(p, name) }
	report := func(err error) {
		if err != nil {
			ps.Log.Warningf("pool %s: peer %s at %s cannot be told of changes: %v", owner.Pool, spec.Key.Name, spec.Address, err)
		} else {
			ps.Log.Infof("pool %s: peer %s answers again", owner.Pool, spec.Key.Name)
		}
	}
	p.Secondary = notify.New(ps.target(owner.Pool, spec), notify.DefaultPace, serial, report)
	if ps.ctx != nil {
		ps.start(p)
	}
	return p
}

// serial is what a secondary should have of a zone. It finds no zone of a pool that is held back, so that no NOTIFY goes out.
func (ps *Peers) serial(p *peer, name dnsname.Name) (serial uint32, found bool) {
	z := p.zone(name)
	if z == nil || ps.Views.CheckPool(p.owner.Pool) != nil {
		return 0, false
	}
	return z.Records().Head().Serial(), true
}

func (ps *Peers) ofPool(pool string) (all []*peer) {
	for owner, peers := range ps.byOwner {
		if owner.Pool == pool {
			all = append(all, peers...)
		}
	}
	return all
}

// Run keeps the secondaries of the served pools up to date, until ctx ends.
func (ps *Peers) Run(ctx context.Context) {
	ps.mu.Lock()
	ps.ctx = ctx
	for _, v := range ps.Views.All() {
		for _, p := range ps.ofPool(v.Pool.Name) {
			ps.start(p)
		}
	}
	ps.mu.Unlock()

	<-ctx.Done()
	ps.mu.Lock()
	ps.ctx = nil
	ps.mu.Unlock()
	ps.running.Wait()
}

// start begins with a check of all that the secondary should have, since it may have missed any change.
func (ps *Peers) start(p *peer) {
	p.checkAll()
	ctx := ps.ctx
	ps.running.Go(func() { p.Run(ctx) })
}

// Committed has secondaries told of new and changed zones. It is a subscriber to commits.
func (ps *Peers) Committed(event commit.Event) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, z := range event.Created {
		for _, p := range ps.ofZone(z) {
			p.Check(z.Name)
		}
	}
	for _, z := range event.Changed {
		for _, p := range ps.ofZone(z) {
			p.Changed(z.Name)
		}
	}
}

// CheckZone has each secondary of a zone asked for its serial, and told if it is behind.
func (ps *Peers) CheckZone(z *zoneset.Zone) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.ofZone(z) {
		p.Check(z.Name)
	}
}

// ofZone returns the secondaries that may have a zone.
func (ps *Peers) ofZone(z *zoneset.Zone) []*peer {
	wholePool := zoneset.TenantID{Pool: z.Tenant.ID.Pool}
	if z.Tenant.ID == wholePool || len(ps.byOwner[z.Tenant.ID]) == 0 {
		return ps.byOwner[wholePool]
	}
	return slices.Concat(ps.byOwner[wholePool], ps.byOwner[z.Tenant.ID])
}

// CheckAll has each of a pool's secondaries asked for the serial of each zone that it should have.
func (ps *Peers) CheckAll(pool string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.ofPool(pool) {
		p.checkAll()
	}
}

// Measure says how far each of a pool's secondaries is behind.
func (ps *Peers) Measure(pool string) []metrics.Peer {
	ps.mu.Lock()
	peers := ps.ofPool(pool)
	all := make([]metrics.Peer, len(peers))
	for i, p := range peers {
		all[i].Name = p.spec.Name
	}
	ps.mu.Unlock()

	// This is outside the lock, which every commit takes.
	for i, p := range peers {
		if !p.ofWholePool() {
			all[i].Tenant = p.owner.Name.String()
		}
		all[i].Behind, all[i].Lag = p.Lag()
	}
	return all
}

func (p *peer) ofWholePool() bool { return p.owner.Name == dnsname.Root }

// zone returns the zone of that name if the secondary may have it, and otherwise nil.
func (p *peer) zone(name dnsname.Name) *zoneset.Zone {
	index := p.pool.Index()
	if p.ofWholePool() && index.Catalog != nil && index.Catalog.Name == name {
		return index.Catalog
	}
	if z := index.Zone(name); z != nil && (p.ofWholePool() || z.Tenant.ID == p.owner) {
		return z
	}
	return nil
}

func (p *peer) checkAll() {
	index := p.pool.Index()
	if !p.ofWholePool() {
		if t := index.Tenant(p.owner.Name); t != nil {
			for _, z := range t.Zones() {
				p.Check(z.Name)
			}
		}
		return
	}
	if index.Catalog != nil {
		p.Check(index.Catalog.Name)
	}
	for z := range index.Zones() {
		p.Check(z.Name)
	}
}
