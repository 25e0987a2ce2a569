// Package historypages is the console's view of a tenant's history: who changed what, what was refused, and undo.
package historypages

import (
	"embed"

	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

var (
	//go:embed templates
	templates embed.FS
	//go:embed history.css
	stylesheet string
)

// Routes returns the pages.
func Routes() []web.Route {
	return []web.Route{
		web.Stylesheet("history.css", stylesheet),
		{Pattern: "GET /t/{tenant}/history", Handler: withPublisher(list)},
		{Pattern: "GET /t/{tenant}/history/{id}", Handler: withPublisher(showChange)},
		{Pattern: "GET /t/{tenant}/history/{id}/undo", Handler: withPublisher(confirmUndo)},
		{Pattern: "POST /t/{tenant}/history/{id}/undo", Handler: withPublisher(undo)},
	}
}

func withPublisher(handle func(*web.Request, *records.Publisher) error) web.Handler {
	return func(r *web.Request) error {
		access, err := r.Session.Access(r.Context())
		if err != nil {
			return err
		}
		if err := r.Session.AwaitLeasedKey(r.Context(), access); err != nil {
			return err
		}
		publisher := r.Session.PublisherFor(access)
		publisher.NoTransfer = !access.Issued.Transfer
		return handle(r, publisher)
	}
}
