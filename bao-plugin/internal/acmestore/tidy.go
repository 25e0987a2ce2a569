package acmestore

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tidy"
)

// Tidy deletes the orders and accounts that have ended, and the accounts whose tenant or holder is gone. Tenants take turns.
// One holder that cannot be looked up does not stop the others from being checked.
func (s *Store) Tidy(ctx context.Context, gone func(context.Context, site.TenantID, Holder) (bool, error)) error {
	type owner struct {
		tenant site.TenantID
		holder Holder
	}
	var orders, ended []ID
	owned := map[owner][]ID{}
	err := s.view(ctx, func() {
		now := s.now()
		for _, all := range s.orders {
			for id, order := range all {
				if !now.Before(order.EndsAt) {
					orders = append(orders, id)
				}
			}
		}
		for tenant, all := range s.accounts {
			for id, account := range all {
				if o := (owner{tenant, account.Holder}); now.Before(account.EndsAt) {
					owned[o] = append(owned[o], id)
				} else {
					ended = append(ended, id)
				}
			}
		}
	})
	failures := []error{err}
	var orphans []ID
	for o, ids := range owned {
		isGone, err := gone(ctx, o.tenant, o.holder)
		failures = append(failures, err)
		if isGone {
			orphans = append(orphans, ids...)
		}
	}
	queues := map[site.TenantID][]tidy.Step{}
	enqueue := func(ids []ID, remove func(LockedTenant, context.Context, ID) error) {
		for _, id := range ids {
			queues[id.Tenant()] = append(queues[id.Tenant()], func(ctx context.Context) error {
				locked, err := s.Lock(ctx, id.Tenant())
				if err != nil {
					return err
				}
				defer locked.Unlock()
				return remove(locked, ctx, id)
			})
		}
	}
	enqueue(orphans, LockedTenant.Remove)
	enqueue(ended, LockedTenant.removeEnded)
	enqueue(orders, LockedTenant.removeOrder)
	return errors.Join(append(failures, tidy.InTurns(ctx, slices.Collect(maps.Values(queues))))...)
}

func (t LockedTenant) removeOrder(ctx context.Context, id ID) error { return t.putOrder(ctx, id, nil) }

// removeEnded spares an account that a request under way has extended.
func (t LockedTenant) removeEnded(ctx context.Context, id ID) error {
	if account, err := t.Account(ctx, id); account != nil || err != nil {
		return err
	}
	return t.Remove(ctx, id)
}
