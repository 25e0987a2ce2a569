package siteplan

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/declaration"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

// What the engine gives a new object, as far as the checks here need it.
var (
	newConfig = declaration.Fields{"tenant_prefix_length": "24"}
	newPool   = declaration.Fields{"refresh": "3600", "retry": "600", "expire": "1209600"}
	newTenant = declaration.Fields{"pools": `["default"]`}
)

// required is the fields without which the engine makes no object of a kind.
var required = map[string][]string{"pool": {"nameservers", "addresses"}, "peer": {"address"}, "role": {"names"}}

func (p *planner) planConfig(ctx context.Context, site *declaration.Site, tenants int) error {
	live, err := p.read(ctx, p.client.Path("config"))
	if err != nil {
		return err
	}
	p.config = merged(newConfig, live)
	if site.Config != nil {
		p.config = merged(p.config, site.Config.Fields)
		p.write("config", "config", live, site.Config.Fields, nil)
	}
	if p.config["domain"] == "" {
		return fault.Usage("the site has no domain yet: give the file a config section with domain")
	}
	for _, field := range []string{"domain", "tenant_network", "tenant_prefix_length"} {
		fixed := tenants > 0 && (field == "domain" || live["tenant_network"].Text() != "")
		if fixed && site.Config != nil && p.config[field] != live[field] {
			p.refuse(*site.Config, "config: %s cannot change from %s while tenants exist: check that this is the right site, or delete them first", field, live[field])
		}
	}
	return nil
}

func (p *planner) planPools(ctx context.Context, site *declaration.Site) error {
	for _, pool := range site.Lists["pools"] {
		live, path := p.pools[pool.Name], "pools/"+pool.Name
		next := merged(merged(newPool, live), pool.Fields)
		seconds := func(field string) int64 { return declaration.As[int64](next[field]) }
		if least := seconds("refresh") + seconds("retry"); seconds("expire") < least {
			p.refuse(pool, "pool %s: expire is less than refresh plus retry: give at least %d seconds", pool.Name, least)
		}
		p.require("pool", pool, next)
		p.write("pool", path, live, pool.Fields, nil)
		p.pools[pool.Name] = next
		if err := p.planParts(ctx, path, pool, live != nil, "peer", nil); err != nil {
			return err
		}
	}
	return nil
}

// prunePools takes the tenants as the plan leaves them, pruned or not.
func (p *planner) prunePools(ctx context.Context, site *declaration.Site, tenants map[string]declaration.Fields) error {
	for _, name := range undeclared(site.Object, "pools", p.pools) {
		for _, tenant := range slices.Sorted(maps.Keys(tenants)) {
			if p.Prune && slices.Contains(tenants[tenant]["pools"].List(), name) {
				p.refuse(site.Object, "--prune would delete pool %s, which tenant %s is in: declare the pool, or move the tenant", name, tenant)
				break
			}
		}
		peers, err := engine.List(ctx, p.client, p.client.Path("pools/"+name+"/peers"))
		if err != nil {
			return err
		}
		for _, peer := range peers {
			p.deletions = append(p.deletions, p.deletion("peer", "pools/"+name+"/peers/"+peer))
		}
		p.deletions = append(p.deletions, p.deletion("pool", "pools/"+name))
	}
	return nil
}

func (p *planner) require(kind string, o declaration.Object, next declaration.Fields) {
	for _, field := range required[kind] {
		if next[field] == "" {
			p.refuse(o, "%s %s is new, and needs %s", kind, o.Name, field)
		}
	}
}

// partCheck checks a tenant's peer, role or zone, and returns what its write takes away.
type partCheck func(part declaration.Object, live declaration.Fields) (loses []string)

// planParts plans the peers, roles or zones of a pool or a tenant.
func (p *planner) planParts(ctx context.Context, path string, owner declaration.Object, exists bool, kind string, check partCheck) error {
	list := kind + "s"
	parts, listed := owner.Lists[list]
	path += "/" + list
	var live map[string]declaration.Fields
	if listed && exists {
		var err error
		if live, err = p.readAll(ctx, path); err != nil {
			return err
		}
	}
	for _, part := range parts {
		var loses []string
		if check != nil {
			loses = check(part, live[part.Name])
		}
		p.require(kind, part, merged(live[part.Name], part.Fields))
		p.write(kind, path+"/"+part.Name, live[part.Name], part.Fields, loses)
	}
	for _, name := range undeclared(owner, list, live) {
		p.deletions = append(p.deletions, p.deletion(kind, path+"/"+name))
	}
	return nil
}

// within reports whether a name is a zone, or lies below it. Neither has a final dot, an escape or upper case.
func within(name, zone string) bool { return name == zone || strings.HasSuffix(name, "."+zone) }

func withinAny(name string, zones []string) bool {
	return slices.ContainsFunc(zones, func(zone string) bool { return within(name, zone) })
}
