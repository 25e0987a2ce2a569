package certpages

import (
	"time"

	"github.com/tenantzone/tenantzone/api"
)

const (
	// periods is enough for a year of months, which touches 13.
	periods = 13
	// barRoom is the height of a column's SVG. shortestBar keeps one certificate in sight beside thousands.
	barRoom, shortestBar = 100, 4
)

// timeline is a bar chart of when the current certificates end.
type timeline struct {
	// Unit is day, week or month.
	Unit string
	// Columns starts with the one for those that have ended.
	Columns []column
}

// column is one period, from From up to Before. The first has no From, and the last no Before.
type column struct {
	Label         string
	From, Before  time.Time
	Count, Height int
}

// Top is where the bar starts, since an SVG counts from above.
func (c column) Top() int { return barRoom - c.Height }

// scale is a way to cut time into periods. start returns when the one at an index begins, in UTC as the engine's days do.
type scale struct {
	unit, layout string
	start        func(today time.Time, index int) time.Time
}

var scales = []scale{
	{"day", "2 Jan", func(today time.Time, i int) time.Time { return today.AddDate(0, 0, i) }},
	{"week", "2 Jan", func(today time.Time, i int) time.Time { return today.AddDate(0, 0, 7*i) }},
	{"month", "Jan", func(today time.Time, i int) time.Time { return today.AddDate(0, i, 1-today.Day()) }},
}

// scaleFor returns the finest scale that has room for the last day, or else the coarsest.
func scaleFor(days []api.TimelineDay, today time.Time) scale {
	for _, s := range scales {
		if len(days) == 0 || days[len(days)-1].Start.Time().Before(s.start(today, periods)) {
			return s
		}
	}
	return scales[len(scales)-1]
}

func timelineOf(counts api.Timeline, now time.Time) timeline {
	now = now.UTC()
	today := now.Truncate(24 * time.Hour)
	s := scaleFor(counts.Days, today)
	ahead := make([]column, periods)
	for i := range ahead {
		start := s.start(today, i)
		ahead[i] = column{Label: start.Format(s.layout), From: start, Before: s.start(today, i+1)}
	}
	last := &ahead[periods-1]
	i := 0
	for _, day := range counts.Days {
		for i < periods-1 && !day.Start.Time().Before(ahead[i].Before) {
			i++
		}
		ahead[i].Count += day.Count
		if !day.Start.Time().Before(last.Before) {
			last.Label = "Later"
		}
	}
	ahead[0].From, last.Before = now, time.Time{}

	columns := append([]column{{Label: "Ended", Before: now, Count: counts.Ended}}, ahead...)
	most := 0
	for _, c := range columns {
		most = max(most, c.Count)
	}
	for i, c := range columns {
		if c.Count > 0 {
			columns[i].Height = max(shortestBar, barRoom*c.Count/most)
		}
	}
	return timeline{s.unit, columns}
}
