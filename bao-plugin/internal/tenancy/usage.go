package tenancy

import "context"

// KeyCounts returns how many keys and creds count under each tenant's max_keys, by the tenant's name.
func (t Tenants) KeyCounts(ctx context.Context) (map[string]int, error) {
	return view(ctx, t.db, func(s *state) (map[string]int, error) {
		counts, now := make(map[string]int, len(s.keys.byTenant)), t.now()
		for tenant, keys := range s.keys.byTenant {
			counts[tenant] = len(keys) - len(s.keys.dead(tenant, now))
		}
		return counts, nil
	})
}
