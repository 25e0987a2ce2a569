package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// maxPageEntries ends a page of details. A tenant counts once, and once more for each entry of its long lists.
const maxPageEntries = 2000

// listTenants is the listing of the tenants' names, which can also describe each.
func (p tenantPaths) listTenants() operations {
	names := func(ctx context.Context, _ *call) ([]string, error) { return p.tenants.Names(ctx) }
	op := listing("List the tenants.", names)[logical.ListOperation]
	op.takes = op.takes.with(fields{
		"details": field(framework.TypeBool, "Describe each tenant too. A page may then end before limit, so ask until one is empty."),
	})
	op.returns = op.returns.with(fields{
		"key_info": field(framework.TypeMap, "With details: for each name, what tenants/<tenant> returns, "+
			"and in entity_names the name of each of its entity_ids that exists."),
	})
	listNames := op.handle
	op.handle = func(ctx context.Context, c *call) (*logical.Response, error) {
		response, err := listNames(ctx, c)
		if err != nil || !get[bool](c, "details") {
			return response, err
		}
		page, _ := response.Data["keys"].([]string)
		return p.describeTenants(ctx, page)
	}
	return operations{logical.ListOperation: op}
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
