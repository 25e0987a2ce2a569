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
func (s *Session) Keys(ctx context.Context) ([]site.Key, error) {
	return view(ctx, s.db, func(state *state) ([]site.Key, error) { return state.keys.of(&s.Tenant), nil })
}

// KeyNames returns the names of the tenant's keys that are not under a lease, in order.
func (s *Session) KeyNames(ctx context.Context) ([]string, error) {
	keys, err := s.Keys(ctx)
	var names []string
	for _, key := range slices.DeleteFunc(keys, site.Key.Leased) {
		names = append(names, key.Name)
	}
	return names, err
}

// Key returns one of the tenant's keys.
func (s *Session) Key(ctx context.Context, name string) (site.Key, error) {
	return view(ctx, s.db, func(state *state) (site.Key, error) { return state.keys.get(s.Tenant.Name, name) })
}

// WriteKey lets edit change a key, or a new one, and stores it if it meets the rules.
func (s *Session) WriteKey(ctx context.Context, name string, edit KeyEdit) (site.Key, error) {
	return s.writeKey(ctx, name, true, edit)
}

// ChangeKey is WriteKey for a key that must exist.
func (s *Session) ChangeKey(ctx context.Context, name string, edit KeyEdit) (site.Key, error) {
	return s.writeKey(ctx, name, false, edit)
}

func (s *Session) writeKey(ctx context.Context, name string, create bool, edit KeyEdit) (site.Key, error) {
	var key site.Key
	tenant := s.Tenant
	err := s.db.change(ctx, func(state *state, _ time.Time) ([]write, error) {
		// Not the time of the change, which stays ahead once the clock has been wrong, and would lengthen a lease.
		now := s.db.now().UTC()
		old, missing := state.keys.get(tenant.Name, name)
		key = old
		if missing != nil {
			if !create {
				return nil, missing
			}
			if err := state.keys.checkRoom(tenant, now); err != nil {
				return nil, err
			}
			if err := state.keys.checkWorkloadsRoom(tenant, s.Workload, now); err != nil {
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
			return nil, refusal.Invalid("pool: tenant %s is not in pool %s: choose one of %v", tenant.Name, refusal.Quote(key.Pool),
				tenant.Pools)
		}
		if key.KeyName != old.KeyName && site.IsPeerKeyName(key.KeyName, s.Config.Domain) {
			return nil, refusal.Invalid("key_name: names like %s are kept for peers: choose another", key.KeyName)
		}
		if other, taken := state.keys.withSameName(key); taken {
			return nil, s.nameTaken(other)
		}
		if same(&old, &key) {
			return nil, nil
		}
		return []write{keyWrite(key)}, nil
	})
	return key, err
}

// nameTaken tells a tenant's own caller nothing of another tenant.
func (s *Session) nameTaken(other site.Key) error {
	whose := fmt.Sprintf("key %s of tenant %s", other.Name, other.Tenant)
	if s.Caller != nil && other.Tenant != s.Tenant.Name {
		whose = "a key that the operator imported"
	}
	return refusal.Invalid("the TSIG name %s belongs to %s: "+
		"choose another name, or have that key deleted or given another key_name", other.KeyName, whose)
}

// Keys is the operations on keys that need no Session.
type Keys struct{ *db }

// Delete deletes a key of a tenant, if there is one. It is for a caller that has a session with the tenant, and for the end of a
// lease, whose key's name is never used again.
func (k Keys) Delete(ctx context.Context, tenant, name string) error {
	return k.change(ctx, func(s *state, _ time.Time) ([]write, error) {
		if _, stored := s.keys.byTenant[tenant][name]; !stored {
			return nil, nil
		}
		return s.keys.remove(tenant, []string{name}), nil
	})
}

// Tidy deletes the keys that have expired or are left over, and the roles and peers of tenants that are gone. A lease that the
// host failed to register is never revoked.
func (k Keys) Tidy(ctx context.Context) error {
	tenants, err := view(ctx, k.db, func(s *state) ([]string, error) {
		all := slices.AppendSeq(slices.Collect(maps.Keys(s.keys.byTenant)), maps.Keys(s.roles.byTenant))
		all = slices.AppendSeq(all, maps.Keys(s.keys.peers))
		return slices.DeleteFunc(all, func(tenant string) bool { return len(s.tidyWrites(tenant, k.now())) == 0 }), nil
	})
	if err != nil {
		return err
	}
	for _, tenant := range tenants {
		err := k.change(ctx, func(s *state, _ time.Time) ([]write, error) { return s.tidyWrites(tenant, k.now()), nil })
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *state) tidyWrites(tenant string, now time.Time) []write {
	dead := append(s.keys.dead(tenant, now), s.keys.leftOverPeers(tenant)...)
	return append(s.keys.remove(tenant, dead), eraseRoles(tenant, s.roles.names(tenant, false))...)
}

// KeyOwner is the key or the peer that has a TSIG name. At most one of its fields is set.
type KeyOwner struct {
	Key  *site.Key
	Peer *site.Peer
}

// Owner finds what has a TSIG name, which is in lower case and has its final dot.
func (k Keys) Owner(ctx context.Context, keyName string) (KeyOwner, error) {
	return view(ctx, k.db, func(s *state) (KeyOwner, error) {
		key, found := s.keys.withSameName(site.Key{TSIG: site.TSIG{KeyName: keyName}})
		if found {
			return KeyOwner{Key: &key}, nil
		}
		// The second label of a peer's key is its tenant or its pool.
		_, rest, _ := strings.Cut(keyName, ".")
		tenant, _, _ := strings.Cut(rest, ".")
		for _, peer := range s.keys.peersOf(s.tenants.get(tenant)) {
			if peer.KeyName == keyName {
				return KeyOwner{Peer: &peer}, nil
			}
		}
		return KeyOwner{Peer: s.poolPeers[PeersPrefix+strings.TrimSuffix(keyName, ".")].Peer}, nil
	})
}
