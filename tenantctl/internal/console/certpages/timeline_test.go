package certpages

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
)

func TestTheTimelineCountsEachCertificateOnceOnTheFinestScaleThatFits(t *testing.T) {
	now := time.Date(2027, 1, 31, 15, 0, 0, 0, time.UTC)
	day := func(ahead, count int) api.TimelineDay {
		return api.TimelineDay{Start: api.UnixTime(time.Date(2027, 1, 31+ahead, 0, 0, 0, 0, time.UTC).Unix()), Count: count}
	}
	for _, c := range []struct {
		days []api.TimelineDay
		unit string
		want map[string]int
	}{
		{nil, "day", map[string]int{}},
		{[]api.TimelineDay{day(0, 1), day(12, 9000)}, "day", map[string]int{"31 Jan": 1, "12 Feb": 9000}},
		{[]api.TimelineDay{day(0, 1), day(6, 2), day(13, 4)}, "week", map[string]int{"31 Jan": 3, "7 Feb": 4}},
		{[]api.TimelineDay{day(1, 1), day(29, 2), day(900, 4)}, "month", map[string]int{"Feb": 1, "Mar": 2, "Later": 4}},
	} {
		got := timelineOf(api.Timeline{Ended: 5, Days: c.days}, now)
		require.Equal(t, c.unit, got.Unit)
		counts := map[string]int{}
		for i, column := range got.Columns {
			if column.Count > 0 {
				counts[column.Label] = column.Count
			}
			require.Equal(t, column.Count > 0, column.Height > 0)
			require.LessOrEqual(t, column.Height, barRoom)
			if i > 0 {
				require.Equal(t, got.Columns[i-1].Before, column.From, "the columns leave no gap")
			}
		}
		c.want["Ended"] = 5
		require.Equal(t, c.want, counts)
	}
}
