package checkup

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
)

func TestAReportHasEveryCheckInTheOrderOfThePath(t *testing.T) {
	report := newReport([]Finding{{Check: "login", State: Failed}, {Check: "reachable", State: OK}})
	require.Len(t, report.Checks, len(checks))
	require.Equal(t, OK, report.Checks[0].State)
	require.Equal(t, Skipped, report.Checks[1].State)
	require.Equal(t, 1, report.Failed)
	require.Equal(t, fault.KindAttention, fault.KindOf(report.Err()))

	require.NoError(t, newReport([]Finding{{Check: "config", State: Warning}}).Err())
}

func TestASlowAnswerIsNotTakenForAWrongClock(t *testing.T) {
	asked := time.Unix(1_800_000_000, 0)
	answered := asked.Add(time.Minute)
	for offset, right := range map[time.Duration]bool{-time.Minute: false, 0: true, time.Minute: true, 2 * time.Minute: false} {
		require.Equal(t, right, new(checkup).checkClock("clock", "OpenBao", asked.Add(offset), asked, answered), offset)
	}
}

func TestAServerThatHoldsBackIsToldOfOneThatStillServes(t *testing.T) {
	list := api.Servers{Servers: []api.Server{{Name: "ns1", Store: "one", State: api.ServerServing, LastPoll: time.Now()}}}
	list.Mark.Store = "one"
	require.Contains(t, heldBackMend(list), "ns1 serves this pool")

	list.Servers[0].LastPoll = time.Now().Add(-2 * maxSilence)
	require.NotContains(t, heldBackMend(list), "ns1")
}
