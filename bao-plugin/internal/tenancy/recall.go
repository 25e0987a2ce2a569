package tenancy

import (
	"context"
	"errors"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Creds end with their holder's place in the tenant. The deletions go before the write that takes the place away, so
// that no key outlives it, wherever the writes stop.

// recallFromWorkloads deletes the creds that a role does not back.
func (s *state) recallFromWorkloads(tenant string, role site.Role) []write {
	return s.recall(tenant, func(key site.Key) bool {
		return key.Holder != nil && key.Holder.Role == role.Name && !role.Backs(key)
	})
}

// recallFromAdministrators deletes the creds of the administrators that a change takes out of a tenant.
func (s *state) recallFromAdministrators(old, tenant site.Tenant) []write {
	return s.recall(tenant.Name, func(key site.Key) bool { return tenant.Recalls(key, old) })
}

func (s *state) recall(tenant string, ends func(site.Key) bool) []write {
	var names []string
	for _, key := range s.keysOf(s.tenants[tenant].Tenant) {
		if ends(key) {
			names = append(names, key.Name)
		}
	}
	return s.bury(tenant, names)
}

// Identify asks the identity store about an entity. It returns nil for one that is deleted or disabled.
type Identify func(ctx context.Context, entityID string) (*site.Caller, error)

// RecallStrays deletes the creds whose holder is deleted or disabled, or has left the group that gave it its place. The
// identity store tells the engine of no change, so it has to be asked. One entity that cannot be looked up does not
// shield the others.
func (r *Registry) RecallStrays(ctx context.Context, identify Identify) error {
	byEntity, err := view(ctx, r, func(s *state) (map[string][]site.Key, error) {
		found := map[string][]site.Key{}
		for _, keys := range s.keys {
			for _, key := range keys {
				if key.Holder != nil {
					found[key.Holder.EntityID] = append(found[key.Holder.EntityID], key)
				}
			}
		}
		return found, nil
	})
	errs := []error{err}
	for entity, keys := range byEntity {
		holder, err := identify(ctx, entity)
		if err == nil {
			err = r.recallStrays(ctx, holder, keys)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (r *Registry) recallStrays(ctx context.Context, holder *site.Caller, keys []site.Key) error {
	for _, key := range keys {
		err := r.change(ctx, func(s *state, _ time.Time) ([]write, error) {
			_, stored := s.keys[key.Tenant][key.Name]
			if !stored || holder != nil && s.admitsHolder(key, *holder) {
				return nil, nil
			}
			return s.bury(key.Tenant, []string{key.Name}), nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// admitsHolder reports whether a key's holder still has the place in which it got the key.
func (s *state) admitsHolder(key site.Key, holder site.Caller) bool {
	if key.Holder.Role == "" {
		tenant := s.tenants[key.Tenant].Tenant
		return tenant != nil && tenant.Admits(holder)
	}
	role, _ := s.role(key.Tenant, key.Holder.Role)
	return role.Admits(holder)
}
