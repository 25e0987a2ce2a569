package recordpages

import (
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

var exportPage = web.MustParse(templates, nil, "templates/export.html")

type exportData struct {
	Zones []web.Option
	// Partial means that the visitor gets only its share of each zone.
	Partial bool
}

// export sends the zone that the URL names, or else offers each.
func export(r request) error {
	partial := !r.key.Transfer && r.share() != ""
	if r.Query("zone") == "" {
		return r.Render(exportPage, "Export records", exportData{r.zoneOptions(), partial})
	}
	zone, err := r.zone(r.Query("zone"))
	if err != nil {
		return err
	}
	exported, err := r.publisher.ExportVisible(r.Context(), zone)
	if err != nil {
		return err
	}
	if partial {
		exported.File = "; This is not the whole zone. " + r.share() + "\n" + exported.File
	}
	fileName := strings.ReplaceAll(zone, "/", "_") + "zone" // A classless reverse zone can have a slash.
	return r.Download(fileName, "text/plain; charset=utf-8", []byte(exported.File))
}
