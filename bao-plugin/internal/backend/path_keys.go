package backend

import (
	"context"
	"slices"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/registry"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

func (b *backend) keyRoutes() []route {
	key := fields{
		"key_name":  field(framework.TypeString, "The key's name in TSIG."),
		"algorithm": field(framework.TypeString, "The TSIG algorithm. Always tell it to the client: many default to another."),
		"secret":    field(framework.TypeString, "The secret, in base64."),
		"key_file":  field(framework.TypeString, "The key in BIND's format, for nsupdate -k and dig -k."),
		"zones":     field(framework.TypeStringSlice, "The zones that the key can update and transfer."),
		"pool":      field(framework.TypeString, "The pool whose servers accept the key."),
		"server":    field(framework.TypeString, "Where to send updates, as host:port."),
	}
	var routes []route
	for _, d := range doors {
		routes = append(routes, route{
			pattern:    d.pattern + "/keys/?",
			name:       d.name + "-keys",
			segments:   d.segments,
			synopsis:   "A tenant's TSIG keys.",
			help:       "Lists the names of the keys, in pages.",
			operations: listing("List a tenant's keys.", b.keyNames(d)),
		}, route{
			pattern:  d.pattern + "/keys/" + segment("key"),
			name:     d.name + "-key",
			segments: d.segments.with(fields{"key": field(framework.TypeString, "The key's name. Onboarding makes the key named default.")}),
			synopsis: "A TSIG key, for DNS updates (RFC 2136) in the tenant's zones.",
			help:     "Returns the secret, with all that a DNS client needs to use it.",
			operations: map[logical.Operation]operation{
				logical.ReadOperation: {summary: "Read a key and its secret.", returns: key, handle: b.within(d, b.readKey)},
			},
		})
	}
	return routes
}

func (b *backend) keyNames(d door) func(context.Context, *call) ([]string, error) {
	return func(ctx context.Context, c *call) ([]string, error) {
		scope, err := b.enter(ctx, c, d)
		if err != nil {
			return nil, err
		}
		defer scope.Release()
		keys, err := scope.Keys(ctx)
		names := make([]string, len(keys))
		for i, key := range keys {
			names[i] = key.Name
		}
		return names, err
	}
}

func (b *backend) readKey(ctx context.Context, c *call, scope *registry.Scope) (*logical.Response, error) {
	name := get[string](c, "key")
	if err := site.CheckName("key", name); err != nil {
		return nil, err
	}
	keys, err := scope.Keys(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(keys, func(key site.Key) bool { return key.Name == name })
	if i < 0 {
		return nil, refusal.NotFound("tenant %s has no key %s: list keys/ to see those that it has", scope.Tenant.Name, name)
	}
	key := keys[i]
	pool, err := b.registry.Pool(ctx, key.Pool)
	if err != nil {
		return nil, err
	}
	if pool == nil || !slices.Contains(scope.Tenant.Pools, key.Pool) {
		return nil, refusal.Invalid("the key is for pool %s, which the tenant has left: the operator must repeat the write to tenants/%s", key.Pool, scope.Tenant.Name)
	}
	return &logical.Response{Data: map[string]any{
		"key_name":  key.KeyName,
		"algorithm": key.Algorithm,
		"secret":    key.EncodedSecret(),
		"key_file":  key.File(),
		"zones":     texts(scope.Tenant.Zones()),
		"pool":      key.Pool,
		"server":    pool.UpdateServer.HostPort(),
	}}, nil
}
