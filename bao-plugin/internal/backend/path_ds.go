package backend

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/delegation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// dsPaths serves ds, for a pool and for a tenant.
type dsPaths struct {
	sessions sessions
	pools    tenancy.Pools
	dnssec   tenancy.DNSSEC
}

func (p dsPaths) routes() []route {
	const help = "Needs no DNS server. It is refused until the zone is signed and caches have followed, since a DS would break it before."
	records := fields{
		"pool":   field(framework.TypeString, "The pool whose keys these are."),
		"ds":     field(framework.TypeString, "The DS records, in zone-file syntax. A zone has two during a rollover."),
		"dnskey": field(framework.TypeString, "The DNSKEY records that they stand for, which some registrars ask for instead."),
	}
	routes := []route{{
		pattern:  "pools/" + segment("pool") + "/dnssec/ds",
		name:     "pool-ds",
		segments: poolSegment,
		synopsis: "The DS records of a pool's zones.",
		help:     help,
		operations: operations{logical.ReadOperation: {
			summary: "Read the DS records for a parent zone.", returns: records, handle: p.readPoolDS,
			takes: fields{"zone": field(framework.TypeString, "Any zone of the pool. The default is all its site zones.")},
		}},
	}}
	for _, prefix := range tenantPrefixes {
		routes = append(routes, route{
			pattern:  prefix.pattern + "/ds",
			name:     prefix.name + "-ds",
			segments: prefix.segments,
			synopsis: "The DS records of a tenant's zone.",
			help:     help,
			operations: operations{logical.ReadOperation: {
				summary: "Read the DS records for a registrar.", returns: records,
				handle: p.sessions.forAdministrators(prefix, p.readTenantDS),
				takes: fields{
					"zone": field(framework.TypeString, "Any zone of the tenant. The default is its own zone."),
					"pool": field(framework.TypeString, "The pool that the parent delegates to. Needed if several serve the zone."),
				},
			}},
		})
	}
	return routes
}

func (p dsPaths) readPoolDS(ctx context.Context, c *call) (*logical.Response, error) {
	var zone hostname.Name
	set(c, "zone", &zone, hostname.Parse)
	if c.err != nil {
		return nil, c.err
	}
	pool, err := p.requirePool(ctx, get[string](c, "pool"))
	if err != nil {
		return nil, err
	}
	if zone.IsZero() {
		if len(pool.SiteZones) == 0 {
			return nil, refusal.Invalid("pool %s has no site zones: name a zone in zone, or read delegations with format=zone", pool.Name)
		}
		return p.dsResponse(ctx, pool, pool.SiteZones...)
	}
	served, err := p.pools.Serves(ctx, pool.Name, zone)
	if err != nil {
		return nil, err
	}
	if !served {
		return nil, refusal.NotFound("pool %s has no zone %s: name a site zone, or a zone of one of its tenants", pool.Name, zone)
	}
	return p.dsResponse(ctx, pool, zone)
}

func (p dsPaths) readTenantDS(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	tenant := session.Tenant
	var zone hostname.Name
	set(c, "zone", &zone, hostname.Parse)
	if c.err != nil {
		return nil, c.err
	}
	zone = cmp.Or(zone, tenant.Zone)
	if !slices.Contains(tenant.Zones(), zone) {
		return nil, refusal.NotFound("tenant %s has no zone %s: read the tenant to see those that it has", tenant.Name, zone)
	}
	named, serving := get[string](c, "pool"), tenant.PoolsOf(zone)
	if named != "" && !slices.Contains(serving, named) {
		return nil, refusal.Invalid("pool: %s does not serve %s: use one of %v", refusal.Quote(named), zone, serving)
	}
	if named == "" && len(serving) > 1 {
		return nil, refusal.Invalid("pool: %s is served by the pools %s, each with its own key, and the wrong DS would make it fail "+
			"validation: name the one that the parent delegates to in pool, or with tenantctl in --pool", zone, strings.Join(serving, ", "))
	}
	pool, err := p.requirePool(ctx, cmp.Or(named, serving[0]))
	if err != nil {
		return nil, err
	}
	return p.dsResponse(ctx, pool, zone)
}

func (p dsPaths) requirePool(ctx context.Context, name string) (site.Pool, error) {
	pool, err := p.pools.Get(ctx, name)
	if err != nil {
		return site.Pool{}, err
	}
	if pool == nil {
		return site.Pool{}, refusal.NotFound("there is no pool %s: list pools/ to see those that there are", name)
	}
	return *pool, nil
}

// dsResponse passes over a zone that cannot be signed, unless there is no other.
func (p dsPaths) dsResponse(ctx context.Context, pool site.Pool, names ...hostname.Name) (*logical.Response, error) {
	keys, err := p.dnssec.Get(ctx, pool.Name)
	if err != nil {
		return nil, err
	}
	anchors, err := keys.Anchors()
	if err != nil {
		return nil, err
	}
	var ds, dnskey strings.Builder
	for _, name := range names {
		zone := delegation.Zone{Name: name, Pool: &pool, Anchors: anchors}
		ds.WriteString(zone.DS())
		dnskey.WriteString(zone.DNSKEY())
	}
	if ds.Len() == 0 {
		return nil, refusal.New(api.CodeNotSigned, "zone %s stays unsigned, because its name leaves no room for NSEC3 records: "+
			"give its parent no DS, or use a shorter name", names[0])
	}
	return &logical.Response{Data: map[string]any{"pool": pool.Name, "ds": ds.String(), "dnskey": dnskey.String()}}, nil
}
