package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// maxPageEntries ends a page of details. A tenant counts once, and once more for each entry of its long lists.
const maxPageEntries = 2000

var tenantColumns = columns{"zone", "subnet", "networks", "pools", "suspended"}

// tenantListing is the listing of the tenants, which can also describe each in full.
func (p tenantPaths) tenantListing() operations {
	op := tenantColumns.listing("List the tenants.", p.listTenants)[logical.ListOperation]
	op.takes = op.takes.with(fields{
		"details": field(framework.TypeBool, "Give all that tenants/<tenant> returns, and in entity_names the name of each of its "+
			"entity_ids that exists. A page may then end before limit, so ask until one is empty."),
	})
	return operations{logical.ListOperation: op}
}

func (p tenantPaths) listTenants(ctx context.Context, c *call) (*logical.Response, error) {
	var limit int
	setNumber(c, "limit", &limit)
	if c.err != nil {
		return nil, c.err
	}
	details := get[bool](c, "details")
	if details && limit == 0 {
		limit = maxPageEntries
	}
	names, err := p.tenants.Names(ctx, get[string](c, "after"), limit)
	if err != nil {
		return nil, err
	}
	if details {
		return p.describeTenants(ctx, names)
	}
	return tenantColumns.page(c, names, func(name string) (map[string]any, error) {
		t, err := p.tenants.Get(ctx, name)
		if t == nil {
			return nil, err
		}
		return map[string]any{
			"zone": t.Zone.String(), "subnet": prefixText(t.Subnet), "networks": texts(t.Networks),
			"pools": t.Pools, "suspended": t.Suspended,
		}, nil
	})
}

// describeTenants returns as many of the named tenants as fit a page. It passes over one that has just been deleted.
func (p tenantPaths) describeTenants(ctx context.Context, names []string) (*logical.Response, error) {
	var listed []string
	info, entries := map[string]any{}, 0
	for _, name := range names {
		if entries >= maxPageEntries {
			break
		}
		tenant, err := p.tenants.Get(ctx, name)
		if err != nil {
			return nil, err
		}
		if tenant == nil {
			continue
		}
		details := tenantResponse(*tenant).Data
		details["entity_names"], err = p.entityNames(tenant.EntityIDs)
		if err != nil {
			return nil, err
		}
		listed, info[name] = append(listed, name), details
		entries += entriesOf(tenant)
	}
	return logical.ListResponseWithInfo(listed, info), nil
}

func entriesOf(t *site.Tenant) int {
	return 1 + len(t.EntityIDs) + len(t.GroupIDs) + len(t.ForwardZones()) + len(t.ReverseZones) + len(t.Metadata)
}

func (p tenantPaths) entityNames(ids []string) (map[string]string, error) {
	names := map[string]string{}
	for _, id := range ids {
		name, err := p.identities.EntityName(id)
		if err != nil {
			return nil, err
		}
		if name != "" {
			names[id] = name
		}
	}
	return names, nil
}
