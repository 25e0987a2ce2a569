package acmestore

import (
	"context"
	"errors"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// tidyStep is the most records of each kind that one call of Tidy deletes.
const tidyStep = 250

// Tidy deletes some of the orders and accounts that have ended, and of the accounts whose tenant or holder is gone.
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
	return errors.Join(append(failures,
		s.sweep(ctx, orders, func(t LockedTenant, id ID) error { return t.putOrder(ctx, id, nil) }),
		s.sweep(ctx, orphans, func(t LockedTenant, id ID) error { return t.Remove(ctx, id) }),
		s.sweep(ctx, ended, func(t LockedTenant, id ID) error {
			// A request that was under way may have extended it.
			if account, err := t.Account(ctx, id); account != nil || err != nil {
				return err
			}
			return t.Remove(ctx, id)
		}),
	)...)
}

func (s *Store) sweep(ctx context.Context, ids []ID, remove func(LockedTenant, ID) error) error {
	for _, id := range ids[:min(len(ids), tidyStep)] {
		locked := s.Lock(id.Tenant())
		err := remove(locked, id)
		locked.Unlock()
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}
