package tenancy

import (
	"context"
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
	if err := s.Tenant.CheckActive(); err != nil {
		return site.Key{}, Lease{}, err
	}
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
// A suspended tenant's key can be renewed, so that it is still there afterwards. The DNS servers refuse it meanwhile.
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

// removeCreds deletes those of a tenant's keys that a change ends. The caller has locked the tenant.
func (d *db) removeCreds(ctx context.Context, tenant string, ends func(site.Key) bool) error {
	keys, err := view(ctx, d, func(s *state) ([]site.Key, error) { return s.keys.of(s.tenants.get(tenant)), nil })
	if err != nil {
		return err
	}
	var names []string
	for _, key := range keys {
		if ends(key) {
			names = append(names, key.Name)
		}
	}
	return d.removeKeys(ctx, tenant, names)
}
