package backend

import (
	"context"
	"fmt"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/issuers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// zonePaths serves a tenant's zones/.
type zonePaths struct {
	sessions sessions
	tenants  tenancy.Tenants
	issuers  *issuers.Store
}

func (p zonePaths) routes() []route {
	settings := fields{
		"pools": field(framework.TypeCommaStringSlice, "Which of the tenant's pools serve the zone. "+
			"Empty means all of them, also those that the tenant joins later."),
		"description": field(framework.TypeString, "What the zone is for, on one line."),
		"metadata":    field(framework.TypeKVPairs, "Notes, as key=value pairs. A write replaces them all."),
	}
	nameField := field(framework.TypeString, "The zone's full name, in lower case and with no final dot.")
	zone := settings.with(fields{"name": nameField})
	takes := settings.with(fields{
		"force": field(framework.TypeBool, "Allow a change that takes the zone out of a pool, which deletes its records there."),
	})
	var routes []route
	for _, prefix := range tenantPrefixes {
		routes = append(routes, route{
			pattern:    prefix.pattern + "/zones/?",
			name:       prefix.name + "-zones",
			segments:   prefix.segments,
			synopsis:   "A tenant's further zones.",
			help:       "Lists their names, in pages. The tenant's own zone and its reverse zones are not among them.",
			operations: zoneColumns.listing("List a tenant's further zones.", p.sessions.forAdministrators(prefix, listZones)),
		}, route{
			pattern:  prefix.pattern + "/zones/" + segment("zone"),
			name:     prefix.name + "-zone",
			segments: prefix.segments.with(fields{"zone": nameField}),
			synopsis: "A further zone of a tenant.",
			help: "It lies below the tenant's own zone, or at or below an entry of allowed_zones. " +
				"The tenant's keys update it, and sign takes it in zone.",
			operations: operations{
				logical.ReadOperation: {
					summary: "Read a further zone.", returns: zone, handle: p.sessions.forAdministrators(prefix, readZone),
				},
				logical.UpdateOperation: {
					summary: "Make or change a further zone.", takes: takes, returns: zone,
					handle: p.changingZone(prefix, p.writeZone),
				},
				logical.DeleteOperation: {summary: "Delete a further zone and its records, " +
					"and revoke the certificates that need it.", handle: p.changingZone(prefix, p.deleteZone)},
			},
		})
	}
	return routes
}

var zoneColumns = columns{"pools", "description"}

func listZones(_ context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	return zoneColumns.page(c, texts(session.Tenant.ForwardZones()[1:]), func(text string) (map[string]any, error) {
		name, err := site.ParseZoneName(text)
		return zoneResponse(session.Tenant, name).Data, err
	})
}

func readZone(_ context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	name, err := site.ParseZoneName(get[string](c, "zone"))
	if err != nil {
		return nil, err
	}
	if _, found := session.Tenant.FurtherZone(name); !found {
		return nil, refusal.NotFound("tenant %s has no further zone %s: list zones/ to see those that it has", session.Tenant.Name, name)
	}
	return zoneResponse(session.Tenant, name), nil
}

type zoneChange func(context.Context, *call, tenancy.Actor, hostname.Name) (*logical.Response, error)

// changingZone admits the caller as other paths do, but ends the session before the change, which locks the tenant.
func (p zonePaths) changingZone(prefix tenantPrefix, change zoneChange) handler {
	return inTurn(p.sessions, prefix, func(ctx context.Context, c *call, actor tenancy.Actor) (*logical.Response, error) {
		session, err := p.sessions.access.AsAdministrator(ctx, actor.Tenant, actor.Caller)
		if err != nil {
			return nil, err
		}
		session.Release()
		name, err := site.ParseZoneName(get[string](c, "zone"))
		if err != nil {
			return nil, err
		}
		return change(ctx, c, actor, name)
	})
}

func (p zonePaths) writeZone(ctx context.Context, c *call, actor tenancy.Actor, name hostname.Name) (*logical.Response, error) {
	tenant, err := p.tenants.WriteZone(ctx, actor, name, get[bool](c, "force"), func(zone *site.Zone) error {
		setList(c, "pools", &zone.Pools, verbatim)
		set(c, "description", &zone.Description, verbatim)
		setPairs(c, "metadata", &zone.Metadata)
		return c.err
	})
	if err != nil {
		return nil, err
	}
	response := zoneResponse(tenant, name)
	p.warnOfNameConstraints(ctx, name, response)
	return response, nil
}

// warnOfNameConstraints says nothing if there is no CA to ask, since the zone is made and needs none.
func (p zonePaths) warnOfNameConstraints(ctx context.Context, zone hostname.Name, response *logical.Response) {
	issuer, err := p.issuers.Active(ctx, api.UsageServer)
	if err != nil {
		return
	}
	if by := issuer.ForbidsZone(zone); by != nil {
		response.AddWarning(fmt.Sprintf("zone %s is outside the name constraints of CA %s, so it can have no certificates from this "+
			"engine: get them from another CA, or ask the operator for a CA that covers it. Its DNS is not affected",
			zone, ca.Describe(by)))
	}
}

func (p zonePaths) deleteZone(ctx context.Context, _ *call, actor tenancy.Actor, name hostname.Name) (*logical.Response, error) {
	return nil, p.tenants.DeleteZone(ctx, actor, name)
}

func zoneResponse(tenant site.Tenant, name hostname.Name) *logical.Response {
	zone, _ := tenant.FurtherZone(name)
	return &logical.Response{Data: map[string]any{
		"name":        name.String(),
		"pools":       tenant.PoolsOf(name),
		"description": zone.Description,
		"metadata":    pairsOrEmpty(zone.Metadata),
	}}
}
