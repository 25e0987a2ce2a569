package historypages

import (
	"slices"
	"time"

	api "github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
	"github.com/tenantzone/tenantzone/tenantctl/internal/history"
)

var listPage = web.MustParse(templates, nil, "templates/list.html")

type listData struct {
	Events []event
	Pager  web.Pager
	// Filtered means that the URL leaves something out.
	Filtered bool
	// OwnOnly means that the visitor does not see what others did.
	OwnOnly      bool
	DroppedUntil time.Time
}

func list(r *web.Request, p *records.Publisher) error {
	query, outcome := readQuery(r, p), api.Outcome(r.Query("show"))
	data := listData{Filtered: query != history.Query{} || outcome != "", OwnOnly: p.NoTransfer}
	if !r.Form.OK() {
		return r.Render(listPage, "History", data)
	}
	h, err := history.List(r.Context(), p, query)
	if err != nil {
		return err
	}
	events := slices.DeleteFunc(h.Events, func(e *history.Event) bool { return outcome != "" && e.Outcome() != outcome })
	slices.Reverse(events)
	events, data.Pager = web.Paginate(r, events)
	for _, e := range events {
		data.Events = append(data.Events, eventOf(e))
	}
	data.DroppedUntil = h.DroppedUntil
	return r.Render(listPage, "History", data)
}

// readQuery refuses the filters that cannot be read.
func readQuery(r *web.Request, p *records.Publisher) history.Query {
	query := history.Query{Name: r.Query("name"), Key: r.Query("key"), Person: r.Query("person")}
	if query.Name != "" {
		_, err := p.Name(query.Name)
		r.Form.Refuse("name", err)
	}
	query.Since, query.Until = readTime(r, "since"), readTime(r, "until")
	if !query.Until.IsZero() && query.Until.Before(query.Since) {
		r.Form.Refuse("until", fault.Usage("the end is before the start: swap them"))
	}
	return query
}

// readTime takes a time with no zone as UTC, in which the console shows all times.
func readTime(r *web.Request, field string) time.Time {
	if r.Query(field) == "" {
		return time.Time{}
	}
	t, err := history.ParseTime(r.Query(field), time.Now().UTC())
	if err != nil {
		r.Form.Refuse(field, fault.Usage("write a time in UTC like 2026-03-01 10:00, or how long ago, like 90m or 7d"))
	}
	return t
}
