package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

var poolSegment = fields{"pool": field(framework.TypeString, "The pool's name: one DNS label in lower case.")}

// poolPaths serves pools/.
type poolPaths struct {
	pools tenancy.Pools
}

func (p poolPaths) routes() []route {
	settings := fields{
		"nameservers": field(framework.TypeCommaStringSlice, "The host names in the NS set of every zone. Required. "+
			"None may lie in a tenant's zone."),
		"addresses": field(framework.TypeCommaStringSlice, "Where resolvers send queries, each as ip or ip:port. Required."),
		"update_server": field(framework.TypeString, "Where tenants send updates, and peers fetch zones: "+
			"an address or a host name, with or without a port. The default is the first address."),
		"primary": field(framework.TypeString, "The primary server in the SOA. The default is the first name server."),
		"hostmaster": field(framework.TypeString, "The contact in the SOA, as an e-mail address or in SOA form. "+
			"The default is hostmaster@<domain>."),
		"ttl": field(framework.TypeDurationSecond, "The TTL of the SOA and NS records. The default is 1h."),
		"negative_ttl": field(framework.TypeDurationSecond, "How long resolvers remember that a name is missing. "+
			"The default is 10s, so that a new name soon shows."),
		"refresh": field(framework.TypeDurationSecond, "The SOA's refresh time. The default is 1h."),
		"retry":   field(framework.TypeDurationSecond, "The SOA's retry time. The default is 10m."),
		"expire":  field(framework.TypeDurationSecond, "The SOA's expire time, at least refresh plus retry. The default is 336h."),
		"match_clients": field(framework.TypeCommaStringSlice, "The prefixes whose unsigned queries this pool answers, "+
			"on a server that has several pools. Empty means anyone."),
		"attributes": field(framework.TypeKVPairs, "What a tenant's pool_attributes are matched against, as key=value pairs. "+
			"A write replaces them all."),
		"site_zones": field(framework.TypeCommaStringSlice, "The parent zones that the pool serves itself, such as the domain and "+
			"20.10.in-addr.arpa. Each tenant's zone below one is delegated there, so resolvers need to know only these."),
		"dnssec": field(framework.TypeBool, "Whether to sign the pool's zones. "+
			"After false they stay signed until dnssec/retire is written."),
	}
	force := fields{"force": field(framework.TypeBool, "Take a site zone away although that deletes its records.")}
	pool := settings.with(fields{
		"name": poolSegment["pool"],
		"catalog_zone": field(framework.TypeString, "The catalog zone (RFC 9432) that lists the pool's zones for its peers. "+
			"Empty if its name would be too long."),
	})
	return []route{{
		pattern:    "pools/?",
		name:       "pools",
		synopsis:   "The pools.",
		help:       "Lists the names of the pools, in pages.",
		operations: poolColumns.listing("List the pools.", p.listPools),
	}, {
		pattern:  "pools/" + segment("pool"),
		name:     "pool",
		segments: poolSegment,
		synopsis: "A set of DNS servers, and the SOA and NS records of its zones.",
		help:     "Tenants go to the pool named default unless they name others. A write changes only the fields that it names.",
		operations: operations{
			logical.ReadOperation:   {summary: "Read a pool.", returns: pool, handle: p.readPool},
			logical.UpdateOperation: {summary: "Make or change a pool.", takes: settings.with(force), returns: pool, handle: p.writePool},
			logical.DeleteOperation: {summary: "Delete a pool with no tenants, peers, site zones or DNSSEC keys.", handle: p.deletePool},
		},
	}}
}

var poolColumns = columns{"nameservers", "addresses", "update_server", "match_clients", "site_zones"}

func (p poolPaths) listPools(ctx context.Context, c *call) (*logical.Response, error) {
	names, err := p.pools.Names(ctx)
	if err != nil {
		return nil, err
	}
	return poolColumns.page(c, names, func(name string) (map[string]any, error) {
		pool, err := p.pools.Get(ctx, name)
		if pool == nil {
			return nil, err
		}
		return poolResponse(*pool).Data, nil
	})
}

func (p poolPaths) readPool(ctx context.Context, c *call) (*logical.Response, error) {
	pool, err := p.pools.Get(ctx, get[string](c, "pool"))
	if pool == nil {
		return nil, err
	}
	return poolResponse(*pool), nil
}

func (p poolPaths) writePool(ctx context.Context, c *call) (*logical.Response, error) {
	pool, err := p.pools.Write(ctx, get[string](c, "pool"), get[bool](c, "force"), func(pool *site.Pool) error {
		setList(c, "nameservers", &pool.Nameservers, hostname.Parse)
		setList(c, "addresses", &pool.Addresses, network.ParseAddress)
		set(c, "update_server", &pool.UpdateServer, network.ParseEndpoint)
		set(c, "primary", &pool.Primary, hostname.Parse)
		set(c, "hostmaster", &pool.Hostmaster, site.ParseMailbox)
		setDuration(c, "ttl", &pool.TTL)
		setDuration(c, "negative_ttl", &pool.NegativeTTL)
		setDuration(c, "refresh", &pool.Refresh)
		setDuration(c, "retry", &pool.Retry)
		setDuration(c, "expire", &pool.Expire)
		setList(c, "match_clients", &pool.MatchClients, network.ParsePrefix)
		setPairs(c, "attributes", &pool.Attributes)
		setList(c, "site_zones", &pool.SiteZones, hostname.Parse)
		setBool(c, "dnssec", &pool.DNSSEC)
		return c.err
	})
	if err != nil {
		return nil, err
	}
	return poolResponse(pool), nil
}

func (p poolPaths) deletePool(ctx context.Context, c *call) (*logical.Response, error) {
	return nil, p.pools.Delete(ctx, get[string](c, "pool"))
}

func poolResponse(pool site.Pool) *logical.Response {
	return &logical.Response{Data: map[string]any{
		"name":          pool.Name,
		"nameservers":   texts(pool.Nameservers),
		"addresses":     texts(pool.Addresses),
		"update_server": pool.UpdateServer.String(),
		"primary":       pool.Primary.String(),
		"hostmaster":    pool.Hostmaster.String(),
		"ttl":           seconds(pool.TTL),
		"negative_ttl":  seconds(pool.NegativeTTL),
		"refresh":       seconds(pool.Refresh),
		"retry":         seconds(pool.Retry),
		"expire":        seconds(pool.Expire),
		"match_clients": texts(pool.MatchClients),
		"attributes":    pairsOrEmpty(pool.Attributes),
		"site_zones":    texts(pool.SiteZones),
		"dnssec":        pool.DNSSEC,
		"catalog_zone":  pool.CatalogZone.String(),
	}}
}
