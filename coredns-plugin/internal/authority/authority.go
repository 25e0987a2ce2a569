// Package authority joins the feed and the store: it knows which zones are served, whose they are, and what each key
// may do, and it takes every change to disk before anyone sees it.
//
// Readers load an immutable view and take no lock. Updates take Authority.write; the feed takes Authority.mu, then that.
package authority

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"
	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/revoked"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Logger is the part of CoreDNS's logger that this package uses.
type Logger interface {
	Infof(format string, args ...any)
	InfoLines(lines []string)
	Warningf(format string, args ...any)
	Errorf(format string, args ...any)
}

// Cache keeps the feed across restarts.
type Cache interface {
	Load() (map[string]*feedcache.Pool, error)
	Save(pool string, changed feedcache.Pool) error
}

// Config is what an Authority rests on. The caller closes Store and Cache, after Close.
type Config struct {
	Store store.Store
	Cache Cache
	Log   Logger
	Now   func() time.Time
}

// Authority is safe for concurrent use.
type Authority struct {
	Config
	shared  store.Shared // Store again, if other servers write it too
	view    atomic.Pointer[view]
	polling atomic.Pointer[polling]
	waiting atomic.Int32 // requests that wait for an early poll
	misses  *misses
	lineage *lineage.Lineage

	storeFailing atomic.Bool
	transfers    atomic.Int32
	unprovenLog  throttle

	queue queue
	// write is held from reading a zone to publishing its next version.
	write    sync.Mutex
	lostRace bool               // the last commit got store.ErrBehind
	byID     map[store.ID]*held // changed under both locks

	mu     sync.Mutex
	pools  map[string]*pool // all that were ever served, so that leaving one out of the Corefile loses nothing
	served []string
	// domains counts the zones by the domain of their tenant.
	domains map[dnsname.Name]int

	saving sync.Mutex // held across a call to Cache, and with no other lock
}

// pool is guarded by Authority.mu, but for its first two fields.
type pool struct {
	name  string
	shown atomic.Pointer[poolView]

	state   feedcache.State
	follows string // the position of the engine's mark, once the store is known to cover it
	checked bool   // whether a poll has compared the two, or has failed
	revoked revoked.Secrets
	tenants map[dnsname.Name]*tenant
	zones   *btree.Map[dnsname.Name, *held]
	keys    *btree.Map[dnsname.Name, []*Key] // namesakes are rare: an orphan's key, and a newer tenant's
	catalog *held                            // nil until the feed names one

	peerRecords map[dnsname.Name]feedcache.Peer
	peers       []*peer
	peerKeys    []*Key
	unwatched   []*peer // the newest, of the pool and of its tenants

	orphans     int
	troubled    map[*tenant]bool        // those with orphans, revived keys or contested zones
	polledAt    time.Time               // the end of the last good poll
	lastSerials map[dnsname.Name]uint32 // of deleted zones
	retired     []store.Info            // deleted zones whose records are still kept

	// Only the pool's follower uses these, and with no lock.
	unsaved feedcache.Pool
	saved   feedcache.State
}

// tenant is one tenant in one pool.
type tenant struct {
	id      dnsname.Name // its own zone
	account atomic.Pointer[account]
	peers   atomic.Pointer[[]*peer]

	// Guarded by Authority.mu.
	record  *feedcache.Tenant // nil if the feed never spoke of it
	keys    []*Key
	orphans int

	line line

	// Changed under both of the Authority's locks, and so read under either.
	zones   map[dnsname.Name]*held
	autoPTR bool
}

// held is a zone that is served.
type held struct {
	id    store.ID
	name  dnsname.Name
	pool  *pool
	owner *tenant
	data  atomic.Pointer[zone.Zone]

	info     store.Info     // guarded by Authority.mu
	retired  bool           // guarded by Authority.write
	children []dnsname.Name // as in info, and guarded by Authority.write
}

// Open loads the zones and the saved feed. Nothing is served until Follow names the pools.
func Open(config Config) (*Authority, error) {
	a := &Authority{Config: config, pools: map[string]*pool{}, byID: map[store.ID]*held{}, domains: map[dnsname.Name]int{}}
	a.misses = newMisses()
	a.shared, _ = a.Store.(store.Shared)
	a.view.Store(&view{})
	a.unprovenLog.limiter = rate.NewLimiter(unprovenLogRate, unprovenLogBurst)
	meta, err := a.Store.Meta()
	if err != nil {
		return nil, err
	}
	a.lineage = lineage.New(meta)
	saved, err := a.Cache.Load()
	if err != nil {
		return nil, err
	}
	for name, s := range saved {
		p := a.pool(name)
		if p.state = s.State; !s.State.Heard.IsZero() {
			p.polledAt = s.State.Heard
		}
		p.saved, p.peerRecords = s.State, s.Peers
		p.state.Relist = s.State.Relist || s.State.Incomplete
		p.revoked.Apply(s.Revoked)
		for id, record := range s.Tenants {
			p.tenant(id).record = record
		}
	}
	err = a.Store.Load(func(info store.Info, z *zone.Zone) {
		if p := a.pool(info.Pool); info.DeletedAt.IsZero() {
			a.hold(info, z)
		} else {
			p.remember(info, z.Head().Serial())
		}
	})
	if err != nil {
		return nil, err
	}
	for _, p := range a.pools {
		a.enlistPoolPeers(p)
		for _, t := range p.tenants {
			a.regrant(p, t)
			if t.lacksZones(p) { // the records were lost, and the saved feed was not
				p.state.Relist = true
			}
		}
		// A feed that format 1 saved has no mark, and still shows that there was a store before this empty one.
		if p.state.Mark.Store == "" && a.shared == nil && len(a.byID) == 0 && len(p.missingZones(false)) > 0 {
			p.state.Mark = feed.Mark{Store: "unknown", At: p.state.Heard}
		}
		if a.lineage.Compare(p.name, p.state.Mark) != lineage.None { // an older store has missed deletions, too
			p.state.Relist = true
		}
	}
	return a, nil
}

func (a *Authority) pool(name string) *pool {
	if a.pools[name] == nil {
		a.pools[name] = &pool{
			name:        name,
			polledAt:    a.Now(),
			tenants:     map[dnsname.Name]*tenant{},
			zones:       btree.NewMap[dnsname.Name, *held](0),
			keys:        btree.NewMap[dnsname.Name, []*Key](0),
			revoked:     revoked.Secrets{},
			troubled:    map[*tenant]bool{},
			lastSerials: map[dnsname.Name]uint32{},
		}
	}
	return a.pools[name]
}

func (p *pool) tenant(id dnsname.Name) *tenant {
	if p.tenants[id] == nil {
		p.tenants[id] = &tenant{id: id, zones: map[dnsname.Name]*held{}}
		p.tenants[id].account.Store(newAccount())
	}
	return p.tenants[id]
}

func (t *tenant) lacksZones(p *pool) bool {
	if t.record == nil || !t.record.Listed {
		return false
	}
	for _, z := range t.record.Zones {
		if _, ok := p.zones.Get(z.Name); !ok {
			return true
		}
	}
	return false
}

func (a *Authority) hold(info store.Info, z *zone.Zone) *held {
	p := a.pool(info.Pool)
	h := &held{id: info.ID, name: info.Name, pool: p, info: info, children: info.Children}
	h.data.Store(z)
	a.byID[h.id] = h
	if info.Catalog {
		h.owner, p.catalog = &tenant{}, h
		return h
	}
	h.owner = p.tenant(info.Tenant)
	h.owner.zones[info.Name] = h
	h.owner.autoPTR = h.owner.autoPTR || info.AutoPTR
	p.zones.Set(info.Name, h)
	a.domains[info.Tenant.Parent()]++
	return h
}

// release undoes hold, for a zone that is deleted.
func (a *Authority) release(h *held) {
	delete(a.byID, h.id)
	if h.retired = true; h.info.Catalog {
		h.pool.catalog = nil
		return
	}
	h.pool.zones.Delete(h.name)
	delete(h.owner.zones, h.name)
	domain := h.info.Tenant.Parent()
	a.domains[domain]--
	if a.domains[domain] == 0 {
		delete(a.domains, domain)
	}
	if h.name == h.owner.id {
		h.owner.account.Store(newAccount())
		h.owner.autoPTR = false
	}
}

// remember notes a deleted zone.
func (p *pool) remember(info store.Info, serial uint32) {
	if last, ok := p.lastSerials[info.Name]; !ok || zone.SerialAfter(serial, last) {
		p.lastSerials[info.Name] = serial
	}
	if !info.Purged {
		p.retired = append(p.retired, info)
	}
}
