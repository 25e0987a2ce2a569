package provision

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
)

func TestTheEngineGetsEachSizeOnceAndAgainAfterItsRestart(t *testing.T) {
	uses := make([]tenantUse, 3000)
	for i := range uses {
		uses[i].Size = feed.Size{Tenant: fmt.Sprint("tenant-", i), Records: i, Bytes: 40 * i}
	}
	var report sizeReport
	poll := func(memory string) (sent []feed.Size) {
		report.reads = 0
		report.compare(uses)
		for more := true; more; more = report.askAgain() {
			sent = append(sent, feed.ParseSizes(report.next(false))...)
			report.answered(memory)
		}
		return sent
	}
	sendAll := func(memory string) {
		require.Empty(t, poll(memory), "the server does not yet know that the engine lacks them")
		sent := poll(memory)
		require.Less(t, len(sent), len(uses), "one poll is bounded")
		for range 5 {
			sent = append(sent, poll(memory)...)
		}
		require.Len(t, sent, len(uses))
	}
	require.Empty(t, append(poll(""), poll("")...), "an engine of an earlier release gets none")
	sendAll("first")

	uses[7].Records = 0
	report.compare(uses)
	require.NotEmpty(t, report.next(false)) // This query is lost.
	require.Equal(t, []feed.Size{uses[7].Size}, poll("first"))
	sendAll("second")

	uses[7].Records = 1
	report.compare(uses)
	require.Empty(t, report.next(true), "a server that holds back tells nothing")
}
