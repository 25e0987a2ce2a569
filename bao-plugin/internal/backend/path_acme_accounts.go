package backend

import (
	"context"
	"encoding/base64"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmeapi"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// acmeAccountPaths serves a tenant's acme-eab and acme-accounts/.
type acmeAccountPaths struct {
	sessions   sessions
	accounts   acmeapi.Accounts
	requesters requesters
}

func (p acmeAccountPaths) routes() []route {
	id := field(framework.TypeString, "The ID of the credentials, which becomes that of their account.")
	names := field(framework.TypeCommaStringSlice,
		"The names that the account may have certificates for, as patterns like those of a key. "+
			"Empty means all that the tenant, or the caller's role, has.")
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
		"requested_by":        field(framework.TypeString, "Who got the account's credentials."),
		"created_at":          field(framework.TypeString, "When the account was registered."),
		"expiration": field(framework.TypeInt64,
			"When the account is deleted unless it gets another certificate, in Unix seconds."),
	}
	var routes []route
	for _, prefix := range tenantPrefixes {
		takes := fields{
			"names": names,
			"ttl": field(framework.TypeDurationSecond,
				"How long the credentials can wait to be used. The default is 24h, and the most 720h."),
		}
		if !prefix.operator {
			takes["role"] = field(framework.TypeString,
				"For a workload with several roles in the tenant: the one that the account is made under.")
		}
		routes = append(routes, route{
			pattern:  prefix.pattern + "/acme-eab",
			name:     prefix.name + "-acme-eab",
			segments: prefix.segments,
			synopsis: "Credentials for one ACME account.",
			help:     "Each write makes a new external account binding. It ties one account to the tenant, names and the caller's role.",
			operations: operations{
				logical.UpdateOperation: {
					summary: "Get credentials for one ACME account.", takes: takes, returns: credentials,
					handle: p.sessions.forMembers(prefix, p.newCredentials),
				},
			},
		}, route{
			pattern:    prefix.pattern + "/acme-accounts/?",
			name:       prefix.name + "-acme-accounts",
			segments:   prefix.segments,
			synopsis:   "A tenant's ACME accounts.",
			help:       "Lists the IDs of the accounts, in pages.",
			operations: accountColumns.listing("List a tenant's ACME accounts.", p.sessions.forAdministrators(prefix, p.listAccounts)),
		}, route{
			pattern:  prefix.pattern + "/acme-accounts/" + segment("id"),
			name:     prefix.name + "-acme-account",
			segments: prefix.segments.with(fields{"id": id}),
			synopsis: "One ACME account.",
			help:     "Deleting deactivates the account, or cancels credentials that are not used yet. Certificates stay valid.",
			operations: operations{
				logical.ReadOperation: {
					summary: "Read an ACME account.", returns: account,
					handle: p.sessions.forAdministrators(prefix, p.readAccount),
				},
				logical.DeleteOperation: {
					summary: "Deactivate an ACME account.", handle: p.sessions.forAdministrators(prefix, p.deactivateAccount),
				},
			},
		})
	}
	return routes
}

func (p acmeAccountPaths) newCredentials(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	var names []scope.Entry
	var ttl time.Duration
	setNames(c, session.Tenant, &names)
	setDuration(c, "ttl", &ttl)
	if c.err != nil {
		return nil, c.err
	}
	var err error
	session.Requester, err = p.requesters.of(c)
	if err != nil {
		return nil, err
	}
	credentials, err := p.accounts.NewCredentials(ctx, session, names, get[string](c, "role"), ttl)
	if err != nil {
		return nil, err
	}
	return &logical.Response{Data: map[string]any{
		"id":         string(credentials.ID),
		"key":        base64.RawURLEncoding.EncodeToString(credentials.Secret),
		"directory":  credentials.DirectoryURL,
		"names":      texts(credentials.Allowed),
		"expiration": credentials.EndsAt.Unix(),
	}}, nil
}

var accountColumns = columns{"status", "names", "contact", "role", "requested_by", "created_at", "expiration"}

func (p acmeAccountPaths) listAccounts(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	ids, err := p.accounts.IDs(ctx, session)
	if err != nil {
		return nil, err
	}
	return accountColumns.page(c, ids, func(id string) (map[string]any, error) {
		account, err := p.accounts.Store.Account(ctx, acmestore.ID(id))
		if account == nil {
			return nil, err
		}
		return accountResponse(account).Data, nil
	})
}

func (p acmeAccountPaths) readAccount(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	account, err := p.accounts.Get(ctx, session, acmestore.ID(get[string](c, "id")))
	if err != nil {
		return nil, err
	}
	return accountResponse(account), nil
}

func accountResponse(account *acmestore.Account) *logical.Response {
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
		"requested_by":        requesterName(account.Requester()),
	}}
}

func (p acmeAccountPaths) deactivateAccount(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	return nil, p.accounts.Deactivate(ctx, session, acmestore.ID(get[string](c, "id")))
}
