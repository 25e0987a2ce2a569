package tenancy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// KeyEdit changes a key. now is the engine's clock.
type KeyEdit func(key *site.Key, now time.Time) error

// Keys returns the tenant's keys, by name, with those under a lease.
func (s *Scope) Keys(ctx context.Context) ([]site.Key, error) {
	return view(ctx, s.registry, func(state *state) ([]site.Key, error) { return state.keysOf(&s.Tenant), nil })
}

// KeyNames returns the names of the tenant's keys that are not under a lease, in order.
func (s *Scope) KeyNames(ctx context.Context) ([]string, error) {
	keys, err := s.Keys(ctx)
	var names []string
	for _, key := range slices.DeleteFunc(keys, site.Key.Leased) {
		names = append(names, key.Name)
	}
	return names, err
}

// Key returns one of the tenant's keys.
func (s *Scope) Key(ctx context.Context, name string) (site.Key, error) {
	return view(ctx, s.registry, func(state *state) (site.Key, error) { return state.key(s.Tenant.Name, name) })
}

// WriteKey lets edit change a key, or a new one, and stores it if it meets the rules.
func (s *Scope) WriteKey(ctx context.Context, name string, edit KeyEdit) (site.Key, error) {
	return s.writeKey(ctx, name, true, edit)
}

// ChangeKey is WriteKey for a key that must exist.
func (s *Scope) ChangeKey(ctx context.Context, name string, edit KeyEdit) (site.Key, error) {
	return s.writeKey(ctx, name, false, edit)
}

func (s *Scope) writeKey(ctx context.Context, name string, create bool, edit KeyEdit) (site.Key, error) {
	var key site.Key
	tenant := s.Tenant
	err := s.registry.change(ctx, func(state *state, _ time.Time) ([]write, error) {
		// Not the time of the change, which stays ahead once the clock has been wrong, and would lengthen a lease.
		now := s.registry.now().UTC()
		old, missing := state.key(tenant.Name, name)
		if key = old; missing != nil {
			if !create {
				return nil, missing
			}
			if err := state.checkRoomForKey(tenant, now); err != nil {
				return nil, err
			}
			if err := state.checkWorkloadsRoom(tenant, s.Workload, now); err != nil {
				return nil, err
			}
			key = site.NewKey(tenant, name)
		}
		if err := edit(&key, now); err != nil {
			return nil, err
		}
		if err := key.Complete(tenant); err != nil {
			return nil, err
		}
		if key.Pool != old.Pool && !slices.Contains(tenant.Pools, key.Pool) {
			return nil, refusal.Invalid("pool: tenant %s is not in pool %s: choose one of %v", tenant.Name, refusal.Quote(key.Pool), tenant.Pools)
		}
		if key.KeyName != old.KeyName && site.IsPeerKeyName(key.KeyName, s.Config.Domain) {
			return nil, refusal.Invalid("key_name: names like %s are kept for peers: choose another", key.KeyName)
		}
		if holder, taken := state.namesake(key); taken {
			return nil, s.nameTaken(holder)
		}
		if same(&old, &key) {
			return nil, nil
		}
		return []write{keyWrite(key)}, nil
	})
	return key, err
}

// nameTaken tells a tenant's own caller nothing of another tenant.
func (s *Scope) nameTaken(holder site.Key) error {
	whose := fmt.Sprintf("key %s of tenant %s", holder.Name, holder.Tenant)
	if s.Caller != nil && holder.Tenant != s.Tenant.Name {
		whose = "a key that the operator imported"
	}
	return refusal.Invalid("the TSIG name %s belongs to %s: choose another name, or have that key deleted or given another key_name", holder.KeyName, whose)
}

// DeleteKey deletes a key of a tenant, if there is one. It is for a caller that holds the tenant, and for the end of a
// lease, whose key's name is never used again.
func (r *Registry) DeleteKey(ctx context.Context, tenant, name string) error {
	return r.change(ctx, func(s *state, _ time.Time) ([]write, error) {
		if _, stored := s.keys[tenant][name]; !stored {
			return nil, nil
		}
		return s.bury(tenant, []string{name}), nil
	})
}

// Tidy deletes the keys that have expired or are inert, and the roles and peers of tenants that are gone. A lease that the
// host failed to register is never revoked.
func (r *Registry) Tidy(ctx context.Context) error {
	tenants, err := view(ctx, r, func(s *state) ([]string, error) {
		all := slices.AppendSeq(slices.Collect(maps.Keys(s.keys)), maps.Keys(s.roles))
		all = slices.AppendSeq(all, maps.Keys(s.peers))
		return slices.DeleteFunc(all, func(tenant string) bool { return len(s.sweep(tenant, r.now())) == 0 }), nil
	})
	if err != nil {
		return err
	}
	for _, tenant := range tenants {
		err := r.change(ctx, func(s *state, _ time.Time) ([]write, error) { return s.sweep(tenant, r.now()), nil })
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *state) sweep(tenant string, now time.Time) []write {
	dead := append(s.deadKeys(tenant, now), s.inertPeers(tenant)...)
	return append(s.bury(tenant, dead), eraseRoles(tenant, s.roleNames(tenant, false))...)
}

func (s *state) deadKeys(tenant string, now time.Time) []string {
	var names []string
	for name, key := range s.keys[tenant] {
		if key.Expired(now) || s.inert(key) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// bury deletes keys. The first becomes a tombstone, whose sequence number puts the tenant in the feed again. That
// outranks the other keys and the tenant's earlier tombstones, so they can go without a trace.
func (s *state) bury(tenant string, names []string) []write {
	if len(names) == 0 {
		return nil
	}
	writes := []write{{keyPath(tenant, names[0]), &record{}}}
	return append(writes, s.erase(tenant, names[1:])...)
}

// erase removes the records of keys, and the tenant's tombstones. A write about the tenant must come first.
func (s *state) erase(tenant string, names []string) []write {
	var writes []write
	for _, name := range slices.Concat(names, slices.Sorted(maps.Keys(s.tombstones[tenant]))) {
		writes = append(writes, write{key: keyPath(tenant, name)})
	}
	return writes
}

func (s *state) key(tenant, name string) (site.Key, error) {
	key, stored := s.keys[tenant][name]
	if !stored || s.inert(key) {
		return site.Key{}, refusal.NotFound("tenant %s has no key %s: list keys/ to see those that it has", tenant, name)
	}
	return key, nil
}

// inert reports whether a key is left over from a tenant that is gone, or that was never stored.
func (s *state) inert(key site.Key) bool {
	tenant := s.tenants[key.Tenant].Tenant
	return tenant == nil || tenant.ID != key.TenantID
}

// namesake returns another key that has the TSIG name of key.
func (s *state) namesake(key site.Key) (site.Key, bool) {
	for id := range s.byKeyName[key.KeyName] {
		tenant, name, _ := strings.Cut(id, ".")
		if other := s.keys[tenant][name]; !s.inert(other) && (tenant != key.Tenant || name != key.Name) {
			return other, true
		}
	}
	return site.Key{}, false
}

func (s *state) checkRoomForKey(tenant site.Tenant, now time.Time) error {
	count := len(s.keys[tenant.Name]) - len(s.deadKeys(tenant.Name, now))
	if tenant.MaxKeys > 0 && count >= tenant.MaxKeys {
		return refusal.Limit("tenant %s has %d keys and creds, and max_keys is %d: delete a key, revoke a lease, or ask the operator to raise max_keys", tenant.Name, count, tenant.MaxKeys)
	}
	return nil
}

func (s *state) checkWorkloadsRoom(tenant site.Tenant, workload *site.Workload, now time.Time) error {
	if workload == nil || tenant.MaxKeys == 0 {
		return nil
	}
	count := 0
	for _, key := range s.keys[tenant.Name] {
		if key.Holder != nil && key.Holder.EntityID == workload.EntityID && !key.Expired(now) && !s.inert(key) {
			count++
		}
	}
	if count >= site.WorkloadLimit(tenant.MaxKeys) {
		return refusal.Limit("entity %s has %d creds, and one workload may have a tenth of max_keys: revoke a lease, or ask the operator to raise max_keys", workload.EntityID, count)
	}
	return nil
}

func keyWrite(key site.Key) write {
	return write{keyPath(key.Tenant, key.Name), &record{Key: &key}}
}

func keyPath(tenant, key string) string { return KeysPrefix + tenant + "." + key }
