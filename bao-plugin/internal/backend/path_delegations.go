package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/delegation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

func (b *backend) delegationRoutes() []route {
	return []route{{
		pattern:  "delegations",
		name:     "delegations",
		synopsis: "Configuration that sends the site's resolver to the tenants' zones.",
		help:     "Covers every forward and reverse zone. Read it again when tenants or pools change.",
		operations: map[logical.Operation]operation{logical.ReadOperation: {
			summary: "Read the resolver's configuration.",
			takes: fields{
				"format": field(framework.TypeString, "The resolver: unbound, which is the default."),
				"pool":   field(framework.TypeString, "Cover only this pool. Without it, each zone goes to its tenant's first pool."),
			},
			returns: fields{"config": field(framework.TypeString, "A file for the resolver to include.")},
			handle:  b.readDelegations,
		}},
	}}
}

func (b *backend) readDelegations(ctx context.Context, c *call) (*logical.Response, error) {
	if format := get[string](c, "format"); format != "" && format != "unbound" {
		return nil, refusal.Invalid("format: %s is not offered: use unbound", refusal.Quote(format))
	}
	zones, err := b.registry.Delegations(ctx, get[string](c, "pool"))
	if err != nil {
		return nil, err
	}
	return &logical.Response{Data: map[string]any{"config": delegation.Unbound(zones)}}, nil
}
