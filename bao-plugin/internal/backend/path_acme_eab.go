package backend

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

const (
	defaultEABTTL = 24 * time.Hour
	maxEABTTL     = 720 * time.Hour
)

func (b *backend) eabRoutes() []route {
	id := field(framework.TypeString, "The ID of the credentials, which becomes that of their account.")
	names := field(framework.TypeCommaStringSlice, "The names that the account may have certificates for, as patterns like those of a key. Empty means all that the tenant, or the caller's role, has.")
	credentials := fields{
		"id":         id,
		"names":      names,
		"key":        field(framework.TypeString, "The MAC key, in base64url. It is shown only once."),
		"directory":  field(framework.TypeString, "The URL of the ACME directory."),
		"expiration": field(framework.TypeInt64, "When the credentials end unless they are used, in Unix seconds."),
	}
	account := fields{
		"id":                  id,
		"names":               names,
		"status":              field(framework.TypeString, "valid or deactivated."),
		"contact":             field(framework.TypeStringSlice, "The contacts that the client gave. The engine sends no mail."),
		"thumbprint":          field(framework.TypeString, "The SHA-256 thumbprint of the account's key (RFC 7638), in base64url."),
		"further_thumbprints": field(framework.TypeStringSlice, "Those of the keys that the client registered in parallel."),
		"role":                field(framework.TypeString, "The role that limits the account, if a workload made it."),
		"entity_id":           field(framework.TypeString, "That workload."),
		"created_at":          field(framework.TypeString, "When the account was registered."),
		"expiration":          field(framework.TypeInt64, "When the account is deleted unless it gets another certificate, in Unix seconds."),
	}
	var routes []route
	for _, d := range doors {
		takes := fields{"names": names, "ttl": field(framework.TypeDurationSecond, "How long the credentials can wait to be used. The default is 24h, and the most 720h.")}
		if d.bound {
			takes["role"] = field(framework.TypeString, "For a workload with several roles in the tenant: the one that the account is made under.")
		}
		routes = append(routes, route{
			pattern:  d.pattern + "/acme-eab",
			name:     d.name + "-acme-eab",
			segments: d.segments,
			synopsis: "Credentials for one ACME account.",
			help:     "Each write makes a new external account binding. It ties one account to the tenant, and to names and the caller's role.",
			operations: map[logical.Operation]operation{
				logical.UpdateOperation: {summary: "Get credentials for one ACME account.", takes: takes, returns: credentials, handle: b.withinShare(d, b.invite)},
			},
		}, route{
			pattern:    d.pattern + "/acme-accounts/?",
			name:       d.name + "-acme-accounts",
			segments:   d.segments,
			synopsis:   "A tenant's ACME accounts.",
			help:       "Lists the IDs of the accounts, in pages.",
			operations: listing("List a tenant's ACME accounts.", b.namesWithin(d, b.accountIDs)),
		}, route{
			pattern:  d.pattern + "/acme-accounts/" + segment("id"),
			name:     d.name + "-acme-account",
			segments: d.segments.with(fields{"id": id}),
			synopsis: "One ACME account.",
			help:     "Deleting deactivates the account, or cancels credentials that are not used yet. Certificates stay valid.",
			operations: map[logical.Operation]operation{
				logical.ReadOperation:   {summary: "Read an ACME account.", returns: account, handle: b.within(d, b.readAccount)},
				logical.DeleteOperation: {summary: "Deactivate an ACME account.", handle: b.within(d, b.deactivateAccount)},
			},
		})
	}
	return routes
}

func (b *backend) invite(ctx context.Context, c *call, access *tenancy.Scope) (*logical.Response, error) {
	var (
		names []scope.Entry
		ttl   time.Duration
	)
	setNames(c, access.Tenant, &names)
	setDuration(c, "ttl", &ttl)
	switch {
	case !access.Config.ACME:
		return nil, errACMEOff
	case c.err != nil:
		return nil, c.err
	case ttl > maxEABTTL:
		return nil, refusal.Invalid("ttl: credentials wait at most 720h: give a shorter time, which does not limit the account")
	}
	// The role lends names to an account as it would to a key.
	reach := site.Key{Names: names}
	if err := cmp.Or(site.CheckPatterns(names), lend(access.Workload, get[string](c, "role"), &reach)); err != nil {
		return nil, err
	}
	var holder acmestore.Holder
	if reach.Holder != nil {
		role, err := access.Role(ctx, reach.Holder.Role)
		if err != nil {
			return nil, err
		}
		holder = acmestore.Holder{EntityID: reach.Holder.EntityID, Role: role.Name, RoleID: role.ID}
	} else if access.Caller != nil {
		holder.Administrator = access.Caller.EntityID
	}
	desk := b.enrollment.Open(access.Tenant.ID)
	defer desk.Close()
	account, err := desk.Invite(ctx, names, holder, cmp.Or(ttl, defaultEABTTL))
	if err != nil {
		return nil, err
	}
	return &logical.Response{Data: map[string]any{
		"id":         string(account.ID),
		"key":        base64.RawURLEncoding.EncodeToString(account.Secret),
		"directory":  access.Config.BaseURL + "/" + acmeDirectory,
		"names":      texts(reach.Names),
		"expiration": account.EndsAt.Unix(),
	}}, nil
}

func (b *backend) accountIDs(scope *tenancy.Scope, ctx context.Context) ([]string, error) {
	byHolder, err := b.enrollment.Registered(ctx, scope.Tenant.ID)
	if err != nil {
		return nil, err
	}
	var all []string
	for holder, ids := range byHolder {
		switch gone, err := b.holderLeft(ctx, scope, holder); {
		case err != nil:
			return nil, err
		case !gone:
			all = append(all, ids...)
		}
	}
	slices.Sort(all)
	return all, nil
}

// tenantAccount returns nil for another tenant's account, as for an unknown one.
func (b *backend) tenantAccount(ctx context.Context, c *call, scope *tenancy.Scope) (*acmestore.Account, error) {
	id := acmestore.ID(get[string](c, "id"))
	if id.Tenant() != scope.Tenant.ID {
		return nil, nil
	}
	return b.enrollment.Account(ctx, id)
}

func (b *backend) readAccount(ctx context.Context, c *call, scope *tenancy.Scope) (*logical.Response, error) {
	account, err := b.tenantAccount(ctx, c, scope)
	gone := account == nil || !account.Registered()
	if !gone {
		gone, err = b.holderLeft(ctx, scope, account.Holder)
	}
	if gone || err != nil {
		return nil, cmp.Or(err, acmestore.NoAccount(acmestore.ID(get[string](c, "id"))))
	}
	further := []string{}
	for _, key := range account.FurtherKeys {
		further = append(further, key.Thumbprint())
	}
	return &logical.Response{Data: map[string]any{
		"id":                  string(account.ID),
		"names":               texts(account.Names),
		"status":              string(account.Status()),
		"contact":             orEmpty(account.Contact),
		"thumbprint":          account.Key.Thumbprint(),
		"further_thumbprints": further,
		"role":                account.Holder.Role,
		"entity_id":           account.Holder.EntityID,
		"created_at":          account.CreatedAt.Format(time.RFC3339),
		"expiration":          account.EndsAt.Unix(),
	}}, nil
}

func (b *backend) deactivateAccount(ctx context.Context, c *call, scope *tenancy.Scope) (*logical.Response, error) {
	desk := b.enrollment.Open(scope.Tenant.ID)
	defer desk.Close()
	account, err := b.tenantAccount(ctx, c, scope)
	switch {
	case account == nil:
	case account.Registered():
		_, err = desk.Deactivate(ctx, account.ID)
	default:
		err = desk.Remove(ctx, account.ID)
	}
	return nil, err
}
