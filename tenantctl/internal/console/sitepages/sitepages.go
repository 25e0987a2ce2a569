// Package sitepages is the operator's views in the console: the site's status, doctor, the tenants, and all certificates.
package sitepages

import (
	"embed"
	"html/template"
	"net/url"

	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

var (
	//go:embed templates
	templates embed.FS
	//go:embed site.css
	stylesheet string
)

// Routes returns the pages under /site/.
func Routes() []web.Route {
	return []web.Route{
		web.Stylesheet("site.css", stylesheet),
		{Pattern: "GET /site/{$}", Handler: showStatus},
		{Pattern: "GET /site/doctor", Handler: showDoctor},
		{Pattern: "POST /site/doctor", Handler: runDoctor},
		{Pattern: "GET /site/certificates", Handler: listCertificates},
		{Pattern: "GET /site/tenants", Handler: listTenants},
		{Pattern: "GET /site/tenants/new", Handler: showOnboarding},
		{Pattern: "POST /site/tenants/new", Handler: onboard, MaxBody: maxTenantForm},
		{Pattern: "GET /site/tenants/{tenant}", Handler: showTenant},
		{Pattern: "GET /site/tenants/{tenant}/{$}", Handler: showTenant},
		{Pattern: "GET /site/tenants/{tenant}/edit", Handler: showEditing},
		{Pattern: "POST /site/tenants/{tenant}/edit", Handler: edit, MaxBody: maxTenantForm},
		{Pattern: "GET /site/tenants/{tenant}/suspend", Handler: confirmSuspension},
		{Pattern: "POST /site/tenants/{tenant}/suspend", Handler: suspend},
		{Pattern: "POST /site/tenants/{tenant}/resume", Handler: resume},
		{Pattern: "GET /site/tenants/{tenant}/delete", Handler: confirmDeletion},
		{Pattern: "POST /site/tenants/{tenant}/delete", Handler: deleteTenant},
	}
}

// tenantPath is the operator's page of a tenant. That of a tenant named new ends in a slash, unlike the form for onboarding.
func tenantPath(name string) string {
	if name == "new" {
		return "/site/tenants/new/"
	}
	return "/site/tenants/" + url.PathEscape(name)
}

func parsePage(file string) web.Page {
	funcs := template.FuncMap{
		"tenantPath": tenantPath, "size": roundedSize, "limitName": limitName, "duration": duration, "codeSpans": codeSpans,
		"endTone": endTone,
	}
	return web.MustParse(templates, funcs, "templates/parts.html", "templates/"+file)
}
