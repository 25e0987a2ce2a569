package authority

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/notify"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// peer is a secondary under one key name at one address. It lasts through rotations.
type peer struct {
	*notify.Secondary
	name    string
	keyName dnsname.Name
	address netip.AddrPort
	pool    *pool
	tenant  *tenant // nil for a peer of the whole pool
	account *account
}

// checkPeer refuses a peer's key from any address but the peer's.
func (k *Key) checkPeer(source netip.Addr) *refusal.Refusal {
	if k.peer == nil || k.peer.address.Addr() == source {
		return nil
	}
	return refusal.Source.Because("key %s is for the peer at %s, and this came from %s: "+
		"set the secondary's transfer source, or the peer's address", k.spec.Name, k.peer.address.Addr(), source)
}

// reach returns a zone that the peer may have, or nil.
func (r *peer) reach(name dnsname.Name) *held {
	v := r.pool.shown.Load()
	if v == nil {
		return nil
	}
	if r.tenant == nil && v.catalog != nil && v.catalog.name == name {
		return v.catalog
	}
	if h, ok := v.zones.Get(name); ok && (r.tenant == nil || h.owner == r.tenant) {
		return h
	}
	return nil
}

// serial reports no zone of a pool that is held back, so that no NOTIFY goes out for one.
func (r *peer) serial(name dnsname.Name) (uint32, bool) {
	if h := r.reach(name); h != nil && r.pool.gap() == lineage.None {
		return h.data.Load().Head().Serial(), true
	}
	return 0, false
}

// enlist turns the feed's peers of a pool, or of a tenant if t is not nil, into keys. It keeps those of old that are
// still the same peer, and stops the others. It needs a.mu.
func (a *Authority) enlist(p *pool, t *tenant, g *grant, old []*peer, specs []feed.Peer) (peers []*peer, keys []*Key) {
	var source netip.Addr
	if p.state.Pool != nil {
		server, _ := netip.ParseAddrPort(p.state.Pool.UpdateServer) // it may be a host name
		source = server.Addr()
	}
	for _, spec := range specs {
		target := notify.Target{Address: spec.Address, Key: spec.Key, Source: source}
		i := slices.IndexFunc(old, func(r *peer) bool { return r.keyName == spec.Key.Name && r.address == spec.Address })
		var r *peer
		if i >= 0 {
			r = old[i]
			r.Retarget(target)
		} else {
			r = &peer{name: spec.Name, keyName: spec.Key.Name, address: spec.Address, pool: p, tenant: t, account: newAccount()}
			r.Secondary = notify.New(target, notify.DefaultPace, r.serial, func(err error) { a.reportPeer(r, err) })
			p.unwatched = append(p.unwatched, r)
		}
		k := a.newKey(spec.Key, cmp.Or(g, &grant{pool: p.name, account: r.account}))
		k.peer = r
		peers, keys = append(peers, r), append(keys, k)
	}
	for _, r := range old {
		if !slices.Contains(peers, r) {
			r.Stop()
		}
	}
	return peers, keys
}

func (a *Authority) reportPeer(r *peer, err error) {
	if err == nil {
		a.Log.Infof("pool %s: peer %s answers again", r.pool.name, r.keyName)
		return
	}
	a.Log.Warningf("pool %s: peer %s at %s cannot be told of changes: %v", r.pool.name, r.keyName, r.address, err)
}

// enlistPoolPeers needs a.mu.
func (a *Authority) enlistPoolPeers(p *pool) {
	var specs []feed.Peer
	for _, name := range slices.Sorted(maps.Keys(p.peerRecords)) {
		specs = append(specs, p.peerRecords[name].Peer)
	}
	var keys []*Key
	p.peers, keys = a.enlist(p, nil, nil, p.peers, specs)
	p.replaceKeys(p.peerKeys, keys)
	p.peerKeys = keys
}

// orphanPeers needs a.mu.
func (p *pool) orphanPeers() (names []string) {
	for name, record := range p.peerRecords {
		if !record.Listed {
			names = append(names, name.String())
		}
	}
	slices.Sort(names)
	return names
}

// allPeers needs a.mu.
func (p *pool) allPeers() []*peer {
	all := slices.Clone(p.peers)
	for _, t := range p.tenants {
		all = append(all, t.audience()...)
	}
	return all
}

func (t *tenant) audience() []*peer {
	if peers := t.peers.Load(); peers != nil {
		return *peers
	}
	return nil
}

// watch starts to keep peers up to date, beginning with a check of all that they should have. It needs a.mu.
func (work *polling) watch(peers []*peer) {
	for _, r := range peers {
		r.checkAll()
		work.running.Go(func() { r.Run(work.ctx) })
	}
}

// checkAll has the peer asked for the serial of each zone that it should have. It needs a.mu.
func (r *peer) checkAll() {
	if r.tenant != nil {
		for name := range r.tenant.zones {
			r.Check(name)
		}
		return
	}
	v := r.pool.shown.Load()
	if v.catalog != nil {
		r.Check(v.catalog.name)
	}
	v.zones.Scan(func(name dnsname.Name, _ *held) bool {
		r.Check(name)
		return true
	})
}

// tell passes news of a zone to each peer that may have it.
func (h *held) tell(news func(*notify.Secondary, dnsname.Name)) {
	if v := h.pool.shown.Load(); v != nil {
		for _, r := range v.peers {
			news(r.Secondary, h.name)
		}
	}
	for _, r := range h.owner.audience() {
		news(r.Secondary, h.name)
	}
}

func (r *peer) measure() metrics.Peer {
	m := metrics.Peer{Name: r.name}
	if r.tenant != nil {
		m.Tenant = r.tenant.id.String()
	}
	m.Behind, m.Lag = r.Lag()
	return m
}
