package certpages

import (
	"cmp"
	"strconv"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

// lastPage keeps an offset within what the engine takes.
const lastPage = 1_000_000

var (
	listPage     = parsePage("list.html")
	workloadPage = parsePage("workload.html")
)

type listData struct {
	Timeline timeline
	Counts   api.Timeline
	Rows     []Row
	Pager    web.Pager
	// From and Before are zero unless the list keeps to a column of the timeline.
	From, Before time.Time
	Filtered     bool
}

func list(r *web.Request) error {
	if r.Visitor.Workload {
		return r.Render(workloadPage, "Certificates", nil)
	}
	query := api.InventoryQuery{Search: r.Query("q"), EndsFrom: timeIn(r, "from"), EndsBefore: timeIn(r, "before"), Limit: web.PageSize}
	if group := cmp.Or(r.Query("show"), string(api.CurrentCertificates)); group != "all" {
		query.Group = api.CertificateGroup(group)
	}
	inventory, pager, err := readPage(r, query)
	if err != nil {
		return err
	}
	now := time.Now()
	data := listData{Timeline: timelineOf(inventory.Timeline, now), Counts: inventory.Timeline, Pager: pager}
	data.Filtered = query.Search != "" || query.EndsFrom != 0 || query.EndsBefore != 0 || r.Query("show") != ""
	if query.EndsFrom != 0 {
		data.From = query.EndsFrom.Time()
	}
	if query.EndsBefore != 0 {
		data.Before = query.EndsBefore.Time()
	}
	data.Rows = RowsOf(inventory.Certificates, now)
	return r.Render(listPage, "Certificates", data)
}

// timeIn returns 0 for a parameter that is absent, or is no time.
func timeIn(r *web.Request, name string) api.UnixTime {
	t, err := time.Parse(time.RFC3339, r.Query(name))
	if err != nil {
		return 0
	}
	return api.UnixTime(max(t.Unix(), 0))
}

// readPage is web.Paginate for a list that the engine pages. It too gives the nearest page that there is.
func readPage(r *web.Request, query api.InventoryQuery) (api.Inventory, web.Pager, error) {
	engine, err := r.Session.Engine(r.Context())
	if err != nil {
		return api.Inventory{}, web.Pager{}, err
	}
	page, _ := strconv.Atoi(r.Query("page"))
	page = min(max(page, 1), lastPage)
	query.Offset = (page - 1) * web.PageSize
	inventory, err := engine.Inventory(r.Context(), query)
	pages := max(1, (inventory.Total+web.PageSize-1)/web.PageSize)
	if err == nil && page > pages {
		page, query.Offset = pages, (pages-1)*web.PageSize
		inventory, err = engine.Inventory(r.Context(), query)
	}
	pager := web.Pager{First: query.Offset + 1, Last: query.Offset + len(inventory.Certificates), Total: inventory.Total}
	if page > 1 {
		pager.Previous = r.URLWith("page", strconv.Itoa(page-1))
	}
	if page < pages {
		pager.Next = r.URLWith("page", strconv.Itoa(page+1))
	}
	return inventory, pager, err
}
