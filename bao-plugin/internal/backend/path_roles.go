package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

func (b *backend) roleRoutes() []route {
	settings := fields{
		"entity_ids": field(framework.TypeCommaStringSlice, "The IDs of the identity entities that have the role."),
		"group_ids":  field(framework.TypeCommaStringSlice, "The IDs of the identity groups whose members have the role."),
		"names":      field(framework.TypeCommaStringSlice, "The names that the role may publish and have certificates for, as patterns like those of a key. An address is covered by the name of its PTR. Required."),
		"types":      field(framework.TypeCommaStringSlice, "The record types that the role's creds may change. Empty means all."),
	}
	nameField := field(framework.TypeString, "The role's name: one DNS label in lower case.")
	role := settings.with(fields{"name": nameField})
	var routes []route
	for _, d := range doors {
		operations := map[logical.Operation]operation{logical.ReadOperation: {summary: "Read a role.", returns: role, handle: b.within(d, readRole)}}
		if !d.bound {
			operations[logical.UpdateOperation] = operation{summary: "Make or change a role. The creds that it would no longer give stop.", takes: settings, returns: role, handle: b.writeRole}
			operations[logical.DeleteOperation] = operation{summary: "Delete a role. Its creds and ACME accounts stop, and its certificates and records stay.", handle: b.deleteRole}
		}
		routes = append(routes, route{
			pattern:    d.pattern + "/roles/?",
			name:       d.name + "-roles",
			segments:   d.segments,
			synopsis:   "A tenant's roles.",
			help:       "Lists the names of the roles, in pages.",
			operations: listing("List a tenant's roles.", b.namesWithin(d, (*tenancy.Scope).Roles)),
		}, route{
			pattern:    d.pattern + "/roles/" + segment("role"),
			name:       d.name + "-role",
			segments:   d.segments.with(fields{"role": nameField}),
			synopsis:   "A workload's share of a tenant.",
			help:       "A caller with a role can read self, and use sign, creds, acme-eab and revoke within the role's names and types. Only the operator writes roles.",
			operations: operations,
		})
	}
	return routes
}

func readRole(ctx context.Context, c *call, scope *tenancy.Scope) (*logical.Response, error) {
	role, err := scope.Role(ctx, get[string](c, "role"))
	if err != nil {
		return nil, err
	}
	return roleResponse(role), nil
}

func (b *backend) writeRole(ctx context.Context, c *call) (*logical.Response, error) {
	var owner site.Tenant
	role, err := b.registry.WriteRole(ctx, get[string](c, "tenant"), get[string](c, "role"), func(tenant site.Tenant, role *site.Role) error {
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
	b.warnOfUnknownEntities(c, response)
	if owner.SharesCallers(role) {
		response.AddWarning("the tenant itself lists one of the role's entities or groups, and a role does not limit an administrator: take it out of the tenant's entity_ids or group_ids")
	}
	return response, nil
}

func setScope(c *call, tenant site.Tenant, names *[]scope.Entry, types *[]rrtype.Type) {
	setNames(c, tenant, names)
	setList(c, "types", types, parseType)
}

func setNames(c *call, tenant site.Tenant, names *[]scope.Entry) {
	zones := texts(tenant.Zones())
	setList(c, "names", names, func(text string) (scope.Entry, error) { return parseEntry(text, zones) })
}

func (b *backend) deleteRole(ctx context.Context, c *call) (*logical.Response, error) {
	return nil, b.registry.DeleteRole(ctx, get[string](c, "tenant"), get[string](c, "role"))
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

func parseEntry(text string, zones []string) (scope.Entry, error) {
	entry, err := scope.ParseEntry(text, zones)
	if err != nil {
		return entry, refusal.Invalid("%s %v", refusal.Quote(text), err)
	}
	return entry, nil
}

func parseType(text string) (rrtype.Type, error) {
	t, known := rrtype.Parse(text)
	switch {
	case !known:
		return 0, refusal.Invalid("%s is not a record type: give names such as A,AAAA,TXT, or a number as in TYPE65280", refusal.Quote(text))
	case !t.Storable():
		return 0, refusal.Invalid("no record in a zone has type %s: name the types to allow, or leave types empty for all", t)
	}
	return t, nil
}
