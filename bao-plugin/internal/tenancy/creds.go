package tenancy

import (
	"context"
	"errors"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Lease is what the host keeps for the engine with the lease of a key from creds.
type Lease struct {
	Tenant, Key string
	// EntityID is the caller that the tenant admitted, or empty for the operator.
	EntityID string
}

// IssueCreds makes a key that ends after ttl. edit narrows it, and a workload's key is kept to the role that is named.
func (s *Session) IssueCreds(ctx context.Context, role string, ttl time.Duration, edit func(*site.Key) error) (site.Key, Lease, error) {
	key, err := s.WriteKey(ctx, site.NewLeasedName(), func(key *site.Key, now time.Time) error {
		key.ExpiresAt = now.Add(ttl)
		if err := edit(key); err != nil {
			return err
		}
		return s.Assign(key, role)
	})
	lease := Lease{Tenant: key.Tenant, Key: key.Name}
	if s.Caller != nil {
		lease.EntityID = s.Caller.EntityID
	}
	return key, lease, err
}

// Assign records that the session's caller holds a key, and keeps a workload's key to one of its roles.
func (s *Session) Assign(key *site.Key, roleName string) error {
	switch {
	case s.Workload != nil:
		role, err := s.Workload.Role(roleName)
		if err != nil {
			return err
		}
		return role.Assign(key, s.Workload.Caller)
	case roleName != "":
		return refusal.Invalid("role: the caller administers the tenant, so no role limits it: leave this out, and give names")
	case s.Caller != nil:
		s.Tenant.Assign(key, *s.Caller)
	default:
		key.ByOperator = true
	}
	return nil
}

// Creds is the keys under a lease, after they are issued. Each lasts only while its holder belongs to the tenant.
type Creds struct {
	*db
	access Access
	keys   Keys
}

// Revoke deletes a lease's key, if it is still there.
func (c Creds) Revoke(ctx context.Context, lease Lease) error {
	return c.keys.Delete(ctx, lease.Tenant, lease.Key)
}

// Renew lets a lease's key last for ttl from now. A key that cannot be renewed is deleted, and need not wait for the tidy.
func (c Creds) Renew(ctx context.Context, lease Lease, ttl time.Duration) (site.Key, error) {
	key, err := c.extend(ctx, lease, ttl)
	if !refusal.Is(err) {
		return key, err
	}
	if err := c.Revoke(ctx, lease); err != nil {
		return site.Key{}, err
	}
	return site.Key{}, refusal.Invalid("the lease's key has expired, or its tenant or role is gone or no longer lists its holder: " +
		"get a new key from creds")
}

func (c Creds) extend(ctx context.Context, lease Lease, ttl time.Duration) (site.Key, error) {
	var holder *site.Caller
	if lease.EntityID != "" {
		var err error
		holder, err = c.access.Identify(ctx, lease.EntityID)
		if err != nil {
			return site.Key{}, err
		}
		if holder == nil {
			return site.Key{}, refusal.Forbidden("the key's holder is deleted or disabled")
		}
	}
	session, err := c.access.AsMember(ctx, lease.Tenant, holder)
	if err != nil {
		return site.Key{}, err
	}
	defer session.Release()
	return session.ChangeKey(ctx, lease.Key, func(key *site.Key, now time.Time) error {
		if key.Expired(now) { // It no longer counts under max_keys, so it must not come back.
			return refusal.Invalid("the key has expired")
		}
		key.ExpiresAt = now.Add(ttl)
		switch {
		case session.Workload == nil:
			return session.Assign(key, "")
		case key.Holder == nil || key.Holder.Role == "":
			return refusal.Forbidden("the key's holder no longer administers the tenant")
		}
		return session.Assign(key, key.Holder.Role)
	})
}

// Tidy deletes the creds whose holder is deleted or disabled, or has left the group that admitted it. The
// identity store tells the engine of no change, so it has to be asked. One entity that cannot be looked up does not
// stop the others from being checked.
func (c Creds) Tidy(ctx context.Context) error {
	byEntity, err := view(ctx, c.db, func(s *state) (map[string][]site.Key, error) {
		found := map[string][]site.Key{}
		for _, keys := range s.keys.byTenant {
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
		holder, err := c.access.Identify(ctx, entity)
		if err == nil {
			err = c.tidyFor(ctx, holder, keys)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (c Creds) tidyFor(ctx context.Context, holder *site.Caller, keys []site.Key) error {
	for _, key := range keys {
		err := c.change(ctx, func(s *state, _ time.Time) ([]write, error) {
			_, stored := s.keys.byTenant[key.Tenant][key.Name]
			if !stored || holder != nil && s.admitsHolder(key, *holder) {
				return nil, nil
			}
			return s.keys.remove(key.Tenant, []string{key.Name}), nil
		})
		if err != nil {
			return err
		}
	}
	return nil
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
