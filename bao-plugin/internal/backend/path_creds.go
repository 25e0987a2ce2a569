package backend

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/turns"
)

const (
	// leaseType is stored in the host's leases, so it never changes.
	leaseType       = "tsig_key"
	defaultLeaseTTL = time.Hour
)

// leaseData is the form in which the host stores a lease for the engine.
func leaseData(lease tenancy.Lease) map[string]any {
	return map[string]any{"tenant": lease.Tenant, "key": lease.Key, "entity_id": lease.EntityID}
}

func leaseOf(req *logical.Request) tenancy.Lease {
	text := func(name string) string {
		value, _ := req.Secret.InternalData[name].(string)
		return value
	}
	return tenancy.Lease{Tenant: text("tenant"), Key: text("key"), EntityID: text("entity_id")}
}

// credsPaths serves a tenant's creds, and the end and renewal of their leases.
type credsPaths struct {
	sessions sessions
	creds    tenancy.Creds
	handout  keyHandout
	system   logical.SystemView
}

func (p credsPaths) routes() []route {
	var routes []route
	for _, prefix := range tenantPrefixes {
		takes := scopeFields.with(voucherRequest).with(fields{
			"ttl": field(framework.TypeDurationSecond, "How long the key lasts unless its lease is renewed. "+
				"The default is 1h, and the mount's max_lease_ttl is the most."),
		})
		if !prefix.operator {
			takes["role"] = field(framework.TypeString, "For a workload with several roles in the tenant: "+
				"the one whose names and types the key gets, or narrows.")
		}
		issue := operation{
			summary: "Get a new key under a lease.", takes: takes, returns: keyFields.with(voucherFields),
			handle: p.sessions.forMembers(prefix, p.issueCreds),
		}
		routes = append(routes, route{
			pattern:  prefix.pattern + "/creds",
			name:     prefix.name + "-creds",
			segments: prefix.segments,
			synopsis: "A short-lived TSIG key.",
			help: "Each read or write makes a new key. It ends when its lease is revoked, or runs out: " +
				"the DNS servers see to that even while OpenBao is sealed.",
			operations: operations{logical.ReadOperation: issue, logical.UpdateOperation: issue},
		})
	}
	return routes
}

func (p credsPaths) leasedKey() *framework.Secret {
	return &framework.Secret{Type: leaseType, Renew: p.renewCreds, Revoke: p.revokeCreds}
}

func (p credsPaths) issueCreds(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	var asked time.Duration
	setDuration(c, "ttl", &asked)
	ttl, warnings, err := framework.CalculateTTL(p.system, 0, cmp.Or(asked, defaultLeaseTTL), 0, 0, 0, time.Time{})
	if err != nil {
		return nil, fmt.Errorf("working out the lease's time: %w", err)
	}
	key, lease, err := session.IssueCreds(ctx, get[string](c, "role"), ttl, func(key *site.Key) error {
		setKeyScope(c, session.Tenant, key)
		return c.err
	})
	if err != nil {
		return nil, err
	}
	described, err := p.handout.response(ctx, c, session, key)
	if err != nil {
		return nil, err
	}
	response := p.leasedKey().Response(described.Data, leaseData(lease))
	response.Secret.TTL, response.Warnings = ttl, warnings
	return response, nil
}

func (p credsPaths) renewCreds(ctx context.Context, req *logical.Request, _ *framework.FieldData) (*logical.Response, error) {
	// The host works the time out in the same way, once this has returned.
	ttl, _, err := framework.CalculateTTL(p.system, req.Secret.Increment, req.Secret.TTL, 0, 0, 0, req.Secret.IssueTime)
	if err != nil {
		return logical.ErrorResponse("%s: get a new key from creds", err), nil
	}
	done, err := p.waitToRenew(ctx, leaseOf(req))
	if err != nil {
		return nil, err
	}
	defer done()
	key, err := p.creds.Renew(ctx, leaseOf(req), ttl)
	if refusal.Is(err) {
		return logical.ErrorResponse("%s", err), nil
	}
	if err != nil {
		return nil, err
	}
	return &logical.Response{Secret: req.Secret, Data: map[string]any{"expires_at": key.ExpiresAt.Format(time.RFC3339Nano)}}, nil
}

// waitToRenew waits for the turn of a lease's holder.
func (p credsPaths) waitToRenew(ctx context.Context, lease tenancy.Lease) (done func(), err error) {
	tenant, err := p.sessions.access.Admit(ctx, tenancy.Actor{Tenant: lease.Tenant})
	if refusal.Is(err) {
		return func() {}, nil // The tenant is gone, which the renewal then reports.
	}
	if err != nil {
		return nil, err
	}
	line := turns.Line{Tenant: tenant, Kind: turns.Members}
	if lease.EntityID == "" {
		line.Kind = turns.Operators
	}
	done, err = p.sessions.queues.Wait(ctx, line, lease.EntityID)
	if refusal.Is(err) {
		return nil, busyError(err)
	}
	return done, err
}

// revokeCreds takes no turn, so it is never refused. The host runs one revocation at a time for each lease.
func (p credsPaths) revokeCreds(ctx context.Context, req *logical.Request, _ *framework.FieldData) (*logical.Response, error) {
	return nil, p.creds.Revoke(ctx, leaseOf(req))
}
