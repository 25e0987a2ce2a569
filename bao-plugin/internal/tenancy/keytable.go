package tenancy

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// keyTable is the tenants' keys and peers, which share one folder in storage.
//
// A record is left over if its tenant is gone, or was never stored. It then has no effect, even on a later tenant of
// the same name, because it carries another tenant ID.
type keyTable struct {
	tenants  *tenantTable
	byTenant map[string]map[string]site.Key  // By tenant name, then key name.
	peers    map[string]map[string]site.Peer // Likewise, each name with peerSuffix.

	byHolder   relation[holding] // The names of the creds that each entity has in each tenant.
	byKeyName  relation[string]  // The keys, as <tenant>.<key>, that have each TSIG name. All but one are left over.
	tombstones relation[string]  // For each tenant name, the deleted keys that still have a record.
}

// holding is an entity that holds creds of a tenant.
type holding struct{ tenant, entityID string }

func newKeyTable(tenants *tenantTable) *keyTable {
	return &keyTable{
		tenants: tenants, byTenant: map[string]map[string]site.Key{}, peers: map[string]map[string]site.Peer{},
		byHolder: relation[holding]{}, byKeyName: relation[string]{}, tombstones: relation[string]{},
	}
}

// apply takes in one record, which is nil if it is not in storage.
func (t *keyTable) apply(tenant, name string, r *record) {
	id := tenant + "." + name
	t.byKeyName.set(id, false, t.byTenant[tenant][name].KeyName)
	t.tombstones.set(name, r != nil && r.Key == nil && r.Peer == nil, tenant)
	t.indexHolder(t.byTenant[tenant][name], false)
	delete(t.byTenant[tenant], name)
	delete(t.peers[tenant], name)
	switch {
	case r != nil && r.Key != nil:
		setNested(t.byTenant, tenant, name, *r.Key)
		t.byKeyName.set(id, true, r.Key.KeyName)
		t.indexHolder(*r.Key, true)
	case r != nil && r.Peer != nil:
		setNested(t.peers, tenant, name, *r.Peer)
	}
}

func (t *keyTable) indexHolder(key site.Key, present bool) {
	if key.Holder != nil {
		t.byHolder.set(key.Name, present, holding{key.Tenant, key.Holder.EntityID})
	}
}

// dead returns the names of the keys that have expired or are left over.
func (t *keyTable) dead(tenant string, now time.Time) []string {
	var names []string
	for name, key := range t.byTenant[tenant] {
		if key.Expired(now) || t.leftOver(key) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// remove deletes keys. The first becomes a tombstone, whose sequence number puts the tenant in the feed again. That
// outranks the other keys and the tenant's earlier tombstones, so they can go without a trace.
func (t *keyTable) remove(tenant string, names []string) []write {
	if len(names) == 0 {
		return nil
	}
	writes := []write{{keyPath(tenant, names[0]), &record{}}}
	return append(writes, t.erase(tenant, names[1:])...)
}

// erase removes the records of keys, and the tenant's tombstones. A write about the tenant must come first.
func (t *keyTable) erase(tenant string, names []string) []write {
	var writes []write
	for _, name := range slices.Concat(names, slices.Sorted(maps.Keys(t.tombstones[tenant]))) {
		writes = append(writes, write{key: keyPath(tenant, name)})
	}
	return writes
}

func (t *keyTable) get(tenant, name string) (site.Key, error) {
	key, stored := t.byTenant[tenant][name]
	if !stored || t.leftOver(key) {
		return site.Key{}, refusal.NotFound("%s has no key %s: list keys/ to see those that it has", site.DescribeOwner(tenant), name)
	}
	return key, nil
}

// leftOver reports whether a key is left over from a tenant that is gone, or that was never stored.
func (t *keyTable) leftOver(key site.Key) bool {
	tenant := t.tenants.keyOwner(key.Tenant)
	return tenant == nil || tenant.ID != key.TenantID
}

// withSameName returns another key that has the TSIG name of key.
func (t *keyTable) withSameName(key site.Key) (site.Key, bool) {
	for id := range t.byKeyName[key.KeyName] {
		tenant, name, _ := strings.Cut(id, ".")
		if other := t.byTenant[tenant][name]; !t.leftOver(other) && (tenant != key.Tenant || name != key.Name) {
			return other, true
		}
	}
	return site.Key{}, false
}

func (t *keyTable) checkRoom(tenant site.Tenant, now time.Time) error {
	stored := len(t.byTenant[tenant.Name])
	if tenant.MaxKeys == 0 || stored < tenant.MaxKeys {
		return nil
	}
	if count := stored - len(t.dead(tenant.Name, now)); count >= tenant.MaxKeys {
		return refusal.Limit("tenant %s has %d keys and creds, and max_keys is %d: "+
			"delete a key, revoke a lease, or ask the operator to raise max_keys", tenant.Name, count, tenant.MaxKeys)
	}
	return nil
}

func (t *keyTable) checkWorkloadsRoom(tenant site.Tenant, workload *site.Workload, now time.Time) error {
	if workload == nil || tenant.MaxKeys == 0 {
		return nil
	}
	count := 0
	for name := range t.byHolder[holding{tenant.Name, workload.EntityID}] {
		if key := t.byTenant[tenant.Name][name]; !key.Expired(now) && !t.leftOver(key) {
			count++
		}
	}
	if count >= site.WorkloadLimit(tenant.MaxKeys) {
		return refusal.Limit("entity %s has %d creds, and one workload may have a tenth of max_keys: "+
			"revoke a lease, or ask the operator to raise max_keys", workload.EntityID, count)
	}
	return nil
}

// of returns the keys of a tenant, by name. tenant may be nil.
func (t *keyTable) of(tenant *site.Tenant) []site.Key {
	if tenant == nil {
		return nil
	}
	var keys []site.Key
	for _, name := range slices.Sorted(maps.Keys(t.byTenant[tenant.Name])) {
		if key := t.byTenant[tenant.Name][name]; key.TenantID == tenant.ID {
			keys = append(keys, key)
		}
	}
	return keys
}

func (t *keyTable) peer(tenant site.Tenant, name string) (site.Peer, error) {
	if err := site.CheckName("peer", name); err != nil {
		return site.Peer{}, err
	}
	peer, stored := t.peers[tenant.Name][name+peerSuffix]
	if !stored || peer.TenantID != tenant.ID {
		return site.Peer{}, refusal.NotFound("tenant %s has no peer %s: list peers/ to see those that it has", tenant.Name, name)
	}
	return peer, nil
}

// checkPeer also finds a clash with a key that was imported before names of its form were kept for peers.
func (t *keyTable) checkPeer(peer site.Peer) error {
	if _, taken := t.withSameName(site.Key{TSIG: peer.TSIG}); taken {
		return refusal.Invalid("the TSIG name %s belongs to a key that the operator imported: choose another name for the peer",
			peer.KeyName)
	}
	return peer.Check()
}

// peersOf returns the peers of a tenant, by name, with those that are suspended. tenant may be nil.
func (t *keyTable) peersOf(tenant *site.Tenant) []site.Peer {
	if tenant == nil {
		return nil
	}
	var peers []site.Peer
	for _, peer := range t.peers[tenant.Name] {
		if peer.TenantID == tenant.ID {
			peers = append(peers, peer)
		}
	}
	slices.SortFunc(peers, func(a, b site.Peer) int { return cmp.Compare(a.Name, b.Name) })
	return peers
}

// recordNames returns the names of all that a tenant name has in the folder of keys, tombstones aside.
func (t *keyTable) recordNames(tenant string) []string {
	return slices.Concat(slices.Sorted(maps.Keys(t.byTenant[tenant])), slices.Sorted(maps.Keys(t.peers[tenant])))
}

// leftOverPeers returns the records of peers that are left over from a tenant that is gone.
func (t *keyTable) leftOverPeers(tenant string) []string {
	var names []string
	for name, peer := range t.peers[tenant] {
		if current := t.tenants.get(tenant); current == nil || current.ID != peer.TenantID {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func keyWrite(key site.Key) write {
	return write{keyPath(key.Tenant, key.Name), &record{Key: &key}}
}

func keyPath(tenant, key string) string { return KeysPrefix + tenant + "." + key }
