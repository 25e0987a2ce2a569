package certificates

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestBrowsingReadsOnlyItsPageAndCountsWhatIsDue(t *testing.T) {
	const all, pageSize = 200, 10
	w := newWorld(t)
	w.sign("ended", day)
	w.sign("due", 3*day)
	for i := range all - 2 {
		w.sign(fmt.Sprint("host", i), time.Duration(100+i%100)*day)
	}
	w.clock = w.clock.Add(2*day + 23*time.Hour)
	browse := func(search string) (Selection, int) {
		w.storage.TakeCalls()
		selection, err := w.Browse(t.Context(), w.tenant.ID, Query{Search: search, Limit: pageSize}, w.config)
		require.NoError(t, err)
		return selection, w.storage.TakeCalls().Reads
	}

	selection, _ := browse("")
	require.Equal(t, []int{all, 1, 1, 101}, []int{selection.Total, selection.Ended, selection.Due, len(selection.Days)})
	for _, search := range []string{"", "host"} {
		_, reads := browse(search)
		require.Equal(t, pageSize, reads, search)
	}

	w.restart()
	selection, reads := browse("host")
	require.Equal(t, all-2, selection.Total)
	require.GreaterOrEqual(t, reads, all, "the first search reads them all")
	_, reads = browse("host1")
	require.Equal(t, pageSize, reads)
}
