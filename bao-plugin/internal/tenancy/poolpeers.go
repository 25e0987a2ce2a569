package tenancy

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/secondary"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// PoolPeers is the secondaries that transfer a whole pool. A tenant's own peers are reached through its Session.
type PoolPeers struct{ *db }

// Names returns the names of a pool's peers, in order.
func (p PoolPeers) Names(ctx context.Context, pool string) ([]string, error) {
	return view(ctx, p.db, func(s *state) ([]string, error) {
		return slices.Sorted(maps.Keys(s.peersInPool[pool])), s.requirePool(pool)
	})
}

// Get returns a peer of a pool.
func (p PoolPeers) Get(ctx context.Context, pool, name string) (secondary.Setup, error) {
	return view(ctx, p.db, func(s *state) (secondary.Setup, error) {
		_, stored, err := s.poolPeer(pool, name)
		switch {
		case err != nil:
			return secondary.Setup{}, err
		case stored.Peer == nil:
			return secondary.Setup{}, noPoolPeer(pool, name)
		}
		return s.poolSetup(*stored.Peer), nil
	})
}

// Write lets edit change a peer of a pool, or with create a new one, and stores it if it meets the rules.
func (p PoolPeers) Write(ctx context.Context, pool, name string, create bool, edit PeerEdit) (secondary.Setup, error) {
	var setup secondary.Setup
	err := p.changeSite(ctx, func(s *state, now time.Time) ([]write, error) {
		path, old, err := s.poolPeer(pool, name)
		if err != nil {
			return nil, err
		}
		var peer site.Peer
		switch {
		case old.Peer != nil:
			peer = *old.Peer
		case !create:
			return nil, noPoolPeer(pool, name)
		default:
			peer, err = s.newPoolPeer(pool, name)
			if err != nil {
				return nil, err
			}
			old.Life.CreatedAt = now
		}
		if err := edit(&peer, p.now().UTC()); err != nil {
			return nil, err
		}
		if err := s.keys.checkPeer(peer); err != nil {
			return nil, err
		}
		setup = s.poolSetup(peer)
		if same(old.Peer, &peer) {
			return nil, nil
		}
		return []write{{path, &record{Peer: &peer, Life: old.Life}}}, nil
	})
	return setup, err
}

// Delete leaves a notice for the DNS servers even if it knows no such peer or pool, because they may hold one
// from before a rebuild or a restore.
func (p PoolPeers) Delete(ctx context.Context, pool, name string) error {
	return p.changeSite(ctx, func(s *state, now time.Time) ([]write, error) {
		path, _, err := s.poolPeer(pool, name)
		return []write{{path, &record{Life: peerLife{DeletedAt: now}}}}, err
	})
}

// poolPeer returns where a peer's record belongs, and what is there.
func (s *state) poolPeer(pool, name string) (string, record, error) {
	config, err := s.requireConfig()
	if err != nil {
		return "", record{}, err
	}
	keyName, err := site.PoolPeerKeyName(config.Domain, pool, name)
	path := PeersPrefix + strings.TrimSuffix(keyName, ".")
	return path, s.poolPeers[path], err
}

// splitPeerPath reads the path that poolPeer gives.
func splitPeerPath(path string) (pool, name, keyName string) {
	keyName = strings.TrimPrefix(path, PeersPrefix) + "."
	name, rest, _ := strings.Cut(keyName, ".")
	pool, _, _ = strings.Cut(rest, ".")
	return pool, name, keyName
}

func noPoolPeer(pool, name string) error {
	return refusal.NotFound("pool %s has no peer %s: list pools/%s/peers to see those that it has", pool, name, pool)
}

func (s *state) newPoolPeer(pool, name string) (site.Peer, error) {
	if err := s.requirePool(pool); err != nil {
		return site.Peer{}, err
	}
	switch {
	case s.pool(pool).CatalogZone.IsZero():
		return site.Peer{}, refusal.Invalid("pool %s has no catalog zone, because its name and the domain are too long for one: "+
			"use a pool with a shorter name", pool)
	case len(s.peersInPool[pool]) >= site.MaxPoolPeers:
		return site.Peer{}, refusal.Limit("pool %s has %d peers, which is the most: "+
			"delete one, or let further secondaries transfer from these", pool, site.MaxPoolPeers)
	}
	return site.NewPoolPeer(s.config.Domain, pool, name)
}

func (s *state) applyPoolPeer(path string, r record) {
	pool, name, _ := splitPeerPath(path)
	// A notice from an earlier domain says nothing of a peer of the same name that exists now.
	if r.Peer != nil || s.poolPeers[path].Peer != nil {
		s.peersInPool.set(name, r.Peer != nil, pool)
	}
	s.poolPeers[path] = r
	s.history.AddChange(path, r.Seq)
}

func (s *state) poolSetup(peer site.Peer) secondary.Setup {
	pool := s.pool(peer.Pool)
	return secondary.Setup{Peer: peer, Primary: pool.UpdateServer, Zones: []hostname.Name{pool.CatalogZone}}
}
