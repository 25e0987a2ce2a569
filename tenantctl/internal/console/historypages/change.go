package historypages

import (
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
	"github.com/tenantzone/tenantzone/tenantctl/internal/history"
)

var changePage = web.MustParse(templates, nil, "templates/change.html", "templates/records.html")

type changeData struct {
	Event event
	Table table
}

// table is one page of records, which the template "records" draws.
type table struct {
	Changes []records.Change
	Pager   web.Pager
	// Planned means that the changes have not been made.
	Planned bool
}

func showChange(r *web.Request, p *records.Publisher) error {
	change, err := changeInURL(r, p)
	if err != nil {
		return err
	}
	data := changeData{Event: change}
	data.Table.Changes, data.Table.Pager = web.Paginate(r, change.Changes)
	return r.Render(changePage, "Change "+change.ID, data)
}

func changeInURL(r *web.Request, p *records.Publisher) (event, error) {
	h, err := history.List(r.Context(), p, history.Query{Change: r.PathValue("id")})
	if err != nil {
		return event{}, err
	}
	if len(h.Events) == 0 {
		return event{}, web.NotFound("The history that you may see has no such change. Old changes are dropped from it.")
	}
	return eventOf(h.Events[0]), nil
}
