package tenancy

import (
	"context"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// CheckManages refuses a suspended tenant's own caller. The operator passes, so that it can rotate a stolen secret, which
// the thief cannot then read, before it lifts the suspension.
func (s *Session) CheckManages() error {
	if s.Caller == nil {
		return nil
	}
	return s.Tenant.CheckActive()
}

// Suspended returns the tenants that are suspended, in no order.
func (a Access) Suspended(ctx context.Context) ([]site.TenantID, error) {
	return view(ctx, a.db, func(s *state) ([]site.TenantID, error) {
		var ids []site.TenantID
		for _, r := range s.tenants.records {
			if r.Tenant != nil && r.Tenant.Suspended {
				ids = append(ids, r.Tenant.ID)
			}
		}
		return ids, nil
	})
}
