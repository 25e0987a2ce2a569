// Package certpages is the console's views of a tenant's certificates and ACME accounts.
package certpages

import (
	"embed"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

var (
	//go:embed templates
	files embed.FS
	//go:embed certificates.css
	stylesheet string
)

func parsePage(name string) web.Page {
	return web.MustParse(files, template.FuncMap{"reason": reasonLabel}, "templates/shared.html", "templates/"+name)
}

// Routes returns the views. A workload may sign, revoke and get ACME credentials within its roles, but the engine lists
// and reads nothing for it.
func Routes() []web.Route {
	return []web.Route{
		web.Stylesheet("certificates.css", stylesheet),
		{Pattern: "GET /t/{tenant}/certificates", Handler: list},
		{Pattern: "GET /t/{tenant}/certificates/sign", Handler: showSign},
		{Pattern: "POST /t/{tenant}/certificates/sign", Handler: sign},
		{Pattern: "POST /t/{tenant}/certificates/check", Handler: checkSign},
		{Pattern: "GET /t/{tenant}/certificates/revoke", Handler: askRevoke},
		{Pattern: "POST /t/{tenant}/certificates/revoke", Handler: revoke},
		{Pattern: "GET /t/{tenant}/certificates/acme", Handler: showACME},
		{Pattern: "POST /t/{tenant}/certificates/acme", Handler: newCredentials},
		{Pattern: "GET /t/{tenant}/certificates/acme/{account}/deactivate", Handler: askDeactivate, NoWorkloads: true},
		{Pattern: "POST /t/{tenant}/certificates/acme/{account}/deactivate", Handler: deactivate, NoWorkloads: true},
		{Pattern: "GET /t/{tenant}/certificates/{serial}", Handler: show, NoWorkloads: true},
		{Pattern: "GET /t/{tenant}/certificates/{serial}/{file}", Handler: download, NoWorkloads: true},
	}
}

// Row is a certificate as a list shows it.
type Row struct {
	api.Certificate
	// Title is the first name or address, and Others the rest.
	Title  string
	Others []string
	Status web.Toned
	// PercentLeft is how much of its life is left.
	PercentLeft int
}

// RowOf describes a certificate. If its RenewAt is 0, it is not known to be due.
func RowOf(entry api.InventoryEntry, now time.Time) Row {
	row := Row{Certificate: entry.Certificate, Status: web.Toned{Tone: "ok", Text: "Valid"}}
	if all := slices.Concat(entry.Names, entry.IPSANs); len(all) > 0 {
		row.Title, row.Others = all[0], all[1:]
	}
	switch {
	case entry.State == api.CertificateRevoked:
		row.Status = web.Toned{Text: "Revoked"}
	case entry.ReplacedBy != "":
		row.Status = web.Toned{Text: "Replaced"}
	case entry.State == api.CertificateExpired:
		row.Status = web.Toned{Tone: "bad", Text: "Expired"}
	case entry.RenewAt != 0 && !now.Before(entry.RenewAt.Time()):
		row.Status = web.Toned{Tone: "warn", Text: "Due"}
	}
	left, life := entry.Expiration-api.UnixTime(now.Unix()), entry.Expiration-entry.NotBefore
	if entry.State == api.CertificateValid && left > 0 && life > 0 {
		row.PercentLeft = int(100 * left / life)
	}
	return row
}

// ID is the serial number as URLs have it.
func (r Row) ID() string { return bareSerial(r.SerialNumber) }

func bareSerial(serial string) string { return strings.ReplaceAll(serial, ":", "") }
