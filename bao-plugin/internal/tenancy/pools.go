package tenancy

import (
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
// defaults filled in.
func (p Pools) Write(ctx context.Context, name string, edit func(*site.Pool) error) (site.Pool, error) {
	var result site.Pool
	err := p.changeSite(ctx, func(s *state, _ time.Time) ([]write, error) {
		config, err := s.requireConfig()
		if err != nil {
			return nil, err
		}
		old := s.pools[name]
		pool, createdSeq := site.NewPool(name), s.history.Head()
		if old.Pool != nil {
			pool, createdSeq = *old.Pool, old.CreatedSeq
		}
		if err := edit(&pool); err != nil {
			return nil, err
		}
		if err := pool.Check(); err != nil {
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
		return []write{{poolsPrefix + name, &record{Pool: &pool, CreatedSeq: createdSeq}}}, nil
	})
	return result, err
}

// Delete deletes a pool that has no tenants and no peers.
func (p Pools) Delete(ctx context.Context, name string) error {
	if err := site.CheckName("pool", name); err != nil {
		return err
	}
	return p.changeSite(ctx, func(s *state, _ time.Time) ([]write, error) {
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
		return []write{{poolsPrefix + name, &record{}}}, nil
	})
}

func (s *state) requirePool(name string) error {
	if s.pools[name].Pool == nil {
		return refusal.Invalid("there is no pool %s: "+
			"write it under pools/ first, or choose one of %v", refusal.Quote(name), slices.Sorted(maps.Keys(s.pools)))
	}
	return nil
}
