package sitepages

import (
	"slices"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
	"github.com/tenantzone/tenantzone/tenantctl/internal/overview"
)

// statusRows is how many tenants and certificates the status names. Their own pages have the rest.
const statusRows = 5

var statusPage = parsePage("status.html")

type status struct {
	overview.Site
	Serving int
	// HealthKnown is false while no DNS server has told of its peers, so that an empty list means nothing.
	HealthKnown bool
}

func showStatus(r *web.Request) error {
	client, err := r.Session.Client()
	if err != nil {
		return err
	}
	site, err := overview.Gather(r.Context(), client, 0)
	if err != nil {
		return err
	}
	data := status{Site: site}
	data.NearLimit = site.NearLimit[:min(len(site.NearLimit), statusRows)]
	data.Expiring = site.Expiring[:min(len(site.Expiring), statusRows)]
	data.HealthKnown = slices.ContainsFunc(site.Servers, func(server overview.Server) bool { return server.ReportsHealth })
	for _, server := range site.Servers {
		if server.State == api.ServerServing {
			data.Serving++
		}
	}
	return r.Render(statusPage, "Status", data)
}
