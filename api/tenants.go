package api

import (
	"context"
	"net/url"
)

// ListedTenant is a tenant as [Client.AllTenants] describes it.
type ListedTenant struct {
	Tenant
	// EntityNames has the name of each entity in EntityIDs that exists, by its ID.
	EntityNames map[string]string `json:"entity_names"`
}

// AllTenants reads every tenant, in order of name, with one request for some hundreds. It is for the operator.
func (c *Client) AllTenants(ctx context.Context) ([]ListedTenant, error) {
	var all []ListedTenant
	for after := ""; ; {
		page, err := list[ListedTenant](ctx, c.at("tenants"), url.Values{"details": {"true"}, "after": {after}})
		if err != nil {
			return nil, err
		}
		if len(page.Keys) == 0 {
			return all, nil
		}
		last := page.Keys[len(page.Keys)-1]
		if last <= after {
			return nil, errorf(CodeBadAnswer, "%s: the list repeats itself: check that no proxy drops the query", c.Path("tenants"))
		}
		all, after = append(all, page.entries()...), last
	}
}
