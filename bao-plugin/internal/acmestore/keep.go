package acmestore

import (
	"context"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Keep stops a tenant's accounts from ending for want of use, while they cannot be used. Called often, it writes each
// account once in a third of keepIdle.
func (s *Store) Keep(ctx context.Context, tenant site.TenantID) error {
	locked, err := s.Lock(ctx, tenant)
	if err != nil {
		return err
	}
	defer locked.Unlock()
	now := s.nowInSeconds()
	var due []Account
	err = s.view(ctx, func() {
		for _, account := range s.accounts[tenant] {
			left := account.EndsAt.Sub(now)
			if account.Registered() && !account.Deactivated && left > 0 && left < keepIdle*2/3 {
				due = append(due, *account)
			}
		}
	})
	if err != nil {
		return err
	}
	for _, account := range due {
		account.EndsAt = now.Add(keepIdle)
		if err := locked.putAccount(ctx, account.ID, &account); err != nil {
			return err
		}
	}
	return nil
}
