package acmestore

import (
	"context"
	"errors"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// tidyStep is the most records of each kind that one call of Tidy deletes.
const tidyStep = 250

// Tidy deletes some of the orders and accounts that have ended, and of the accounts whose tenant or holder is gone.
// One holder that cannot be looked up does not shield the others.
func (b *Store) Tidy(ctx context.Context, gone func(context.Context, site.TenantID, Holder) (bool, error)) error {
	type owner struct {
		tenant site.TenantID
		holder Holder
	}
	var orders, ended []ID
	owned := map[owner][]ID{}
	err := b.view(ctx, func() {
		now := b.now()
		for _, all := range b.orders {
			for id, order := range all {
				if !now.Before(order.EndsAt) {
					orders = append(orders, id)
				}
			}
		}
		for tenant, all := range b.accounts {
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
		if failures = append(failures, err); isGone {
			orphans = append(orphans, ids...)
		}
	}
	return errors.Join(append(failures,
		b.sweep(ctx, orders, func(d Tenant, id ID) error { return d.putOrder(ctx, id, nil) }),
		b.sweep(ctx, orphans, func(d Tenant, id ID) error { return d.Remove(ctx, id) }),
		b.sweep(ctx, ended, func(d Tenant, id ID) error {
			// A request that was under way may have extended it.
			if account, err := d.Account(ctx, id); account != nil || err != nil {
				return err
			}
			return d.Remove(ctx, id)
		}),
	)...)
}

func (b *Store) sweep(ctx context.Context, ids []ID, remove func(Tenant, ID) error) error {
	for _, id := range ids[:min(len(ids), tidyStep)] {
		desk := b.Open(id.Tenant())
		err := remove(desk, id)
		desk.Close()
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}
