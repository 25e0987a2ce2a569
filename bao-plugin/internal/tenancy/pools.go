package tenancy

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Pools is the sets of DNS servers.
type Pools struct{ *db }

// Get returns a pool with its defaults filled in, or nil.
func (p Pools) Get(ctx context.Context, name string) (*site.Pool, error) {
	if err := site.CheckName("pool", name); err != nil {
		return nil, err
	}
	return view(ctx, p.db, func(s *state) (*site.Pool, error) {
		if s.pools[name].Pool == nil {
			return nil, nil
		}
		return new(s.pool(name)), nil
	})
}

// Life returns a number that tells a pool from those of the same name before it, which had lower ones.
func (p Pools) Life(ctx context.Context, name string) (uint64, error) {
	return view(ctx, p.db, func(s *state) (uint64, error) { return s.pools[name].CreatedSeq, s.requirePool(name) })
}

// Names returns the names of the pools, in order.
func (p Pools) Names(ctx context.Context) ([]string, error) {
	return view(ctx, p.db, func(s *state) ([]string, error) { return slices.Sorted(maps.Keys(s.pools)), nil })
}

// Write lets edit change a pool, or a new one, and stores it if it meets the rules. It returns the pool with its
// defaults filled in. Taking a site zone away needs force.
func (p Pools) Write(ctx context.Context, name string, force bool, edit func(*site.Pool) error) (site.Pool, error) {
	unlock, err := p.lockTenant(ctx, site.SiteOwnerName(name)) // No key of the site zones is written meanwhile.
	if err != nil {
		return site.Pool{}, err
	}
	defer unlock()
	reports, err := p.signingReports(ctx, name)
	if err != nil {
		return site.Pool{}, err
	}
	var result site.Pool
	err = p.changeSite(ctx, func(s *state, now time.Time) ([]write, error) {
		config, err := s.requireConfig()
		if err != nil {
			return nil, err
		}
		old := s.pools[name]
		pool, createdSeq := site.NewPool(name), s.history.Head()
		if old.Pool != nil {
			pool, createdSeq = *old.Pool, old.CreatedSeq
		}
		before := pool
		if err := edit(&pool); err != nil {
			return nil, err
		}
		if err := cmp.Or(pool.Check(), pool.ResolveSiteZones(before, config, force), s.checkSiteZones(pool)); err != nil {
			return nil, err
		}
		for _, host := range pool.Hosts() {
			if tenant, taken := s.tenants.ownerOf(host, ""); taken {
				return nil, refusal.Invalid("the server %s is in a zone of tenant %s, who could redirect it: "+
					"name it outside every tenant's zone", host, tenant)
			}
		}
		result = pool.WithDefaults(config.Domain)
		if same(old.Pool, &pool) {
			return nil, nil
		}
		keyring, err := s.keyringAfter(pool, reports, now)
		if err != nil {
			return nil, err
		}
		ledger := s.siteLedger(name, pool.SiteZones, now)
		return []write{{PoolsPrefix + name, &record{Pool: &pool, CreatedSeq: createdSeq, Keyring: keyring, Ledger: ledger}}}, nil
	})
	return result, err
}

// Delete deletes a pool that has no tenants, no peers, no site zones and no DNSSEC key that is not retired.
func (p Pools) Delete(ctx context.Context, name string) error {
	if err := site.CheckName("pool", name); err != nil {
		return err
	}
	return p.changeSite(ctx, func(s *state, now time.Time) ([]write, error) {
		if tenant, used := s.tenants.inPool.other(name, ""); used {
			return nil, refusal.Invalid("pool %s is in use by %d tenant(s), such as %s: "+
				"move or delete them first", name, len(s.tenants.inPool[name]), tenant)
		}
		if peer, used := s.peersInPool.other(name, ""); used {
			return nil, refusal.Invalid("pool %s has %d peer(s), such as %s: delete them first", name, len(s.peersInPool[name]), peer)
		}
		if s.pools[name].Pool == nil {
			return nil, nil
		}
		if len(s.pools[name].Pool.SiteZones) > 0 {
			return nil, refusal.Invalid("pool %s has site zones, whose records would be lost: "+
				"write site_zones= and force=true to it first", name)
		}
		if len(s.pools[name].Keyring.Unretired()) > 0 {
			return nil, refusal.Invalid("pool %[1]s has a DNSSEC key, which a parent or a trust anchor may still name: "+
				"write dnssec=false to it, and then pools/%[1]s/dnssec/retire", name)
		}
		return []write{{PoolsPrefix + name, &record{Ledger: s.siteLedger(name, nil, now)}}}, nil
	})
}

func (s *state) requirePool(name string) error {
	if s.pools[name].Pool == nil {
		return refusal.Invalid("there is no pool %s: "+
			"write it under pools/ first, or choose one of %v", refusal.Quote(name), slices.Sorted(maps.Keys(s.pools)))
	}
	return nil
}
