package console

import (
	"embed"

	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

//go:embed templates
var templates embed.FS

var (
	tenantsPage = web.MustParse(templates, nil, "templates/tenants.html")
	rolesPage   = web.MustParse(templates, nil, "templates/roles.html")
)

// ownRoutes are the pages that are about the visit itself.
func (rt *router) ownRoutes() []web.Route {
	return []web.Route{
		{Pattern: "GET /{$}", Handler: rt.start},
		{Pattern: "GET /t/{tenant}/role", Handler: showRoles},
		{Pattern: "POST /t/{tenant}/role", Handler: rt.chooseRole},
		{Pattern: "POST /logout", Handler: rt.logOut},
		{Pattern: "/", Handler: func(*web.Request) error { return web.NotFound("The console has no page at this address.") }},
	}
}

// start leads to the visitor's tenant, to the site, or to a choice.
func (rt *router) start(r *web.Request) error {
	visit := rt.visits.Find(r.HTTP)
	if visit == nil {
		return toLogin(r)
	}
	identity, err := visit.Identify(r.Context())
	switch {
	case err != nil:
		return err
	case r.Query("tenant") != "":
		return r.Redirect(web.TenantPath(r.Query("tenant"))+"/", "")
	case identity.Operator && visit.Settings.Tenant != "":
		return r.Redirect(web.TenantPath(visit.Settings.Tenant)+"/", "")
	case identity.Operator:
		return r.Redirect("/site/", "")
	case len(identity.Tenants) == 1:
		return r.Redirect(web.TenantPath(identity.Tenants[0])+"/", "")
	}
	return r.Render(tenantsPage, "Your tenants", identity.Tenants)
}

func showRoles(r *web.Request) error {
	if !r.Visitor.Workload {
		return web.NotFound("Your login needs no role in this tenant.")
	}
	return r.Render(rolesPage, "Your roles", nil)
}

func (rt *router) chooseRole(r *web.Request) error {
	visit := rt.visits.Find(r.HTTP)
	if visit == nil {
		return toLogin(r)
	}
	role := r.Form.Get("role")
	if _, found := r.Tenant.Roles[role]; !found {
		return web.NotFound("Your login has no such role in this tenant.")
	}
	visit.ChooseRole(r.Tenant.Name, role)
	return r.Redirect(r.URL("/"), "You now act in the role "+role+".")
}

func (rt *router) logOut(r *web.Request) error {
	rt.visits.End(r.Writer, rt.visits.Find(r.HTTP))
	return r.Redirect("/login", "")
}
