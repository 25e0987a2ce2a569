// Package recordpages is the console's view of a tenant's records: the list, the forms that change one set, and import and export.
package recordpages

import (
	"embed"

	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

var (
	//go:embed templates
	templates embed.FS
	//go:embed records.css
	stylesheet string
)

// maxSetForm has room for the largest set, with each byte escaped for a zone file and again for a form.
const maxSetForm = 512 << 10

// Routes returns the pages.
func Routes() []web.Route {
	return []web.Route{
		web.Stylesheet("records.css", stylesheet),
		{Pattern: "GET /t/{tenant}/records", Handler: withZones(list)},
		{Pattern: "GET /t/{tenant}/records/new", Handler: readingOnly(showAdd)},
		{Pattern: "POST /t/{tenant}/records/new", Handler: withZones(add), MaxBody: maxSetForm},
		{Pattern: "POST /t/{tenant}/records/new/check", Handler: readingOnly(checkAdd), MaxBody: maxSetForm},
		{Pattern: "GET /t/{tenant}/records/edit", Handler: readingOnly(showEdit)},
		{Pattern: "POST /t/{tenant}/records/edit", Handler: withZones(edit), MaxBody: maxSetForm},
		{Pattern: "POST /t/{tenant}/records/edit/check", Handler: readingOnly(checkEdit), MaxBody: maxSetForm},
		{Pattern: "GET /t/{tenant}/records/delete", Handler: readingOnly(confirmDelete)},
		{Pattern: "POST /t/{tenant}/records/delete", Handler: withZones(deleteSet)},
		{Pattern: "GET /t/{tenant}/records/import", Handler: readingOnly(showImport)},
		{Pattern: "POST /t/{tenant}/records/import", Handler: withZones(importZone), MaxBody: maxImportForm},
		{Pattern: "GET /t/{tenant}/records/export", Handler: withZones(export)},
	}
}
