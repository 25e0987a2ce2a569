package tenancy

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// tidiedAtOnce is how many tenants are tidied side by side, so that one with much to delete does not hold up the others.
const tidiedAtOnce = 8

// tidyEach calls tidy for every item, even after it has failed for some.
func tidyEach[T any](items []T, tidy func(T) error) error {
	var group errgroup.Group
	group.SetLimit(tidiedAtOnce)
	failures := make([]error, len(items))
	for i, item := range items {
		group.Go(func() error {
			failures[i] = tidy(item)
			return nil
		})
	}
	_ = group.Wait() // The errors are in failures.
	return errors.Join(failures...)
}

// Tidy deletes the keys that have expired or are left over, and the roles and peers of tenants that are gone. A lease that the
// host failed to register is never revoked.
func (k Keys) Tidy(ctx context.Context) error {
	tenants, err := view(ctx, k.db, func(s *state) ([]string, error) {
		all := slices.AppendSeq(slices.Collect(maps.Keys(s.keys.byTenant)), maps.Keys(s.roles.byTenant))
		return slices.AppendSeq(all, maps.Keys(s.keys.peers)), nil
	})
	if err != nil {
		return err
	}
	slices.Sort(tenants)
	var due []string
	for _, tenant := range slices.Compact(tenants) {
		keys, roles, err := k.deadRecords(ctx, tenant)
		if err != nil {
			return err
		}
		if len(keys)+len(roles) > 0 {
			due = append(due, tenant)
		}
	}
	return tidyEach(due, func(tenant string) error { return k.tidyTenant(ctx, tenant) })
}

func (k Keys) deadRecords(ctx context.Context, tenant string) (keys, roles []string, err error) {
	err = k.inspect(ctx, func(s *state) error {
		keys = append(s.keys.dead(tenant, k.now()), s.keys.leftOverPeers(tenant)...)
		roles = s.roles.names(tenant, false)
		return nil
	})
	return keys, roles, err
}

func (k Keys) tidyTenant(ctx context.Context, tenant string) error {
	unlock, err := k.records.Lock(ctx, tenant)
	if err != nil {
		return err
	}
	defer unlock()
	keys, roles, err := k.deadRecords(ctx, tenant)
	if err != nil {
		return err
	}
	if err := k.removeKeys(ctx, tenant, keys); err != nil {
		return err
	}
	return k.eraseAll(ctx, eraseRoles(tenant, roles))
}

// Tidy deletes the creds whose holder is deleted or disabled, or has left the group that admitted it. The
// identity store tells the engine of no change, so it has to be asked. One entity that cannot be looked up does not
// stop the others from being checked.
func (c Creds) Tidy(ctx context.Context) error {
	holdings, err := view(ctx, c.db, func(s *state) ([]holding, error) { return slices.Collect(maps.Keys(s.keys.byHolder)), nil })
	if err != nil {
		return err
	}
	return tidyEach(holdings, func(h holding) error { return c.tidyHolding(ctx, h) })
}

func (c Creds) tidyHolding(ctx context.Context, h holding) error {
	// The keys are listed before the entity is looked up, so that none is judged by an answer from before it was issued.
	names, err := view(ctx, c.db, func(s *state) ([]string, error) { return slices.Sorted(maps.Keys(s.keys.byHolder[h])), nil })
	if err != nil {
		return err
	}
	holder, err := c.access.Identify(ctx, h.entityID)
	if err != nil {
		return err
	}
	forfeited := func(s *state) ([]string, error) {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			key, stored := s.keys.byTenant[h.tenant][name]
			return !stored || holder != nil && s.admitsHolder(key, *holder)
		}), nil
	}
	// As a rule there are none, and the tidy then need not wait for the tenant.
	ended, err := view(ctx, c.db, forfeited)
	if err != nil || len(ended) == 0 {
		return err
	}
	unlock, err := c.records.Lock(ctx, h.tenant)
	if err != nil {
		return err
	}
	defer unlock()
	ended, err = view(ctx, c.db, forfeited)
	if err != nil {
		return err
	}
	return c.removeKeys(ctx, h.tenant, ended)
}

// admitsHolder reports whether a key's holder is still an administrator, or still has the role, as when it got the key.
func (s *state) admitsHolder(key site.Key, holder site.Caller) bool {
	if key.Holder.Role == "" {
		tenant := s.tenants.get(key.Tenant)
		return tenant != nil && tenant.Admits(holder)
	}
	role, _ := s.roles.get(key.Tenant, key.Holder.Role)
	return role.Admits(holder)
}
