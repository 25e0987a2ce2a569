package tenancy

import (
	"cmp"
	"context"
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
func (s *Session) PeerNames(ctx context.Context) ([]string, error) {
	return view(ctx, s.db, func(state *state) ([]string, error) {
		var names []string
		for _, peer := range state.keys.peersOf(&s.Tenant) {
			names = append(names, peer.Name)
		}
		return names, nil
	})
}

// Peer returns one of the tenant's peers.
func (s *Session) Peer(ctx context.Context, name string) (secondary.Setup, error) {
	return view(ctx, s.db, func(state *state) (secondary.Setup, error) {
		peer, err := state.keys.peer(s.Tenant, name)
		if err != nil {
			return secondary.Setup{}, err
		}
		return state.tenantSetup(s.Tenant, peer), nil
	})
}

// WritePeer lets edit change a peer of the tenant, or with create a new one, and stores it if it meets the rules.
func (s *Session) WritePeer(ctx context.Context, name string, create bool, edit PeerEdit) (secondary.Setup, error) {
	var setup secondary.Setup
	tenant := s.Tenant
	err := s.db.change(ctx, s.Tenant.Name, func(state *state) ([]write, error) {
		old, err := state.keys.peer(tenant, name)
		peer := old
		if err != nil && create {
			peer, err = state.newTenantPeer(tenant, name)
		}
		if err != nil {
			return nil, err
		}
		if err := edit(&peer, s.db.now().UTC()); err != nil {
			return nil, err
		}
		peer.Pool = cmp.Or(peer.Pool, tenant.Pools[0])
		if err := state.keys.checkPeer(peer); err != nil {
			return nil, err
		}
		if peer.Address != old.Address || peer.Pool != old.Pool {
			// The operator's grant is for one address and one view.
			peer.Granted = peer.Granted && s.Caller == nil
			if err := peer.Suspension(tenant); err != nil {
				return nil, err
			}
		}
		setup = state.tenantSetup(tenant, peer)
		if same(&old, &peer) {
			return nil, nil
		}
		return []write{{keyPath(tenant.Name, name+peerSuffix), &record{Peer: &peer}}}, nil
	})
	return setup, err
}

// DeletePeer deletes a peer of the tenant, if there is one.
func (s *Session) DeletePeer(ctx context.Context, name string) error {
	if err := site.CheckName("peer", name); err != nil {
		return err
	}
	return s.db.change(ctx, s.Tenant.Name, func(state *state) ([]write, error) {
		if _, stored := state.keys.peers[s.Tenant.Name][name+peerSuffix]; !stored {
			return nil, nil
		}
		return state.keys.remove(s.Tenant.Name, []string{name + peerSuffix}), nil
	})
}

func (s *state) newTenantPeer(tenant site.Tenant, name string) (site.Peer, error) {
	if len(s.keys.peersOf(&tenant)) >= site.MaxTenantPeers {
		return site.Peer{}, refusal.Limit("tenant %s has %d peers, which is the most: "+
			"delete one, or let further secondaries transfer from these", tenant.Name, site.MaxTenantPeers)
	}
	return site.NewTenantPeer(s.config.Domain, tenant, name)
}

func (s *state) tenantSetup(tenant site.Tenant, peer site.Peer) secondary.Setup {
	if why := peer.Suspension(tenant); why != nil {
		return secondary.Setup{Peer: peer, Suspension: why}
	}
	return secondary.Setup{Peer: peer, Primary: s.pool(peer.Pool).UpdateServer, Zones: tenant.ZonesIn(peer.Pool)}
}
