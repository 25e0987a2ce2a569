// Package keyring knows who signed a request, and which zones that key may reach. It owns the keys, and the secrets that
// have been revoked. Verifying a signature takes no lock.
package keyring

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/namemap"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/revoked"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Ring is the keys of all pools. It is safe for concurrent use.
type Ring struct {
	zones  *zoneset.Set
	served atomic.Pointer[[]*pool]

	mu    sync.Mutex
	pools map[string]*pool
}

// pool is guarded by Ring.mu, but for its first two fields.
type pool struct {
	zones   *zoneset.Pool
	current atomic.Pointer[snapshot]

	peerKeys map[dnsname.Name][]*Key // by owner, which is the root for the peers of the whole pool
	revoked  revoked.Secrets
	revived  map[*Key]bool
}

// snapshot does not change once requests can see it.
type snapshot struct {
	// Two keys seldom share a name: an orphan's, and a newer tenant's of another domain.
	byName *namemap.Map[[]*Key]
	grants *namemap.Map[*grant] // by the tenant's own zone
	// settings has the key for vouchers, and what bounds the keys of the site zones. It is never nil.
	settings *feed.Pool
}

// withGrant returns a key with what its tenant has been given, or nil if the feed has not named the tenant.
func (s *snapshot) withGrant(stored *Key) *Key {
	if stored.grant != nil {
		return stored
	}
	g, named := s.grants.Get(stored.owner)
	if !named {
		return nil
	}
	k := *stored
	k.grant, k.voucherKey = g, s.settings.VoucherKey
	return &k
}

// tenantsKey returns a tenant's key of a name, if it has one.
func (s *snapshot) tenantsKey(tenant, name dnsname.Name) []*Key {
	namesakes, _ := s.byName.Get(name)
	return slices.DeleteFunc(slices.Clone(namesakes), func(k *Key) bool { return k.owner != tenant || k.IsPeer() })
}

// New returns a ring that has no keys.
func New(zones *zoneset.Set) *Ring {
	r := &Ring{zones: zones, pools: map[string]*pool{}}
	r.Serve(nil)
	return r
}

// Serve names the pools whose keys work, in the order in which they are tried.
func (r *Ring) Serve(names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var served []*pool
	for _, name := range names {
		served = append(served, r.pool(name))
	}
	r.served.Store(&served)
}

func (r *Ring) pool(name string) *pool {
	if r.pools[name] == nil {
		p := &pool{zones: r.zones.Pool(name), peerKeys: map[dnsname.Name][]*Key{}, revived: map[*Key]bool{}}
		p.current.Store(&snapshot{byName: &namemap.Map[[]*Key]{}, grants: &namemap.Map[*grant]{}, settings: &feed.Pool{}})
		r.pools[name] = p
	}
	return r.pools[name]
}

// Update takes in what the feed has changed of a pool. Requests see all of it or none.
func (r *Ring) Update(poolName string, changed feedcache.Pool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.pool(poolName)
	p.revoked.Apply(changed.Revoked)

	before := p.current.Load()
	next := &snapshot{before.byName.Copy(), before.grants.Copy(), cmp.Or(changed.State.Pool, before.settings)}
	for name, record := range changed.Tenants {
		r.updateTenant(p, next, name, record)
	}
	for tenant, keys := range changed.Keys {
		for name, record := range keys {
			var after []*Key
			if record != nil {
				after = []*Key{r.newKey(&record.Spec, tenant, netip.AddrPort{})}
			}
			p.replace(next.byName, next.tenantsKey(tenant, name), after)
		}
	}
	if changed.Peers != nil {
		p.replacePeers(next, dnsname.Root, r.newPoolPeerKeys(p, changed.Peers))
	}
	p.current.Store(next)
}

// updateTenant replaces a tenant's grant and its peers. record is nil for a tenant that is gone.
func (r *Ring) updateTenant(p *pool, next *snapshot, name dnsname.Name, record *feedcache.Tenant) {
	before, _ := next.grants.Delete(name)
	var peerKeys []*Key
	if record != nil {
		next.grants.Set(name, newGrant(p.zones, &record.Tenant, before))
		for _, peer := range record.Peers {
			peerKeys = append(peerKeys, r.newKey(&peer.Key, name, peer.Address))
		}
	}
	p.replacePeers(next, name, peerKeys)
}

func (p *pool) replacePeers(next *snapshot, owner dnsname.Name, keys []*Key) {
	p.replace(next.byName, p.peerKeys[owner], keys)
	delete(p.peerKeys, owner)
	if len(keys) > 0 {
		p.peerKeys[owner] = keys
	}
}

func (r *Ring) newPoolPeerKeys(p *pool, peers map[dnsname.Name]feedcache.Peer) (keys []*Key) {
	before := p.peerKeys[dnsname.Root]
	for name, peer := range peers {
		k := r.newKey(&peer.Key, dnsname.Root, peer.Address)
		// A peer keeps its account through a rotation.
		k.grant = &grant{pool: p.zones, account: &Account{}}
		if i := slices.IndexFunc(before, func(old *Key) bool { return old.Name() == name && old.Peer == peer.Address }); i >= 0 {
			k.grant = before[i].grant
		}
		keys = append(keys, k)
	}
	return keys
}

func (r *Ring) newKey(spec *feed.Key, owner dnsname.Name, peer netip.AddrPort) *Key {
	k := &Key{Peer: peer, spec: spec, owner: owner}
	for _, p := range r.pools { // All of them, since a revived key can be moved to another pool.
		if ending, revived := p.revoked.Revived(owner, spec.Secret, spec.ImportedAt); revived {
			k.revived = &ending
		}
		if ending, revived := p.revoked.Revived(owner, spec.PreviousSecret, time.Time{}); revived {
			k.previousRevived = &ending
		}
	}
	return k
}

// replace makes new slices, since readers may still have the old ones.
func (p *pool) replace(byName *namemap.Map[[]*Key], before, after []*Key) {
	for _, k := range before {
		delete(p.revived, k)
		namesakes, _ := byName.Get(k.Name())
		rest := slices.DeleteFunc(slices.Clone(namesakes), func(other *Key) bool { return other == k })
		if len(rest) > 0 {
			byName.Set(k.Name(), rest)
		} else {
			byName.Delete(k.Name())
		}
	}
	for _, k := range after {
		if k.revived != nil {
			p.revived[k] = true
		}
		namesakes, _ := byName.Get(k.Name())
		byName.Set(k.Name(), append([]*Key{k}, namesakes...))
	}
}

// Account returns that of a tenant, or nil if the feed has not named the tenant.
func (r *Ring) Account(id zoneset.TenantID) *Account {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g, named := r.pool(id.Pool).current.Load().grants.Get(id.Name); named {
		return g.account
	}
	return nil
}

// Settings returns a pool as the feed last gave it. The caller must not change it.
func (r *Ring) Settings(poolName string) *feed.Pool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pool(poolName).current.Load().settings
}

// Revoked returns the secrets that have ended in a pool. It is not a copy, so only the goroutine that calls Update for that
// pool may read it.
func (r *Ring) Revoked(poolName string) revoked.Secrets {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pool(poolName).revoked
}

// Revived names the keys of a pool that a restored engine lists with a revoked secret.
func (r *Ring) Revived(poolName string) (names []dnsname.Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for k := range r.pool(poolName).revived {
		names = append(names, k.Name())
	}
	return names
}
