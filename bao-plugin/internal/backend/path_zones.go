package backend

import (
	"context"
	"maps"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

func (b *backend) zoneRoutes() []route {
	settings := fields{
		"pools":       field(framework.TypeCommaStringSlice, "Which of the tenant's pools serve the zone. Empty means all of them, also those that the tenant joins later."),
		"description": field(framework.TypeString, "What the zone is for, on one line."),
		"metadata":    field(framework.TypeKVPairs, "Notes, as key=value pairs. A write replaces them all."),
	}
	nameField := field(framework.TypeString, "The zone's full name, in lower case and with no final dot.")
	zone := settings.with(fields{"name": nameField})
	takes := settings.with(fields{"force": field(framework.TypeBool, "Allow a change that takes the zone out of a pool, which deletes its records there.")})
	var routes []route
	for _, d := range doors {
		routes = append(routes, route{
			pattern:    d.pattern + "/zones/?",
			name:       d.name + "-zones",
			segments:   d.segments,
			synopsis:   "A tenant's further zones.",
			help:       "Lists their names, in pages. The tenant's own zone and its reverse zones are not among them.",
			operations: listing("List a tenant's further zones.", b.namesWithin(d, furtherZoneNames)),
		}, route{
			pattern:  d.pattern + "/zones/" + segment("zone"),
			name:     d.name + "-zone",
			segments: d.segments.with(fields{"zone": nameField}),
			synopsis: "A further zone of a tenant.",
			help:     "It lies below the tenant's own zone, or at or below an entry of allowed_zones. The tenant's keys update it, and sign takes it in zone.",
			operations: map[logical.Operation]operation{
				logical.ReadOperation:   {summary: "Read a further zone.", returns: zone, handle: b.within(d, readZone)},
				logical.UpdateOperation: {summary: "Make or change a further zone.", takes: takes, returns: zone, handle: b.changingZone(d, b.writeZone)},
				logical.DeleteOperation: {summary: "Delete a further zone and its records, and revoke the certificates that need it.", handle: b.changingZone(d, b.deleteZone)},
			},
		})
	}
	return routes
}

func furtherZoneNames(scope *tenancy.Scope, _ context.Context) ([]string, error) {
	return texts(scope.Tenant.ForwardZones()[1:]), nil
}

func readZone(_ context.Context, c *call, scope *tenancy.Scope) (*logical.Response, error) {
	name, err := site.ParseZoneName(get[string](c, "zone"))
	if err != nil {
		return nil, err
	}
	if _, found := scope.Tenant.FurtherZone(name); !found {
		return nil, refusal.NotFound("tenant %s has no further zone %s: list zones/ to see those that it has", scope.Tenant.Name, name)
	}
	return zoneResponse(scope.Tenant, name), nil
}

type zoneChange func(context.Context, *call, tenancy.Actor, hostname.Name) (*logical.Response, error)

// changingZone admits the caller as within does, and then lets go of the tenant, which the change must have to itself.
func (b *backend) changingZone(d door, change zoneChange) handler {
	return func(ctx context.Context, c *call) (*logical.Response, error) {
		var actor tenancy.Actor
		scope, err := b.reach(ctx, c, d, func(ctx context.Context, tenant string, caller *site.Caller) (*tenancy.Scope, error) {
			actor = tenancy.Actor{Tenant: tenant, Caller: caller}
			return b.registry.Hold(ctx, tenant, caller)
		})
		if err != nil {
			return nil, err
		}
		scope.Release()
		name, err := site.ParseZoneName(get[string](c, "zone"))
		if err != nil {
			return nil, err
		}
		return change(ctx, c, actor, name)
	}
}

func (b *backend) writeZone(ctx context.Context, c *call, actor tenancy.Actor, name hostname.Name) (*logical.Response, error) {
	tenant, err := b.registry.WriteZone(ctx, actor, name, get[bool](c, "force"), func(zone *site.Zone) error {
		setList(c, "pools", &zone.Pools, verbatim)
		set(c, "description", &zone.Description, verbatim)
		setNotes(c, "metadata", &zone.Metadata)
		return c.err
	})
	if err != nil {
		return nil, err
	}
	return zoneResponse(tenant, name), nil
}

func (b *backend) deleteZone(ctx context.Context, _ *call, actor tenancy.Actor, name hostname.Name) (*logical.Response, error) {
	return nil, b.registry.DeleteZone(ctx, actor, name)
}

func zoneResponse(tenant site.Tenant, name hostname.Name) *logical.Response {
	zone, _ := tenant.FurtherZone(name)
	return &logical.Response{Data: map[string]any{
		"name":        name.String(),
		"pools":       tenant.PoolsOf(name),
		"description": zone.Description,
		"metadata":    notes(zone.Metadata),
	}}
}

func setNotes(c *call, name string, into *map[string]string) {
	if pairs, sent := lookup[map[string]string](c, name); sent {
		*into = pairs
	}
}

// notes returns pairs for a response, where none is {} and not null.
func notes(pairs map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, pairs)
	return all
}
