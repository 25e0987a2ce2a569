package tenancy

import (
	"cmp"
	"context"
	"fmt"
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
	unlock, err := s.db.records.Lock(ctx, s.Tenant.Name)
	if err != nil {
		return site.Key{}, err
	}
	defer unlock()

	// Not the history's time, which stays ahead once the clock has been wrong, and would lengthen a lease.
	now := s.db.now().UTC()
	old, err := s.Key(ctx, name)
	key := old
	if create && refusal.Is(err) {
		key, err = site.NewKey(s.Tenant, name), s.makeRoomForKey(ctx, now)
	}
	if err != nil {
		return site.Key{}, err
	}
	if err := edit(&key, now); err != nil {
		return site.Key{}, err
	}
	if err := s.completeKey(old, &key); err != nil || same(&old, &key) {
		return key, err
	}
	if key.KeyName != old.KeyName {
		release, err := s.db.claimKeyName(ctx, key, s.nameTaken)
		if err != nil {
			return site.Key{}, err
		}
		defer release()
	}
	return key, s.db.commit(ctx, keyWrite(key))
}

// makeRoomForKey checks the limits. A key that has expired does not count, but is stored and in the feed until the tidy, so
// a new key takes its place at once if max_keys are stored.
func (s *Session) makeRoomForKey(ctx context.Context, now time.Time) error {
	tenant := s.Tenant
	displaced, err := view(ctx, s.db, func(state *state) ([]string, error) {
		err := cmp.Or(state.keys.checkRoom(tenant, now), state.keys.checkWorkloadsRoom(tenant, s.Workload, now))
		if err != nil || tenant.MaxKeys == 0 || len(state.keys.byTenant[tenant.Name]) < tenant.MaxKeys {
			return nil, err
		}
		return state.keys.dead(tenant.Name, now)[:1], nil
	})
	if err != nil {
		return err
	}
	return s.db.removeKeys(ctx, tenant.Name, displaced)
}

// completeKey fills in a key's defaults, and checks what has changed against the tenant.
func (s *Session) completeKey(old site.Key, key *site.Key) error {
	tenant := s.Tenant
	if err := key.Complete(tenant); err != nil {
		return err
	}
	if key.Pool != old.Pool && !slices.Contains(tenant.Pools, key.Pool) {
		return refusal.Invalid("pool: tenant %s is not in pool %s: choose one of %v", tenant.Name, refusal.Quote(key.Pool), tenant.Pools)
	}
	if key.KeyName != old.KeyName && site.IsPeerKeyName(key.KeyName, s.Config.Domain) {
		return refusal.Invalid("key_name: names like %s are kept for peers: choose another", key.KeyName)
	}
	return nil
}

// claimKeyName keeps a key's TSIG name free until it is released. If another key has the name, refuse gives the error.
func (d *db) claimKeyName(ctx context.Context, key site.Key, refuse func(other site.Key) error) (release func(), err error) {
	release, err = d.keyNames.Lock(ctx, key.KeyName)
	if err != nil {
		return nil, err
	}
	err = d.inspect(ctx, func(s *state) error {
		if other, taken := s.keys.withSameName(key); taken {
			return refuse(other)
		}
		return nil
	})
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// nameTaken tells a tenant's own caller nothing of another tenant.
func (s *Session) nameTaken(other site.Key) error {
	whose := fmt.Sprintf("key %s of %s", other.Name, site.DescribeOwner(other.Tenant))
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
	return k.change(ctx, tenant, func(s *state) ([]write, error) {
		if _, stored := s.keys.byTenant[tenant][name]; !stored {
			return nil, nil
		}
		return s.keys.remove(tenant, []string{name}), nil
	})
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
