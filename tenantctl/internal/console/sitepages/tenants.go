package sitepages

import (
	"strconv"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

// maxPage keeps the offset of a mistyped page within what the engine takes.
const maxPage = 1 << 20

var (
	tenantsPage = parsePage("tenants.html")
	tenantPage  = parsePage("tenant.html")
)

type tenantList struct {
	Tenants  []api.TenantUsage
	Pager    web.Pager
	Filtered bool
}

func listTenants(r *web.Request) error {
	query := api.TenantQuery{
		Search: r.Query("q"), Suspended: r.Query("show") == "suspended", FullestFirst: r.Query("order") == "fullest", Limit: web.PageSize,
	}
	number, _ := strconv.Atoi(r.Query("page"))
	number = min(max(number, 1), maxPage)
	query.Offset = (number - 1) * web.PageSize
	page, err := readUsage(r, query)
	if err != nil {
		return err
	}
	last := max(1, (page.Total+web.PageSize-1)/web.PageSize)
	if number > last {
		return r.Redirect(r.URLWith("page", strconv.Itoa(last)), "")
	}
	pager := web.Pager{First: query.Offset + 1, Last: query.Offset + len(page.Tenants), Total: page.Total}
	if number > 1 {
		pager.Previous = r.URLWith("page", strconv.Itoa(number-1))
	}
	if number < last {
		pager.Next = r.URLWith("page", strconv.Itoa(number+1))
	}
	return r.Render(tenantsPage, "Tenants", tenantList{page.Tenants, pager, query.Search != "" || query.Suspended})
}

// tenantDetails is a tenant's settings, and what it uses.
type tenantDetails struct {
	api.Tenant
	Usage api.TenantUsage
}

func showTenant(r *web.Request) error {
	_, details, err := readDetails(r)
	if err != nil {
		return err
	}
	return r.Render(tenantPage, details.Name, details)
}

func readTenant(r *web.Request, name string) (*api.Client, api.Tenant, error) {
	client, err := r.Session.Client()
	if err != nil {
		return nil, api.Tenant{}, err
	}
	tenant, err := client.Tenants().Get(r.Context(), name)
	return client, tenant, err
}

// readDetails reads the tenant that the URL names.
func readDetails(r *web.Request) (*api.Client, tenantDetails, error) {
	client, tenant, err := readTenant(r, r.PathValue("tenant"))
	if err != nil {
		return nil, tenantDetails{}, err
	}
	page, err := readUsage(r, api.TenantQuery{Name: tenant.Name})
	if err != nil {
		return nil, tenantDetails{}, err
	}
	if len(page.Tenants) == 0 {
		return nil, tenantDetails{}, web.NotFound("Tenant %s has just been deleted.", tenant.Name)
	}
	return client, tenantDetails{tenant, page.Tenants[0]}, nil
}

func readUsage(r *web.Request, query api.TenantQuery) (api.TenantPage, error) {
	client, err := r.Session.Client()
	if err != nil {
		return api.TenantPage{}, err
	}
	page, err := client.TenantUsage(r.Context(), query)
	if api.CodeOf(err) == api.CodeNotFound {
		return page, fault.Refused("the engine is older than this console: run tenantctl site upgrade")
	}
	return page, err
}
