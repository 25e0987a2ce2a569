// Package homepage is the console's overview of a tenant: whether its names resolve, what ends soon, and what was refused.
// Each part fails by itself, so that a server which is away hides only what it would have told.
package homepage

import (
	"context"
	"embed"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/certpages"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
	"github.com/tenantzone/tenantzone/tenantctl/internal/status"
)

const (
	// mostZones is how many are checked and listed. A tenant can have hundreds of reverse zones.
	mostZones = 8
	// mostRows is the length of each short list.
	mostRows = 5
	// historyTimeout keeps a DNS server that hangs from holding up the page.
	historyTimeout = 3 * time.Second
)

var (
	//go:embed templates
	files embed.FS
	//go:embed overview.css
	stylesheet string

	page = web.MustParse(files, nil, "templates/*.html")
)

// Routes returns the view.
func Routes() []web.Route {
	return []web.Route{web.Stylesheet("overview.css", stylesheet), {Pattern: "GET /t/{tenant}/{$}", Handler: show}}
}

type overview struct {
	Health health
	Zones  []zoneRow
	// ZoneCount includes those that Zones has no room for.
	ZoneCount int
	Activity  activity
	// Certificates is left out for a workload.
	Certificates certificates
}

// certificates is the current ones. Rows has those that end next.
type certificates struct {
	api.Timeline
	Rows    []certpages.Row
	Failure string
}

// ToRenew is how many need a person.
func (c certificates) ToRenew() int { return c.Due + c.Ended }

func show(r *web.Request) error {
	ctx := r.Context()
	engine, err := r.Session.Engine(ctx)
	if err != nil {
		return err
	}
	var data overview
	var all sync.WaitGroup
	if !r.Visitor.Workload {
		all.Go(func() { data.Certificates = readCertificates(ctx, engine) })
	}
	readDNS(r, engine, &data)
	all.Wait()
	return r.Render(page, "Overview", data)
}

func readCertificates(ctx context.Context, engine api.TenantClient) certificates {
	inventory, err := engine.Inventory(ctx, api.InventoryQuery{Group: api.CurrentCertificates, Limit: mostRows})
	if err != nil {
		return certificates{Failure: web.Explain(err)}
	}
	return certificates{Timeline: inventory.Timeline, Rows: certpages.RowsOf(inventory.Certificates, time.Now())}
}

// readDNS fills in all but the certificates.
func readDNS(r *web.Request, engine api.TenantClient, data *overview) {
	ctx := r.Context()
	zones := slices.Concat([]string{r.Tenant.Zone}, r.Tenant.FurtherZones, r.Tenant.ReverseZones)
	if r.Tenant.Suspended {
		data.listZones(zones)
		data.Health = unchecked("This tenant is suspended",
			"The check of its names needs a key. Nothing is lost, and all comes back when the operator lifts the suspension.")
		data.Activity.Failure = "The history cannot be read while the tenant is suspended."
		return
	}
	access, err := r.Session.Access(ctx)
	var glancer status.Glancer
	if err == nil {
		glancer, err = status.NewGlancer(ctx, r.Session, access)
	}
	if err != nil {
		data.listZones(zones)
		data.Health = unchecked("Your names could not be checked", explainAccess(err))
		data.Activity.Failure = "The history cannot be read without a key."
		return
	}

	data.listZones(access.Zones)
	publisher := r.Session.PublisherFor(access)
	var glance status.Glance
	var all sync.WaitGroup
	all.Go(func() { glance = glancer.Glance(ctx, access.Zones[:len(data.Zones)]) })
	all.Go(func() { data.Activity = readActivity(ctx, publisher) })
	if !r.Visitor.Workload { // The engine tells a workload nothing of DNSSEC.
		for i, zone := range data.Zones {
			all.Go(func() {
				data.Zones[i].DNSSEC = readDNSSEC(ctx, engine, api.DSRequest{Zone: zone.Name, Pool: access.Issued.Pool})
			})
		}
	}
	all.Wait()
	data.Health = healthOf(glance, data.ZoneCount)
	for i, zone := range glance.Zones {
		data.Zones[i].Serial, data.Zones[i].State = zone.Serial, stateOf(zone, glance)
	}
}

func explainAccess(err error) string {
	if api.CodeOf(err) == api.CodeNotFound {
		return "The check needs a key named default, and there is none. Make one under Keys."
	}
	return web.Explain(err)
}

type zoneRow struct {
	Name          string
	Reverse       bool
	Serial        uint32
	State, DNSSEC web.Toned
}

func (o *overview) listZones(zones []string) {
	o.ZoneCount = len(zones)
	for _, zone := range zones[:min(len(zones), mostZones)] {
		name := strings.TrimSuffix(zone, ".")
		o.Zones = append(o.Zones, zoneRow{Name: name, Reverse: strings.HasSuffix(name, ".arpa"), State: web.Toned{Text: "Not checked"}})
	}
}

// readDNSSEC goes by whether the engine would give the zone's parent a DS.
func readDNSSEC(ctx context.Context, engine api.TenantClient, zone api.DSRequest) web.Toned {
	_, err := engine.DS(ctx, zone)
	switch {
	case err == nil:
		return web.Toned{Tone: "ok", Text: "Signed"}
	case api.CodeOf(err) == api.CodeNotSigned:
		return web.Toned{Text: "Off"}
	case api.CodeOf(err) == api.CodeNotReady:
		return web.Toned{Tone: "info", Text: "Being signed"}
	}
	return web.Toned{Text: "Unknown"}
}
