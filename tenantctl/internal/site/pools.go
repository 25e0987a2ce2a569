package site

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/site/declaration"
)

func (p *planner) planPools(ctx context.Context, file *declaration.Site) error {
	for _, pool := range file.Lists["pools"] {
		live := p.pools[pool.Name]
		next := patched(cmp.Or(live, &defaultPool), pool.Fields)
		if least := next.Refresh + next.Retry; next.Expire < least {
			p.refuse(pool, "pool %s: expire is less than refresh plus retry: give at least %d seconds", pool.Name, least)
		}
		p.poolObjects().planWrite(pool, live, siteZonesLeft(live, next))
		p.pools[pool.Name] = &next
		var peers map[string]*api.Peer
		if live != nil {
			var err error
			peers, err = p.poolPeers(pool.Name).readIfListed(ctx, pool)
			if err != nil {
				return err
			}
		}
		p.poolPeers(pool.Name).planList(pool, peers, nil)
	}
	return nil
}

func (p *planner) poolPeers(pool string) objects[api.Peer, api.PeerRequest] {
	return objectsIn(p, KindPeer, p.client.Pools().Peers(pool).Collection)
}

// prunePools plans to delete the pools that the file lacks. It takes the tenants that the file keeps, as they will be.
func (p *planner) prunePools(ctx context.Context, file *declaration.Site, tenants map[string]*api.Tenant) error {
	for _, name := range undeclared(file.Object, "pools", p.pools) {
		for _, tenant := range slices.Sorted(maps.Keys(tenants)) {
			if p.Prune && slices.Contains(tenants[tenant].Pools, name) {
				p.refuse(file.Object, "--prune would delete pool %s, which tenant %s is in: declare the pool, or move the tenant",
					name, tenant)
				break
			}
		}
		peers := p.poolPeers(name)
		peerNames, err := peers.collection.List(ctx)
		if err != nil {
			return err
		}
		for _, peer := range peerNames {
			p.deletions = append(p.deletions, peers.deleteStep(peer))
		}
		p.deletions = append(p.deletions, p.deletePoolStep(name))
	}
	return nil
}

// deletePoolStep first takes the pool's site zones away, since the engine deletes no pool that has any.
func (p *planner) deletePoolStep(name string) Step {
	step := p.poolObjects().deleteStep(name)
	step.Loses = siteZonesLeft(p.pools[name], api.Pool{})
	if len(step.Loses) == 0 {
		return step
	}
	deletePool := step.run
	step.run = func(ctx context.Context) error {
		_, err := p.client.Pools().Write(ctx, name, api.PoolRequest{SiteZones: []string{}, Force: true})
		if err != nil {
			return err
		}
		return deletePool(ctx)
	}
	return step
}

// siteZonesLeft describes the site zones that a pool loses. live is nil for a new pool.
func siteZonesLeft(live *api.Pool, next api.Pool) []string {
	if live == nil {
		return nil
	}
	var lost []string
	for _, zone := range live.SiteZones {
		if !slices.Contains(next.SiteZones, zone) {
			lost = append(lost, "site zone "+zone)
		}
	}
	return lost
}

// poolsWith returns the names of the pools that have all these attributes.
func (p *planner) poolsWith(attributes map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.pools)), func(name string) bool {
		for key, wanted := range attributes {
			if value, found := p.pools[name].Attributes[key]; !found || value != wanted {
				return true
			}
		}
		return false
	})
}

// poolsLeft describes the pools that a tenant or a zone leaves.
func poolsLeft(before, after []string) []string {
	var lost []string
	for _, pool := range before {
		if !slices.Contains(after, pool) {
			lost = append(lost, "its place in pool "+pool)
		}
	}
	return lost
}
