package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

const (
	// leaseType is stored in the host's leases, so it never changes.
	leaseType       = "tsig_key"
	defaultLeaseTTL = time.Hour
)

// lease is what the host keeps for the engine with a lease.
type lease struct {
	tenant, key string
	// entity is the caller that the tenant admitted, or empty if the host's ACL decided alone.
	entity string
}

func (l lease) stored() map[string]any {
	return map[string]any{"tenant": l.tenant, "key": l.key, "entity_id": l.entity}
}

func leaseOf(req *logical.Request) lease {
	text := func(name string) string {
		value, _ := req.Secret.InternalData[name].(string)
		return value
	}
	return lease{tenant: text("tenant"), key: text("key"), entity: text("entity_id")}
}

func (b *backend) credsRoutes() []route {
	var routes []route
	for _, d := range doors {
		takes := reachFields.with(fields{"ttl": field(framework.TypeDurationSecond, "How long the key lasts unless its lease is renewed. The default is 1h, and the mount's max_lease_ttl is the most.")})
		if d.bound {
			takes["role"] = field(framework.TypeString, "For a workload with several roles in the tenant: the one whose names and types the key gets, or narrows.")
		}
		issue := operation{
			summary: "Get a new key under a lease.",
			takes:   takes,
			returns: keyFields,
			handle: b.withinShare(d, func(ctx context.Context, c *call, scope *tenancy.Scope) (*logical.Response, error) {
				return b.issueCreds(ctx, c, scope, d)
			}),
		}
		routes = append(routes, route{
			pattern:    d.pattern + "/creds",
			name:       d.name + "-creds",
			segments:   d.segments,
			synopsis:   "A short-lived TSIG key.",
			help:       "Each read or write makes a new key. It ends when its lease is revoked, or runs out: the DNS servers see to that even while OpenBao is sealed.",
			operations: map[logical.Operation]operation{logical.ReadOperation: issue, logical.UpdateOperation: issue},
		})
	}
	return routes
}

func (b *backend) leasedKey() *framework.Secret {
	return &framework.Secret{Type: leaseType, Renew: b.renewCreds, Revoke: b.revokeCreds}
}

func (b *backend) issueCreds(ctx context.Context, c *call, scope *tenancy.Scope, d door) (*logical.Response, error) {
	var asked time.Duration
	setDuration(c, "ttl", &asked)
	ttl, warnings, err := framework.CalculateTTL(b.System(), 0, cmp.Or(asked, defaultLeaseTTL), 0, 0, 0, time.Time{})
	if err != nil {
		return nil, fmt.Errorf("working out the lease's time: %w", err)
	}
	key, err := scope.WriteKey(ctx, site.NewLeasedName(), func(key *site.Key, now time.Time) error {
		setReach(c, scope.Tenant, key)
		key.ExpiresAt = now.Add(ttl)
		if c.err != nil {
			return c.err
		}
		noteHolder(scope, key)
		return lend(scope.Workload, get[string](c, "role"), key)
	})
	if err != nil {
		return nil, err
	}
	described, err := b.keyResponse(ctx, scope.Tenant, key)
	if err != nil {
		return nil, err
	}
	l := lease{tenant: key.Tenant, key: key.Name}
	if d.bound {
		l.entity = c.request.EntityID
	}
	response := b.Secret(leaseType).Response(described.Data, l.stored())
	response.Secret.TTL, response.Warnings = ttl, warnings
	return response, nil
}

// noteHolder records that the operator or an administrator holds a key. A workload's role does that when it lends one.
func noteHolder(scope *tenancy.Scope, key *site.Key) {
	switch {
	case scope.Caller == nil:
		key.ByOperator = true
	case scope.Workload == nil:
		scope.Tenant.Lend(key, *scope.Caller)
	}
}

// lend keeps a workload's key to one of its roles.
func lend(workload *site.Workload, roleName string, key *site.Key) error {
	switch {
	case workload == nil && roleName == "":
		return nil
	case workload == nil:
		return refusal.Invalid("role: the caller administers the tenant, so no role limits it: leave this out, and give names")
	}
	role, err := workload.Role(roleName)
	if err != nil {
		return err
	}
	return role.Lend(key, workload.Caller)
}

func (b *backend) renewCreds(ctx context.Context, req *logical.Request, _ *framework.FieldData) (*logical.Response, error) {
	// The host works the time out in the same way, once this has returned.
	ttl, _, err := framework.CalculateTTL(b.System(), req.Secret.Increment, req.Secret.TTL, 0, 0, 0, req.Secret.IssueTime)
	if err != nil {
		return logical.ErrorResponse("%s: get a new key from creds", err), nil
	}
	l := leaseOf(req)
	key, err := b.extend(ctx, l, ttl)
	if _, refused := errors.AsType[*refusal.Error](err); refused {
		// The key has expired or has lost its holder, so it need not wait for the tidy.
		if err := b.registry.DeleteKey(ctx, l.tenant, l.key); err != nil {
			return nil, err
		}
		return logical.ErrorResponse("the lease's key has expired, or its tenant or role is gone or no longer lists its holder: get a new key from creds"), nil
	}
	if err != nil {
		return nil, err
	}
	return &logical.Response{Secret: req.Secret, Data: map[string]any{"expires_at": key.ExpiresAt.Format(time.RFC3339Nano)}}, nil
}

func (b *backend) extend(ctx context.Context, l lease, ttl time.Duration) (site.Key, error) {
	var holder *site.Caller
	if l.entity != "" {
		var err error
		holder, err = b.identify(ctx, l.entity)
		if err != nil {
			return site.Key{}, err
		}
		if holder == nil {
			return site.Key{}, refusal.Forbidden("the key's holder is deleted or disabled")
		}
	}
	scope, err := b.registry.HoldShare(ctx, l.tenant, holder)
	if err != nil {
		return site.Key{}, err
	}
	defer scope.Release()
	return scope.ChangeKey(ctx, l.key, func(key *site.Key, now time.Time) error {
		if key.Expired(now) { // It has given up its place under max_keys.
			return refusal.Invalid("the key has expired")
		}
		key.ExpiresAt = now.Add(ttl)
		switch {
		case scope.Workload == nil:
			noteHolder(scope, key)
			return nil
		case key.Holder == nil || key.Holder.Role == "":
			return refusal.Forbidden("the key's holder no longer administers the tenant")
		}
		return lend(scope.Workload, key.Holder.Role, key)
	})
}

func (b *backend) revokeCreds(ctx context.Context, req *logical.Request, _ *framework.FieldData) (*logical.Response, error) {
	l := leaseOf(req)
	return nil, b.registry.DeleteKey(ctx, l.tenant, l.key)
}
