package backend

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/servers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// maxUsagePage bounds an answer.
const maxUsagePage = 1000

// tenantUsagePaths serves usage/tenants. All that it reads is in memory.
type tenantUsagePaths struct {
	tenants   tenancy.Tenants
	inventory *certificates.Inventory
	servers   *servers.Tracker
}

func (p tenantUsagePaths) routes() []route {
	return []route{{
		pattern:  "usage/tenants",
		name:     "usage-by-tenant",
		synopsis: "What each tenant uses, beside its limits.",
		help:     "Searches the tenants, in pages. Records and bytes are as the DNS servers last told.",
		operations: operations{logical.ReadOperation: {
			summary: "Search the tenants, and read what each uses.",
			takes: fields{
				"name":          field(framework.TypeString, "Only the tenant of this name."),
				"search":        field(framework.TypeString, "Only those with this text in their name, zones, networks or metadata."),
				"suspended":     field(framework.TypeBool, "Only those that are suspended."),
				"fullest_first": field(framework.TypeBool, "Order them by the limit that each is nearest to, and not by name."),
				"offset":        field(framework.TypeInt, "How many to pass over."),
				"limit":         field(framework.TypeInt, "The most tenants to return. The default, and the most, is 1000."),
			},
			returns: fields{
				"tenants": field(framework.TypeSlice, "Each has name, zone and suspended; records, bytes, keys, zones and certificates, "+
					"as used and max; and total_records, records_known and valid_certificates."),
				"total": field(framework.TypeInt, "How many tenants match, on all pages."),
			},
			handle: p.readTenantUsage,
		}},
	}}
}

func (p tenantUsagePaths) readTenantUsage(ctx context.Context, c *call) (*logical.Response, error) {
	var offset, limit int
	setNumber(c, "offset", &offset)
	setNumber(c, "limit", &limit)
	if c.err != nil {
		return nil, c.err
	}
	if limit == 0 || limit > maxUsagePage {
		limit = maxUsagePage
	}
	tenants, err := p.tenants.All(ctx)
	if err != nil {
		return nil, err
	}
	name, onlySuspended := get[string](c, "name"), get[bool](c, "suspended")
	search := strings.ToLower(strings.TrimSpace(get[string](c, "search")))
	tenants = slices.DeleteFunc(tenants, func(t *site.Tenant) bool {
		return name != "" && t.Name != name || onlySuspended && !t.Suspended || !mentions(t, search)
	})
	rows, err := p.measure(ctx, tenants)
	if err != nil {
		return nil, err
	}
	if get[bool](c, "fullest_first") {
		slices.SortFunc(rows, func(a, b *api.TenantUsage) int {
			return cmp.Or(cmp.Compare(fullness(b), fullness(a)), strings.Compare(a.Name, b.Name))
		})
	}
	rows = rows[min(offset, len(rows)):]
	return &logical.Response{Data: map[string]any{"tenants": rows[:min(limit, len(rows))], "total": len(tenants)}}, nil
}

// mentions reports whether a tenant has a text, which is in lower case, in its name, zones, networks or metadata.
func mentions(t *site.Tenant, text string) bool {
	has := func(field string) bool { return strings.Contains(strings.ToLower(field), text) }
	if has(t.Name) {
		return true
	}
	for key, value := range t.Metadata {
		if has(key + "=" + value) {
			return true
		}
	}
	// Every tenant's own zone ends in the domain, so only a search that reaches past the first label looks at it.
	ownZone := strings.HasPrefix(text, t.Name+".") && has(t.Zone.String()+".")
	return ownZone || slices.ContainsFunc(texts(t.ForwardZones()[1:]), has) || slices.ContainsFunc(texts(t.Prefixes()), has)
}

func (p tenantUsagePaths) measure(ctx context.Context, tenants []*site.Tenant) ([]*api.TenantUsage, error) {
	keys, err := p.tenants.KeyCounts(ctx)
	if err != nil {
		return nil, err
	}
	summaries, err := p.inventory.Summaries(ctx)
	if err != nil {
		return nil, err
	}
	rows := make([]*api.TenantUsage, len(tenants))
	for i, t := range tenants {
		sizes, err := p.servers.Sizes(ctx, t.Name, t.Pools)
		if err != nil {
			return nil, err
		}
		certs := summaries[t.ID]
		row := &api.TenantUsage{
			Name: t.Name, Zone: t.Zone.String(), Suspended: t.Suspended,
			Records:           api.Use{Max: t.MaxRecords},
			Bytes:             api.Use{Max: t.MaxBytes},
			RecordsKnown:      len(sizes) == len(t.Pools),
			Keys:              api.Use{Used: keys[t.Name], Max: t.MaxKeys},
			Zones:             api.Use{Used: len(t.FurtherZones), Max: t.MaxZones},
			Certificates:      api.Use{Used: certs.Valid + certs.Revoked, Max: t.MaxCerts},
			ValidCertificates: certs.Valid,
		}
		for _, size := range sizes {
			row.Records.Used = max(row.Records.Used, size.Records)
			row.Bytes.Used = max(row.Bytes.Used, size.Bytes)
			row.TotalRecords += size.Records
		}
		rows[i] = row
	}
	return rows, nil
}

func fullness(u *api.TenantUsage) float64 {
	return max(u.Records.Share(), u.Bytes.Share(), u.Keys.Share(), u.Zones.Share(), u.Certificates.Share())
}
