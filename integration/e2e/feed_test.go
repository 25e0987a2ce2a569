package e2e_test

import (
	"fmt"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestTheServerReadsAFeedOfSeveralPages(t *testing.T) {
	t.Parallel()
	w := newSite(t, stacktest.SharedHost(t))
	var zones []string
	for more := false; !more; {
		for range 100 {
			name := fmt.Sprintf("t%d", len(zones))
			_, err := w.site.Operator.Write(t.Context(), "tenants/"+name, nil)
			require.NoError(t, err)
			zones = append(zones, name+"."+siteZone)
		}
		page, err := w.site.DNS.Read(t.Context(), "dns/feed/default")
		require.NoError(t, err)
		more = page.Data["more"] == true
		require.Less(t, len(zones), 10000, "the feed does not page")
	}

	w.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{})
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	for _, zone := range zones {
		reply, err := dns.Exchange(new(dns.Msg).SetQuestion(zone, dns.TypeSOA), w.server.Addr().String())
		require.NoError(t, err)
		require.Len(t, reply.Answer, 1, zone)
	}
	w.publishes(t, w.other, "db")
}

func TestANetworkTakenAwayStopsItsZoneAndComesBackEmpty(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	setNetworks := func(networks string) {
		t.Helper()
		_, err := w.site.Operator.Write(t.Context(), "tenants/tdemo", stack.Fields{"networks": networks, "force": true})
		require.NoError(t, err)
		require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	}
	addPTR := []string{"zone 0.30.10.in-addr.arpa.", "update add 1.0.30.10.in-addr.arpa. 60 PTR api." + demoZone}
	w.publishes(t, w.demo, "api")

	setNetworks("10.30.0.0/24")
	w.as(w.demo).Apply(t, addPTR...)

	setNetworks("")
	require.Equal(t, "REFUSED", w.dig(t, "-x", "10.30.0.1").Status)
	require.Equal(t, refused, w.as(w.demo).Send(t, addPTR...))

	setNetworks("10.30.0.0/24")
	require.Equal(t, "NXDOMAIN", w.dig(t, "-x", "10.30.0.1").Status)
	w.answers(t, w.demo, "api")
}

func TestARebuiltOpenBaoDeletesNothingUntilItIsTold(t *testing.T) {
	t.Parallel()
	ctx, w := t.Context(), newWorld(t, stack.CoreDNSConfig{})
	w.publishes(t, w.demo, "api")
	w.publishes(t, w.other, "db")
	before := w.contents(t)

	require.NoError(t, w.site.Host.Root.Delete(ctx, "sys/mounts/"+w.site.Mount))
	require.NoError(t, w.server.WaitPolls(ctx, stack.PollFailed, 1))
	require.NoError(t, w.site.Host.Mount(ctx, w.site.Mount))
	require.NoError(t, w.site.Configure(ctx))
	require.NoError(t, w.server.WaitPolls(ctx, stack.PollOK, 2))
	require.ElementsMatch(t, before, w.contents(t))
	require.Contains(t, w.server.Process.Log(), "orphan")
	w.publishes(t, w.demo, "as-orphan")

	adopted := stacktest.Onboard(t, w.site, "tdemo", stack.Fields{"index": 1})
	w.awaitKey(t, adopted)
	w.publishes(t, adopted, "adopted")
	w.answers(t, adopted, "api")

	require.NoError(t, w.site.Operator.Delete(ctx, "tenants/tother"))
	require.NoError(t, w.server.WaitPolls(ctx, stack.PollOK, 2))
	require.Equal(t, "REFUSED", w.dig(t, "db."+otherZone).Status)
}
