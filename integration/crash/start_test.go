package crash_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// Zones that are made while the server runs come in many small commits, which a kill leaves uncompacted. The long form logs
// the times that the manual gives.
func TestSoakAStartAfterAKillHasEveryTenantThatWasOnboardedMeanwhile(t *testing.T) {
	t.Parallel()
	sizes := []int{50}
	if stacktest.Soak() {
		sizes = []int{10_000, 30_000}
	}
	w := newWorld(t)
	w.start(t)
	hasZone := func(tenant int) bool {
		reply, err := w.exchange(new(dns.Msg).SetQuestion(fmt.Sprintf("t%d.%s.", tenant, stack.Domain), dns.TypeSOA), nil)
		return err == nil && len(reply.Answer) == 1
	}
	timeStart := func() time.Duration {
		began := time.Now()
		require.NoError(t, w.server.Start(t.Context()))
		require.True(t, hasZone(0))
		return time.Since(began).Round(10 * time.Millisecond)
	}

	onboarded := 0
	for _, size := range sizes {
		var group errgroup.Group
		group.SetLimit(8)
		for tenant := onboarded; tenant < size; tenant++ {
			group.Go(func() error {
				_, err := w.site.Operator.Write(t.Context(), fmt.Sprint("tenants/t", tenant), stack.Fields{})
				if tenant%100 == 0 {
					hasZone(tenant) // Asking for a new zone makes the server poll.
				}
				return err
			})
		}
		require.NoError(t, group.Wait())
		onboarded = size
		require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
		before, err := w.server.Metric(t.Context(), "coredns_tenantzone_zones", nil)
		require.NoError(t, err)
		require.Greater(t, int(before), size)

		w.server.Process.Kill()
		afterKill := timeStart()
		after, err := w.server.Metric(t.Context(), "coredns_tenantzone_zones", nil)
		require.NoError(t, err)
		require.Equal(t, before, after)
		w.server.Process.Stop()
		t.Logf("%d tenants: serving %s after a kill, and %s after a clean stop", size, afterKill, timeStart())
	}
}
