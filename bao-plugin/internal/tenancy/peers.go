package tenancy

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/secondary"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// peerSuffix sets a tenant's peer apart from the keys in whose folder it is stored, and whose tombstones it shares.
const peerSuffix = ".peer"

// PeerEdit changes a peer. now is the engine's clock.
type PeerEdit func(peer *site.Peer, now time.Time) error

// PeerNames returns the names of the tenant's peers, in order.
func (s *Scope) PeerNames(ctx context.Context) ([]string, error) {
	return view(ctx, s.registry, func(state *state) ([]string, error) {
		var names []string
		for _, peer := range state.peersOf(&s.Tenant) {
			names = append(names, peer.Name)
		}
		return names, nil
	})
}

// Peer returns one of the tenant's peers.
func (s *Scope) Peer(ctx context.Context, name string) (secondary.Setup, error) {
	return view(ctx, s.registry, func(state *state) (secondary.Setup, error) {
		peer, err := state.peer(s.Tenant, name)
		if err != nil {
			return secondary.Setup{}, err
		}
		return state.tenantSetup(s.Tenant, peer), nil
	})
}

// WritePeer lets edit change a peer of the tenant, or with create a new one, and stores it if it meets the rules.
func (s *Scope) WritePeer(ctx context.Context, name string, create bool, edit PeerEdit) (secondary.Setup, error) {
	var setup secondary.Setup
	tenant := s.Tenant
	err := s.registry.change(ctx, func(state *state, _ time.Time) ([]write, error) {
		old, err := state.peer(tenant, name)
		peer := old
		if err != nil && create {
			peer, err = state.newTenantPeer(tenant, name)
		}
		if err != nil {
			return nil, err
		}
		if err := edit(&peer, s.registry.now().UTC()); err != nil {
			return nil, err
		}
		peer.Pool = cmp.Or(peer.Pool, tenant.Pools[0])
		if err := state.checkPeer(peer); err != nil {
			return nil, err
		}
		if peer.Address != old.Address || peer.Pool != old.Pool {
			// The operator's grant is for one address and one view.
			peer.Granted = peer.Granted && s.Caller == nil
			if err := peer.Suspension(tenant); err != nil {
				return nil, err
			}
		}
		if setup = state.tenantSetup(tenant, peer); same(&old, &peer) {
			return nil, nil
		}
		return []write{{keyPath(tenant.Name, name+peerSuffix), &record{Peer: &peer}}}, nil
	})
	return setup, err
}

// DeletePeer deletes a peer of the tenant, if there is one.
func (s *Scope) DeletePeer(ctx context.Context, name string) error {
	if err := site.CheckName("peer", name); err != nil {
		return err
	}
	return s.registry.change(ctx, func(state *state, _ time.Time) ([]write, error) {
		if _, stored := state.peers[s.Tenant.Name][name+peerSuffix]; !stored {
			return nil, nil
		}
		return state.bury(s.Tenant.Name, []string{name + peerSuffix}), nil
	})
}

func (s *state) peer(tenant site.Tenant, name string) (site.Peer, error) {
	if err := site.CheckName("peer", name); err != nil {
		return site.Peer{}, err
	}
	peer, stored := s.peers[tenant.Name][name+peerSuffix]
	if !stored || peer.TenantID != tenant.ID {
		return site.Peer{}, refusal.NotFound("tenant %s has no peer %s: list peers/ to see those that it has", tenant.Name, name)
	}
	return peer, nil
}

func (s *state) newTenantPeer(tenant site.Tenant, name string) (site.Peer, error) {
	if len(s.peersOf(&tenant)) >= site.MaxTenantPeers {
		return site.Peer{}, refusal.Limit("tenant %s has %d peers, which is the most: delete one, or let further secondaries transfer from these", tenant.Name, site.MaxTenantPeers)
	}
	return site.NewTenantPeer(s.config.Domain, tenant, name)
}

// checkPeer also meets a key that was imported before names of its form were kept for peers.
func (s *state) checkPeer(peer site.Peer) error {
	if _, taken := s.namesake(site.Key{TSIG: peer.TSIG}); taken {
		return refusal.Invalid("the TSIG name %s belongs to a key that the operator imported: choose another name for the peer", peer.KeyName)
	}
	return peer.Check()
}

// peersOf returns the peers of a tenant, by name, with those that are suspended. tenant may be nil.
func (s *state) peersOf(tenant *site.Tenant) []site.Peer {
	if tenant == nil {
		return nil
	}
	var peers []site.Peer
	for _, peer := range s.peers[tenant.Name] {
		if peer.TenantID == tenant.ID {
			peers = append(peers, peer)
		}
	}
	slices.SortFunc(peers, func(a, b site.Peer) int { return cmp.Compare(a.Name, b.Name) })
	return peers
}

// keyRecords returns the names of all that a tenant name has in the folder of keys, tombstones aside.
func (s *state) keyRecords(tenant string) []string {
	return slices.Concat(slices.Sorted(maps.Keys(s.keys[tenant])), slices.Sorted(maps.Keys(s.peers[tenant])))
}

// inertPeers returns the records of peers that are left over from a tenant that is gone.
func (s *state) inertPeers(tenant string) []string {
	var names []string
	for name, peer := range s.peers[tenant] {
		if living := s.tenants[tenant].Tenant; living == nil || living.ID != peer.TenantID {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *state) applyPeer(tenant, name string, peer *site.Peer) {
	switch {
	case peer == nil:
		delete(s.peers[tenant], name)
	case s.peers[tenant] == nil:
		s.peers[tenant] = map[string]site.Peer{name: *peer}
	default:
		s.peers[tenant][name] = *peer
	}
}

func (s *state) tenantSetup(tenant site.Tenant, peer site.Peer) secondary.Setup {
	if why := peer.Suspension(tenant); why != nil {
		return secondary.Setup{Peer: peer, Suspension: why}
	}
	return secondary.Setup{Peer: peer, Primary: s.pool(peer.Pool).UpdateServer, Zones: tenant.ZonesIn(peer.Pool)}
}
