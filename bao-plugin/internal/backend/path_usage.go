package backend

import (
	"context"
	"slices"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// maxUsageEntries is how long each list of usage is.
const maxUsageEntries = 100

// usagePaths serves usage.
type usagePaths struct {
	tenants   tenancy.Tenants
	inventory *certificates.Inventory
}

func (p usagePaths) routes() []route {
	return []route{{
		pattern:  "usage",
		name:     "usage",
		synopsis: "Which tenants are suspended, or near a limit.",
		help:     "Covers max_keys, max_zones and max_certs. The DNS servers report max_records and max_bytes, under pools/<pool>/servers.",
		operations: operations{logical.ReadOperation: {
			summary: "Read which tenants are suspended, or near a limit.",
			returns: fields{
				"tenant_count":      field(framework.TypeInt, "How many tenants there are."),
				"certificate_count": field(framework.TypeInt, "How many valid certificates they have."),
				"suspended":         field(framework.TypeStringSlice, "The first 100 suspended tenants, by name."),
				"suspended_count":   field(framework.TypeInt, "How many tenants are suspended."),
				"near_limit": field(framework.TypeSlice, "Up to 100 limits of which a tenant has used four fifths, the fullest first. "+
					"Each has tenant, limit, used and max."),
				"near_limit_count": field(framework.TypeInt, "How many such limits there are."),
			},
			handle: p.readUsage,
		}},
	}}
}

func (p usagePaths) readUsage(ctx context.Context, _ *call) (*logical.Response, error) {
	tenants, err := p.tenants.All(ctx)
	if err != nil {
		return nil, err
	}
	keys, err := p.tenants.KeyCounts(ctx)
	if err != nil {
		return nil, err
	}
	summaries, err := p.inventory.Summaries(ctx)
	if err != nil {
		return nil, err
	}
	suspended, near, valid := []string{}, []feed.Usage{}, 0
	for _, t := range tenants {
		if t.Suspended {
			suspended = append(suspended, t.Name)
		}
		certs := summaries[t.ID]
		valid += certs.Valid
		near = feed.AppendNear(near,
			feed.Usage{Tenant: t.Name, Limit: "max_keys", Used: keys[t.Name], Max: t.MaxKeys},
			feed.Usage{Tenant: t.Name, Limit: "max_zones", Used: len(t.FurtherZones), Max: t.MaxZones},
			feed.Usage{Tenant: t.Name, Limit: "max_certs", Used: certs.Valid + certs.Revoked, Max: t.MaxCerts})
	}
	slices.Sort(suspended)
	slices.SortFunc(near, feed.FullestFirst)
	return &logical.Response{Data: map[string]any{
		"tenant_count":      len(tenants),
		"certificate_count": valid,
		"suspended":         suspended[:min(len(suspended), maxUsageEntries)],
		"suspended_count":   len(suspended),
		"near_limit":        near[:min(len(near), maxUsageEntries)],
		"near_limit_count":  len(near),
	}}, nil
}
