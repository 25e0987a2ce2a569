package backend

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// tenantPaths serves a tenant itself, for the operator and for its own callers.
type tenantPaths struct {
	sessions   sessions
	tenants    tenancy.Tenants
	pools      tenancy.Pools
	identities tenancy.Identities
}

func (p tenantPaths) routes() []route {
	settings := fields{
		"index": field(framework.TypeInt, "Which subnet of tenant_network the tenant owns, counted from 0. "+
			"Empty or null means none."),
		"networks": field(framework.TypeCommaStringSlice, "Further prefixes whose reverse zones the tenant owns: "+
			"IPv4 from /8 to /32, IPv6 from /8 to /124."),
		"pools": field(framework.TypeCommaStringSlice, "The pools that serve the tenant's zones. "+
			"The default is the pool named default."),
		"pool_attributes": field(framework.TypeKVPairs,
			"In place of pools: key=value pairs that exactly one pool has among its attributes. "+
				"The pool is chosen when these change, and only then."),
		"allowed_zones": field(framework.TypeCommaStringSlice, "Names outside the domain, "+
			"at or below which the tenant may make further zones."),
		"entity_ids": field(framework.TypeCommaStringSlice, "The IDs of the identity entities that administer the tenant."),
		"group_ids":  field(framework.TypeCommaStringSlice, "The IDs of the identity groups whose members administer the tenant."),
		"allow_update_from": field(framework.TypeCommaStringSlice, "The prefixes or addresses that DNS updates may come from. "+
			"Empty means anywhere."),
		"auto_ptr": field(framework.TypeBool, "Whether PTRs in the tenant's reverse zones follow its A and AAAA records."),
		"allow_subdomains": field(framework.TypeBool, "Whether certificates may have names more than one label below the tenant's zone, "+
			"such as api.ocp4."),
		"allow_wildcards": field(framework.TypeBool, "Whether certificates may have wildcards. "+
			"One below the first level, such as *.apps.ocp4, needs allow_subdomains too."),
		"allow_apex":         field(framework.TypeBool, "Whether certificates may have the name of the zone itself, whose label is @."),
		"allow_ip_sans":      field(framework.TypeBool, "Whether certificates may have addresses from the tenant's subnet and networks."),
		"allow_client_certs": field(framework.TypeBool, "Whether the tenant may have client certificates, by sign with usage=client."),
		"max_records": field(framework.TypeInt, "The most records that the tenant may have in a pool. "+
			"The default is 10000, and 0 is unlimited."),
		"max_bytes": field(framework.TypeString, "The most bytes that the tenant's records may take in a pool: a number, "+
			"or a size such as 64MiB, which is the default. 0 is unlimited."),
		"max_update_rate": field(framework.TypeInt, "The most DNS updates in a second. The default is 1000, and 0 is unlimited."),
		"max_keys": field(framework.TypeInt, "The most keys, counting creds that have not expired. "+
			"The default is 1000, and 0 is unlimited."),
		"max_certs": field(framework.TypeInt, "The most certificates on record. The default is 10000, and 0 is unlimited."),
		"max_zones": field(framework.TypeInt, "The most further zones. The default is 50, and 0 is unlimited."),
		"suspended": field(framework.TypeBool, "Whether the tenant's keys, creds, signing and ACME are stopped. "+
			"Its names go on resolving, and false brings all back with the same secrets."),
		"metadata": field(framework.TypeKVPairs, "The operator's notes, as key=value pairs. The tenant can read them. "+
			"A write replaces them all."),
	}
	tenant := settings.with(fields{
		"name":          tenantSegment["tenant"],
		"max_bytes":     field(framework.TypeInt, "The most bytes that the tenant's records may take in a pool. 0 is unlimited."),
		"zone":          field(framework.TypeString, "The tenant's own zone, <tenant>.<domain>."),
		"subnet":        field(framework.TypeString, "The subnet that index stands for, or empty."),
		"suspended_at":  field(framework.TypeString, "When the tenant was suspended, in RFC 3339. Empty unless it is."),
		"further_zones": field(framework.TypeStringSlice, "The zones under zones/."),
		"reverse_zones": field(framework.TypeStringSlice, "The reverse zones of subnet and networks."),
	})
	own := tenant.with(fields{
		"roles": field(framework.TypeMap, "For a workload, the names and types of each of its roles. Empty for an administrator."),
		"view":  field(framework.TypeMap, "For a workload, where its creds work: server, addresses, zones and primary."),
	})
	routes := []route{{
		pattern:    "tenants/?",
		name:       "tenants",
		synopsis:   "The tenants.",
		help:       "Lists the names of the tenants, in pages.",
		operations: p.tenantListing(),
	}, {
		pattern:  operatorPrefix.pattern,
		name:     operatorPrefix.name,
		segments: operatorPrefix.segments,
		synopsis: "A tenant: its zones, and who may act for it.",
		help:     "The first write makes the tenant's zones and its default key. A later write changes only the fields that it names.",
		operations: operations{
			logical.ReadOperation: {
				summary: "Read a tenant. The answer holds no secret.", returns: tenant,
				handle: p.sessions.forAdministrators(operatorPrefix, readTenant),
			},
			logical.UpdateOperation: {
				summary: "Onboard or change a tenant.",
				takes: settings.with(fields{
					"force": field(framework.TypeBool, "Allow a change that takes a zone away, or the tenant out of a pool. "+
						"The records there are deleted, and certificates for a zone or network that goes are revoked."),
				}),
				returns: tenant,
				handle:  p.writeTenant,
			},
			logical.DeleteOperation: {summary: "Delete a tenant, its zones, keys and roles, and revoke its certificates, " +
				"even if only the DNS servers still know it.", handle: p.deleteTenant},
		},
	}}
	for _, prefix := range []tenantPrefix{selfPrefix, asPrefix} {
		routes = append(routes, route{
			pattern:  prefix.pattern,
			name:     prefix.name,
			segments: prefix.segments,
			synopsis: "The caller's own tenant.",
			help: "The caller's entity, or one of its groups, must be listed by the tenant or by one of its roles. " +
				"A caller in several tenants uses as/<tenant> in place of self.",
			operations: operations{logical.ReadOperation: {
				summary: "Read the caller's tenant. A workload gets only the zones, networks, pools, opt-ins and its own roles.",
				returns: own,
				handle:  p.sessions.forMembers(prefix, p.readOwnTenant),
			}},
		})
	}
	return routes
}

func readTenant(_ context.Context, _ *call, session *tenancy.Session) (*logical.Response, error) {
	return tenantResponse(session.Tenant), nil
}

// workloadsView is what a workload reads of its tenant. A field that is not here stays hidden from it.
var workloadsView = []string{
	"name", "zone", "subnet", "networks", "reverse_zones", "further_zones", "pools", "auto_ptr",
	"allow_subdomains", "allow_wildcards", "allow_apex", "allow_ip_sans", "allow_client_certs", "suspended", "suspended_at",
}

func (p tenantPaths) readOwnTenant(ctx context.Context, _ *call, session *tenancy.Session) (*logical.Response, error) {
	response, roles := tenantResponse(session.Tenant), map[string]map[string][]string{}
	if session.Workload != nil {
		maps.DeleteFunc(response.Data, func(name string, _ any) bool { return !slices.Contains(workloadsView, name) })
		for _, role := range session.Workload.Roles {
			roles[role.Name] = map[string][]string{"names": texts(role.Names), "types": texts(role.Types)}
		}
	}
	response.Data["roles"], response.Data["view"] = roles, map[string]any{}
	if session.Workload == nil {
		return response, nil
	}
	view, err := p.firstView(ctx, session.Tenant)
	response.Data["view"] = view
	return response, err
}

// firstView describes the tenant's first pool, which creds are for, so that a workload can read its zones without a key.
// The primary is in each SOA, where it tells the view from the tenant's others. It is empty if it cannot.
func (p tenantPaths) firstView(ctx context.Context, tenant site.Tenant) (map[string]any, error) {
	first, err := p.pools.Get(ctx, tenant.Pools[0]) // The session keeps the tenant in the pool, so it exists.
	if err != nil {
		return nil, err
	}
	primary := first.Primary.String()
	for _, name := range tenant.Pools[1:] {
		other, err := p.pools.Get(ctx, name)
		if err != nil {
			return nil, err
		}
		if other.Primary == first.Primary {
			primary = ""
		}
	}
	return map[string]any{
		"server": first.UpdateServer.HostPort(), "addresses": hostPorts(first),
		"zones": texts(tenant.ZonesIn(first.Name)), "primary": primary,
	}, nil
}

func (p tenantPaths) writeTenant(ctx context.Context, c *call) (*logical.Response, error) {
	tenant, err := p.tenants.Write(ctx, get[string](c, "tenant"), get[bool](c, "force"), func(tenant *site.Tenant) error {
		setOptionalNumber(c, "index", &tenant.Index)
		setList(c, "networks", &tenant.Networks, network.ParseDelegable)
		setPlacement(c, tenant)
		setList(c, "allowed_zones", &tenant.AllowedZones, hostname.Parse)
		setList(c, "entity_ids", &tenant.EntityIDs, verbatim)
		setList(c, "group_ids", &tenant.GroupIDs, verbatim)
		setList(c, "allow_update_from", &tenant.AllowUpdateFrom, network.ParsePrefix)
		setNumber(c, "max_records", &tenant.MaxRecords)
		setSize(c, "max_bytes", &tenant.MaxBytes)
		setNumber(c, "max_update_rate", &tenant.MaxUpdateRate)
		setNumber(c, "max_keys", &tenant.MaxKeys)
		setNumber(c, "max_certs", &tenant.MaxCerts)
		setNumber(c, "max_zones", &tenant.MaxZones)
		setBool(c, "auto_ptr", &tenant.AutoPTR)
		setBool(c, "allow_subdomains", &tenant.AllowSubdomains)
		setBool(c, "allow_wildcards", &tenant.AllowWildcards)
		setBool(c, "allow_apex", &tenant.AllowApex)
		setBool(c, "allow_ip_sans", &tenant.AllowIPSANs)
		setBool(c, "allow_client_certs", &tenant.AllowClientCerts)
		setBool(c, "suspended", &tenant.Suspended)
		setPairs(c, "metadata", &tenant.Metadata)
		return c.err
	})
	if err != nil {
		return nil, err
	}
	response := tenantResponse(tenant)
	warnOfUnknownEntities(p.identities, c, response)
	if pool, err := p.pools.Get(ctx, tenant.Pools[0]); err == nil && pool != nil && !tenant.MatchesPool(*pool) {
		response.AddWarning(fmt.Sprintf("pool %s no longer has the tenant's pool_attributes, and the tenant stays there: "+
			"to move it, write pools with force=true", pool.Name))
	}
	return response, nil
}

func setPlacement(c *call, tenant *site.Tenant) {
	named, described := len(get[[]string](c, "pools")) > 0, len(get[map[string]string](c, "pool_attributes")) > 0
	switch {
	case named && described:
		c.fail("pools", refusal.Invalid("pool_attributes was sent too: send only one of them"))
	case named:
		setList(c, "pools", &tenant.Pools, verbatim)
		tenant.PoolAttributes = nil
	case described:
		setPairs(c, "pool_attributes", &tenant.PoolAttributes)
	default: // Either may have been sent empty.
		setList(c, "pools", &tenant.Pools, verbatim)
		setPairs(c, "pool_attributes", &tenant.PoolAttributes)
	}
}

func warnOfUnknownEntities(identities tenancy.Identities, c *call, response *logical.Response) {
	for _, id := range get[[]string](c, "entity_ids") {
		if state, err := identities.Entity(id); err == nil && state == tenancy.EntityDeleted {
			response.AddWarning(fmt.Sprintf("entity_ids: there is no entity with the ID %s: "+
				"read identity/entity/name/<name> for an entity's ID", refusal.Quote(id)))
		}
	}
}

func (p tenantPaths) deleteTenant(ctx context.Context, c *call) (*logical.Response, error) {
	return nil, p.tenants.Delete(ctx, get[string](c, "tenant"))
}

func tenantResponse(tenant site.Tenant) *logical.Response {
	return &logical.Response{Data: map[string]any{
		"name":               tenant.Name,
		"zone":               tenant.Zone.String(),
		"index":              tenant.Index,
		"subnet":             prefixText(tenant.Subnet),
		"networks":           texts(tenant.Networks),
		"reverse_zones":      texts(tenant.ReverseZones),
		"pools":              tenant.Pools,
		"entity_ids":         orEmpty(tenant.EntityIDs),
		"group_ids":          orEmpty(tenant.GroupIDs),
		"allow_update_from":  texts(tenant.AllowUpdateFrom),
		"auto_ptr":           tenant.AutoPTR,
		"allow_subdomains":   tenant.AllowSubdomains,
		"allow_wildcards":    tenant.AllowWildcards,
		"allow_apex":         tenant.AllowApex,
		"allow_ip_sans":      tenant.AllowIPSANs,
		"allow_client_certs": tenant.AllowClientCerts,
		"max_records":        tenant.MaxRecords,
		"max_bytes":          tenant.MaxBytes,
		"max_update_rate":    tenant.MaxUpdateRate,
		"max_keys":           tenant.MaxKeys,
		"max_certs":          tenant.MaxCerts,
		"max_zones":          tenant.MaxZones,
		"allowed_zones":      texts(tenant.AllowedZones),
		"further_zones":      texts(tenant.ForwardZones()[1:]),
		"pool_attributes":    pairsOrEmpty(tenant.PoolAttributes),
		"suspended":          tenant.Suspended,
		"suspended_at":       timeText(tenant.SuspendedAt),
		"metadata":           pairsOrEmpty(tenant.Metadata),
	}}
}
