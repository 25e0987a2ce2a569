// Package certpages is the console's views of a tenant's certificates and ACME accounts.
package certpages

import (
	"embed"
	"html/template"
	"math"
	"path"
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
		{Pattern: "GET /t/{tenant}/certificates/clients", Handler: showClients},
		{Pattern: "GET /t/{tenant}/certificates/clients/{file}", Handler: downloadClientCA},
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
	// Title is the first name or address, or a client's URI, and Others the rest.
	Title  string
	Others []string
	Status web.Toned
	// PercentLeft is the time that it has left, beside the longest in its list.
	PercentLeft int
}

// RowsOf describes a page of the inventory, whose last certificate ends last.
func RowsOf(entries []api.InventoryEntry, now time.Time) []Row {
	rows := make([]Row, len(entries))
	for i, entry := range entries {
		rows[i] = rowOf(entry, now)
		left, longest := entry.Expiration.Time().Sub(now), entries[len(entries)-1].Expiration.Time().Sub(now)
		if left > 0 {
			rows[i].PercentLeft = int(math.Ceil(100 * left.Seconds() / longest.Seconds()))
		}
	}
	return rows
}

// rowOf describes a certificate. If its RenewAt is 0, it is not known to be due.
func rowOf(entry api.InventoryEntry, now time.Time) Row {
	row := Row{Certificate: entry.Certificate, Status: web.Toned{Tone: "ok", Text: "Valid"}}
	if all := slices.Concat(entry.Names, entry.URISANs, entry.IPSANs); len(all) > 0 {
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
	return row
}

// TitleIn is Title without a zone that it lies below. For a client, it is the label.
func (r Row) TitleIn(zone string) string {
	if r.Usage == api.UsageClient {
		return path.Base(r.Title) + " (client)"
	}
	return strings.TrimSuffix(r.Title, "."+zone)
}

// ID is the serial number as URLs have it.
func (r Row) ID() string { return bareSerial(r.SerialNumber) }

func bareSerial(serial string) string { return strings.ReplaceAll(serial, ":", "") }
