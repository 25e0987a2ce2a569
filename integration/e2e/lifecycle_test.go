package e2e_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// noTimer is a refresh so long that only an early poll can bring news during a test.
const noTimer = time.Hour

func TestANewTenantUpdatesOnItsFirstTry(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{Refresh: noTimer})

	w.publishes(t, stacktest.Onboard(t, w.site, "tfirst", nil), "api")

	// Without a zone line, the first thing that the server sees is a signed SOA query.
	second := stacktest.Onboard(t, w.site, "tsecond", stack.Fields{"index": 3})
	w.as(second).Apply(t, "update add 1.131.20.10.in-addr.arpa. 60 PTR api."+second.Zone)
	require.Equal(t, []string{"api." + second.Zone}, w.dig(t, "-x", "10.20.131.1").Values())
}

func TestADeletedTenantStopsWithinTwoPolls(t *testing.T) {
	t.Parallel()
	// The first probe after the second poll races the third. A long refresh lets the probe win, and so catch a late server.
	w := newWorld(t, stack.CoreDNSConfig{Refresh: time.Second})
	w.publishes(t, w.demo, "api")
	w.publishes(t, w.other, "db")
	w.as(w.demo).Apply(t, "update add 1."+demoReverse+" 60 PTR api."+demoZone)

	require.NoError(t, w.site.Operator.Delete(t.Context(), "tenants/tdemo"))
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))

	gone := func() {
		assert.Equal(t, "REFUSED", w.dig(t, "api."+demoZone, "A").Status)
		assert.Equal(t, "REFUSED", w.dig(t, "-x", "10.20.129.1").Status)
		assert.Contains(t, w.as(w.demo).Send(t, addA(demoZone, "late", "10.20.129.2")...), badKey)
		assert.Empty(t, tool.Transfer(t, w.server.Addr(), w.demo.Key, demoZone).Answer)
		w.answers(t, w.other, "db")
	}
	gone()

	// The deletion is on disk: it holds after a crash, with no feed to repeat it.
	w.restartWithoutFeed(t)
	gone()
}

// restartWithoutFeed kills the DNS server, and starts it with a token that the host refuses.
func (w *world) restartWithoutFeed(t *testing.T) {
	t.Helper()
	w.server.Process.Kill()
	require.NoError(t, stack.WriteFile(w.server.TokenFile, "not-a-token"))
	require.NoError(t, w.server.Start(t.Context()))
}

func TestATenantMadeAgainInheritsNothingAndItsSerialsGoOn(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]struct {
		refresh time.Duration
		// deleted runs between the deletion and the new onboarding.
		deleted func(*testing.T, *world)
	}{
		"between two polls": {noTimer, func(*testing.T, *world) {}},
		"after the server saw the deletion and crashed": {0, func(t *testing.T, w *world) {
			require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
			w.server.Process.Kill()
			require.NoError(t, w.server.Start(t.Context()))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, stack.CoreDNSConfig{Refresh: meanwhile.refresh})
			// Enough changes to carry a serial that starts from the clock past the clock.
			for i := range 200 {
				_, err := w.goUpdate("udp", w.demo.Key, fmt.Sprintf("old%d.%s", i, demoZone), time.Now())
				require.NoError(t, err)
			}
			w.answers(t, w.demo, "old199")
			w.as(w.demo).Apply(t, "update add 1."+demoReverse+" 60 PTR old0."+demoZone)
			serials := map[string]uint32{demoZone: w.serial(t, demoZone), demoReverse: w.serial(t, demoReverse)}

			require.NoError(t, w.site.Operator.Delete(t.Context(), "tenants/tdemo"))
			meanwhile.deleted(t, w)
			heir := stacktest.Onboard(t, w.site, "tdemo", stack.Fields{"index": 1})
			require.NotEqual(t, w.demo.Key.Secret, heir.Key.Secret)
			w.awaitKey(t, heir)

			for zone, old := range serials {
				reply := tool.Transfer(t, w.server.Addr(), heir.Key, zone)
				require.Len(t, reply.Answer, 3, "want only the SOA, twice, and the NS:\n%s", reply.Text)
				requireLater(t, w.serial(t, zone), old)
			}
			require.Contains(t, w.as(w.demo).Send(t, addA(demoZone, "ghost", "10.20.129.2")...), "update failed: NOTAUTH(BADSIG)")
			w.publishes(t, heir, "new")
		})
	}
}

func TestAnIndexGivenToAnotherTenantStartsEmpty(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{Refresh: noTimer})
	w.as(w.demo).Apply(t, "update add 1."+demoReverse+" 60 PTR api."+demoZone)
	old := w.serial(t, demoReverse)

	require.NoError(t, w.site.Operator.Delete(t.Context(), "tenants/tdemo"))
	// This name sorts first, so a feed in name order lists the zone's new owner before its old owner's deletion.
	heir := stacktest.Onboard(t, w.site, "aheir", stack.Fields{"index": 1})
	w.awaitKey(t, heir)

	w.as(heir).Apply(t, "zone "+demoReverse, "update add 2."+demoReverse+" 60 PTR api."+heir.Zone)
	require.Equal(t, "NXDOMAIN", w.dig(t, "-x", "10.20.129.1").Status)
	require.Equal(t, []string{"api." + heir.Zone}, w.dig(t, "-x", "10.20.129.2").Values())
	requireLater(t, w.serial(t, demoReverse), old)
}
