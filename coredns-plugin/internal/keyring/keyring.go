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

	"github.com/tidwall/btree"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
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
	zones *zoneset.Pool
	// byName is replaced whole. Two keys seldom share a name: an orphan's, and a newer tenant's of another domain.
	byName atomic.Pointer[btree.Map[dnsname.Name, []*Key]]

	tenants  map[dnsname.Name]*tenant
	peerKeys []*Key // of the peers of the whole pool
	revoked  revoked.Secrets
	revived  map[*Key]bool
}

type tenant struct {
	grant *grant
	keys  []*Key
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
		p := &pool{zones: r.zones.Pool(name), tenants: map[dnsname.Name]*tenant{}, revoked: revoked.Secrets{}, revived: map[*Key]bool{}}
		p.byName.Store(btree.NewMap[dnsname.Name, []*Key](0))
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

	byName := p.byName.Load().Copy()
	for name, record := range changed.Tenants {
		before := cmp.Or(p.tenants[name], &tenant{})
		after := &tenant{}
		delete(p.tenants, name)
		if record != nil {
			after = r.newTenant(p, &record.Tenant, before.grant)
			p.tenants[name] = after
		}
		p.replace(byName, before.keys, after.keys)
	}
	if changed.Peers != nil {
		keys := r.newPeerKeys(p, changed.Peers)
		p.replace(byName, p.peerKeys, keys)
		p.peerKeys = keys
	}
	p.byName.Store(byName)
}

func (r *Ring) newTenant(p *pool, record *feed.Tenant, before *grant) *tenant {
	t := &tenant{grant: newGrant(p.zones, record, before)}
	for _, spec := range record.Keys {
		t.keys = append(t.keys, r.newKey(spec, t.grant, netip.AddrPort{}))
	}
	for _, peer := range record.Peers {
		t.keys = append(t.keys, r.newKey(peer.Key, t.grant, peer.Address))
	}
	return t
}

func (r *Ring) newPeerKeys(p *pool, peers map[dnsname.Name]feedcache.Peer) (keys []*Key) {
	for name, peer := range peers {
		// A peer keeps its account through a rotation.
		g := &grant{pool: p.zones, account: newAccount()}
		if i := slices.IndexFunc(p.peerKeys, func(k *Key) bool { return k.Name() == name && k.Peer == peer.Address }); i >= 0 {
			g = p.peerKeys[i].grant
		}
		keys = append(keys, r.newKey(peer.Key, g, peer.Address))
	}
	return keys
}

func (r *Ring) newKey(spec feed.Key, g *grant, peer netip.AddrPort) *Key {
	k := &Key{Peer: peer, spec: spec, grant: g}
	owner := k.Tenant().Name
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
func (p *pool) replace(byName *btree.Map[dnsname.Name, []*Key], before, after []*Key) {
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
	if t := r.pool(id.Pool).tenants[id.Name]; t != nil {
		return t.grant.account
	}
	return nil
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
