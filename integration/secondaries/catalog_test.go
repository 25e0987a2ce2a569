package secondaries_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestSecondariesPickUpATenantFollowItByIncrementsAndDropIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.startPair(poolPeers)
	p.await(reverse, dns.TypeSOA, "SOA")

	other := stacktest.Onboard(t, w.site, "tother", nil)
	w.publish(other, strings.Fields("a b c d e f g h i j")...)
	p.awaitPublished(other, "j")

	w.publish(other, "api")
	p.awaitPublished(other, "api")
	serial := w.serial(otherZone)
	awaitLog(t, p.bind.Server, `received notify for zone 'tother\.\S+ TSIG 'bind\.default\.pool\.`)
	// One added record and four SOAs. The whole zone has 14 records.
	awaitLog(t, p.bind.Server, fmt.Sprintf(`transfer of 'tother\..* 1 messages, 5 records, .*\(serial %d\)`, serial))
	awaitLog(t, p.knot.Server, `\[tother\.\S+ notify, incoming`)
	awaitLog(t, p.knot.Server, fmt.Sprintf(`\[tother\.\S+ IXFR, incoming, .* finished.*\n(.*\n)*.*serial %d -> %d`, serial-1, serial))
	require.NotRegexp(t, "AXFR-style|fallback", p.knot.Process.Log())

	for _, server := range p.both() {
		for _, name := range []string{otherZone, catalog} {
			require.Empty(t, tool.Transfer(t, server.Addr, stack.Key{}, name).Answer, "%s gives %s to anyone", server.Addr, name)
		}
		require.Empty(t, tool.Dig(t, server.Addr, "+tcp", "version."+catalog, "TXT").Answer)
	}

	w.delete("tenants/tother")
	p.await(otherZone, dns.TypeSOA, "REFUSED")
	p.await(zone, dns.TypeSOA, "SOA")
	w.awaitCurrent("")
}

func TestATenantMadeAgainStartsEmptyOnTheSecondaries(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.startPair(poolPeers)
	for _, gap := range []struct {
		name                   string
		before, between, after func()
	}{
		{name: "seen", before: func() {}, between: func() { p.await(zone, dns.TypeSOA, "REFUSED") }, after: func() {}},
		{name: "missed-by-the-secondaries", before: p.stop, between: w.settle, after: func() { w.settle(); p.start() }},
		{
			name: "missed-by-the-primary", before: func() { w.server.Process.Stop() }, between: func() {},
			after: func() { require.NoError(t, w.server.Start(t.Context())) },
		},
	} {
		w.publish(w.tenant, "old")
		p.awaitPublished(w.tenant, "old")

		gap.before()
		w.delete("tenants/tdemo")
		gap.between()
		w.tenant = stacktest.Onboard(t, w.site, "tdemo", fields{"index": 1})
		gap.after()

		w.publish(w.tenant, gap.name)
		p.awaitPublished(w.tenant, gap.name)
		for _, server := range p.both() {
			require.Equal(t, "NXDOMAIN", tool.Dig(t, server.Addr, "old."+zone, "TXT").Status, "%s, on %s", gap.name, server.Addr)
		}
	}
}

func TestSecondariesAnswerWithoutThePrimaryAndCatchUpAfterTheirOwnOutage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.startPair(poolPeers)
	w.publish(w.tenant, "before")
	p.awaitPublished(w.tenant, "before")

	w.server.Process.Kill()
	p.awaitPublished(w.tenant, "before")
	p.stop()
	p.start()
	p.awaitPublished(w.tenant, "before") // from their disks
	require.NoError(t, w.server.Start(t.Context()))
	w.awaitCurrent("")

	p.stop()
	w.publish(w.tenant, "meanwhile")
	other := stacktest.Onboard(t, w.site, "tother", nil)
	w.publish(other, "newcomer")
	w.awaitBehind("")
	p.start()
	p.awaitPublished(w.tenant, "meanwhile")
	p.awaitPublished(other, "newcomer")
	w.awaitCurrent("")
}

func TestTheApexOfEveryZoneFollowsThePoolToTheSecondaries(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	stacktest.Onboard(t, w.site, "tother", nil)
	p := w.startPair(poolPeers)
	w.publish(w.tenant, "api")
	zones := []string{zone, reverse, otherZone}
	for _, change := range []struct {
		body fields
		// soa has the serial left out.
		ns, soa string
	}{
		{
			fields{"nameservers": "ns9.example.org"}, "3600 IN NS ns9.example.org.",
			"3600 IN SOA ns9.example.org. hostmaster.mobile.example.net. %d 3600 600 1209600 10",
		},
		{
			fields{"primary": "hidden.example.org"}, "3600 IN NS ns9.example.org.",
			"3600 IN SOA hidden.example.org. hostmaster.mobile.example.net. %d 3600 600 1209600 10",
		},
		{
			fields{"hostmaster": "dns.admin@example.org", "ttl": 300, "negative_ttl": 5, "refresh": 7200, "retry": 900, "expire": 86400},
			"300 IN NS ns9.example.org.", `300 IN SOA hidden.example.org. dns\.admin.example.org. %d 7200 900 86400 5`,
		},
	} {
		before := map[string]uint32{}
		for _, name := range zones {
			before[name] = w.serial(name)
		}
		w.write("pools/default", change.body)
		w.settle()
		for _, name := range zones {
			serial := w.serial(name)
			require.Positive(t, int32(serial-before[name]), name)
			p.await(name, dns.TypeSOA, name+" "+fmt.Sprintf(change.soa, serial))
			for _, server := range p.both() {
				require.Equal(t, name+" "+change.ns, await(t, server.Addr, name, dns.TypeNS, "NS"))
			}
		}
	}
	p.awaitPublished(w.tenant, "api")
}

func TestARotationWithOverlapLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.startPair(poolPeers)
	p.await(zone, dns.TypeSOA, "SOA")
	old := w.write(poolPeers+"knot", nil)

	bind, knot := w.write(poolPeers+"bind/rotate", nil), w.write(poolPeers+"knot/rotate", nil)
	require.Equal(t, old.Name, knot.Name)
	w.settle()
	w.publish(w.tenant, "old-secret")
	p.awaitPublished(w.tenant, "old-secret")

	p.stop()
	p.bind.Configure(t, bind.Text("bind_options"), bind.Text("bind_config"))
	p.knot.Configure(t, knot.Text("knot_config"))
	p.start()
	w.publish(w.tenant, "new-secret")
	p.awaitPublished(w.tenant, "new-secret")

	require.Equal(t, "NOERROR", w.transfer(old.Key, knotIP, zone).Status)
	w.write(poolPeers+"knot/rotate", fields{"overlap": 0})
	w.settle()
	for _, ended := range []peer{old, knot} {
		require.Equal(t, "NOTAUTH", w.transfer(ended.Key, knotIP, zone).Status)
	}
}

func TestPeersOutliveARebuiltOpenBaoUntilTheyAreDeleted(t *testing.T) {
	t.Parallel()
	ctx, w := t.Context(), newWorld(t)
	own := w.write(tenantPeers+"own", fields{"address": addressOn(t, "127.0.0.3").String()})
	p := w.startPair(poolPeers)
	bind, knot := w.write(poolPeers+"bind", nil), w.write(poolPeers+"knot", nil)

	require.NoError(t, w.site.Host.Root.Delete(ctx, "sys/mounts/"+w.site.Mount))
	require.NoError(t, w.site.Host.Mount(ctx, w.site.Mount))
	require.NoError(t, w.site.Configure(ctx))
	w.awaitMetric("orphan_peers", nil, func(count float64) bool { return count == 2 })
	w.server.Process.Stop()
	require.NoError(t, w.server.Start(ctx))
	w.publish(w.tenant, "orphaned")
	p.awaitPublished(w.tenant, "orphaned")
	require.Equal(t, "NOERROR", w.transfer(own.Key, "127.0.0.3", zone).Status)

	w.write(poolPeers+"bind", fields{"address": bind.Text("address"), "secret": bind.Key.Secret})
	w.delete(poolPeers + "knot")
	w.settle()
	w.awaitMetric("orphan_peers", nil, isZero)
	require.Equal(t, "NOTAUTH", w.transfer(knot.Key, knotIP, zone).Status)
	w.publish(w.tenant, "adopted")
	await(t, p.bind.Addr, "adopted."+zone, dns.TypeTXT, `"adopted"`)
}
