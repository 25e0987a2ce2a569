package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// rolePaths serves a tenant's roles/.
type rolePaths struct {
	sessions   sessions
	roles      tenancy.Roles
	identities tenancy.Identities
}

func (p rolePaths) routes() []route {
	settings := fields{
		"entity_ids": field(framework.TypeCommaStringSlice, "The IDs of the identity entities that have the role."),
		"group_ids":  field(framework.TypeCommaStringSlice, "The IDs of the identity groups whose members have the role."),
		"names": field(framework.TypeCommaStringSlice, "The names that the role may publish and have certificates for, "+
			"as patterns like those of a key. An address is covered by the name of its PTR. Required."),
		"types": field(framework.TypeCommaStringSlice, "The record types that the role's creds may change. Empty means all."),
	}
	nameField := field(framework.TypeString, "The role's name: one DNS label in lower case.")
	role := settings.with(fields{"name": nameField})
	var routes []route
	for _, prefix := range tenantPrefixes {
		ops := operations{logical.ReadOperation: {
			summary: "Read a role.", returns: role, handle: p.sessions.forAdministrators(prefix, readRole),
		}}
		if prefix.operator {
			ops[logical.UpdateOperation] = operation{
				summary: "Make or change a role. The creds that it would no longer give stop.", takes: settings, returns: role,
				handle: p.writeRole,
			}
			ops[logical.DeleteOperation] = operation{
				summary: "Delete a role. Its creds and ACME accounts stop, and its certificates and records stay.", handle: p.deleteRole,
			}
		}
		routes = append(routes, route{
			pattern:    prefix.pattern + "/roles/?",
			name:       prefix.name + "-roles",
			segments:   prefix.segments,
			synopsis:   "A tenant's roles.",
			help:       "Lists the names of the roles, in pages.",
			operations: roleColumns.listing("List a tenant's roles.", p.sessions.forAdministrators(prefix, listRoles)),
		}, route{
			pattern:  prefix.pattern + "/roles/" + segment("role"),
			name:     prefix.name + "-role",
			segments: prefix.segments.with(fields{"role": nameField}),
			synopsis: "A workload's share of a tenant.",
			help: "A caller with a role can read self, and use sign, creds, acme-eab and revoke within the role's names and types. " +
				"Only the operator writes roles.",
			operations: ops,
		})
	}
	return routes
}

var roleColumns = columns{"names", "types", "entity_ids", "group_ids"}

func listRoles(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	names, err := session.RoleNames(ctx)
	if err != nil {
		return nil, err
	}
	return roleColumns.page(c, names, func(name string) (map[string]any, error) {
		role, err := session.Role(ctx, name)
		return roleResponse(role).Data, err
	})
}

func readRole(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	role, err := session.Role(ctx, get[string](c, "role"))
	if err != nil {
		return nil, err
	}
	return roleResponse(role), nil
}

func (p rolePaths) writeRole(ctx context.Context, c *call) (*logical.Response, error) {
	var owner site.Tenant
	role, err := p.roles.Write(ctx, get[string](c, "tenant"), get[string](c, "role"), func(tenant site.Tenant, role *site.Role) error {
		owner = tenant
		setList(c, "entity_ids", &role.EntityIDs, verbatim)
		setList(c, "group_ids", &role.GroupIDs, verbatim)
		setScope(c, tenant, &role.Names, &role.Types)
		return c.err
	})
	if err != nil {
		return nil, err
	}
	response := roleResponse(role)
	warnOfUnknownEntities(p.identities, c, response)
	if owner.SharesCallers(role) {
		response.AddWarning("the tenant itself lists one of the role's entities or groups, and a role does not limit an administrator: " +
			"take it out of the tenant's entity_ids or group_ids")
	}
	return response, nil
}

func (p rolePaths) deleteRole(ctx context.Context, c *call) (*logical.Response, error) {
	return nil, p.roles.Delete(ctx, get[string](c, "tenant"), get[string](c, "role"))
}

func roleResponse(role site.Role) *logical.Response {
	return &logical.Response{Data: map[string]any{
		"name":       role.Name,
		"entity_ids": orEmpty(role.EntityIDs),
		"group_ids":  orEmpty(role.GroupIDs),
		"names":      texts(role.Names),
		"types":      texts(role.Types),
	}}
}
