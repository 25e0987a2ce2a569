package secondaries_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestATenantsSecondariesFollowItsZones(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.startPair(tenantPeers)
	p.await(reverse, dns.TypeSOA, "SOA")
	p.await(zone, dns.TypeSOA, "SOA")
	w.publish(w.tenant, "api")
	p.awaitPublished(w.tenant, "api")
	for _, server := range p.both() {
		require.Empty(t, tool.Transfer(t, server.Addr, stack.Key{}, zone).Answer, "%s gives the zone to anyone", server.Addr)
	}

	p.stop()
	w.publish(w.tenant, "meanwhile")
	w.awaitBehind(zone)
	p.start()
	p.awaitPublished(w.tenant, "meanwhile")
	w.awaitCurrent(zone)
}

func TestAPeerReadsItsOwnZonesFromItsOwnAddressAndDoesNothingElse(t *testing.T) {
	t.Parallel()
	const poolIP, ownIP = "127.0.0.2", "127.0.0.3"
	w := newWorld(t)
	stacktest.Onboard(t, w.site, "tother", nil)
	whole := w.write(poolPeers+"ns2", fields{"address": addressOn(t, poolIP).String()})
	own := w.write(tenantPeers+"ns2", fields{"address": addressOn(t, ownIP).String()})
	local := addressOn(t, "127.0.0.1").String()
	locals := []peer{w.write(poolPeers+"local", fields{"address": local}), w.write(tenantPeers+"local", fields{"address": local})}
	w.settle()

	for _, c := range []struct {
		key              stack.Key
		from, zone, want string
	}{
		{whole.Key, poolIP, zone, "NOERROR"},
		{whole.Key, poolIP, otherZone, "NOERROR"},
		{whole.Key, poolIP, catalog, "NOERROR"},
		{whole.Key, ownIP, zone, "REFUSED"},
		{whole.Key, ownIP, catalog, "REFUSED"},
		{own.Key, ownIP, zone, "NOERROR"},
		{own.Key, ownIP, reverse, "NOERROR"},
		{own.Key, ownIP, otherZone, "REFUSED"},
		{own.Key, ownIP, catalog, "REFUSED"},
		{own.Key, poolIP, zone, "REFUSED"},
		{w.tenant.Key, poolIP, catalog, "REFUSED"},
	} {
		reply := w.transfer(c.key, c.from, c.zone)
		require.Equal(t, c.want, reply.Status, "%s from %s asks for %s", c.key.Name, c.from, c.zone)
		require.Equal(t, c.want == "NOERROR", len(reply.Answer) > 0, reply.Text)
		require.True(t, reply.Verified(), reply.Text)
	}
	require.Equal(t, "REFUSED", tool.Dig(t, w.server.Addr(), "-b", poolIP, zone, "AXFR").Status, "the address alone")

	version := func(args ...string) tool.Reply {
		return tool.Dig(t, w.server.Addr(), append(args, "version."+catalog, "TXT")...)
	}
	require.Equal(t, []string{`"2"`}, version("-b", poolIP, "-k", tool.KeyFile(t, whole.Key)).Values())
	require.Equal(t, "REFUSED", version("-b", poolIP).Status)
	require.Equal(t, "REFUSED", version("-b", ownIP, "-k", tool.KeyFile(t, whole.Key)).Status)
	require.Equal(t, "REFUSED", version("-b", ownIP, "-k", tool.KeyFile(t, own.Key)).Status)

	history := func(key stack.Key) string {
		return tool.Dig(t, w.server.Addr(), "-k", tool.KeyFile(t, key), "history."+zone, "CH", "TXT").Status
	}
	require.Equal(t, "NOERROR", history(w.tenant.Key))
	for _, p := range locals {
		require.Equal(t, "REFUSED", history(p.Key))
		for _, name := range []string{zone, catalog} {
			out := tool.NSUpdate{Server: w.server.Addr(), Key: p.Key}.Send(t, "zone "+name, "update add x."+name+" 60 TXT x")
			require.Equal(t, "update failed: REFUSED", out)
		}
	}
}

func TestATenantsOwnPeerStopsWhenItsNetworkIsTakenAway(t *testing.T) {
	t.Parallel()
	const ip = "127.0.9.1"
	w := newWorld(t)
	w.write("tenants/tdemo", fields{"networks": "127.0.9.0/24"})
	response, err := w.tenant.Write(t.Context(), "self/peers/own", fields{"address": addressOn(t, ip).String()})
	require.NoError(t, err)
	key, err := stack.Decode[stack.Key](response)
	require.NoError(t, err)
	w.settle()
	require.Equal(t, "NOERROR", w.transfer(key, ip, zone).Status)

	w.write("tenants/tdemo", fields{"networks": "", "force": true})
	w.settle()
	require.Equal(t, "NOTAUTH", w.transfer(key, ip, zone).Status)
}

func TestAServerLearnsOnlyTheZonesAndKeysOfItsPools(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	address := addressOn(t, "127.0.0.1").String()
	w.write("pools/edge", fields{"nameservers": stack.NameServer, "addresses": address})
	other := stacktest.Onboard(t, w.site, "tother", fields{"pools": "edge"})
	w.write("tenants/tdemo", fields{"pools": "default,edge"})
	strangers := []stack.Key{
		other.Key,
		w.write("tenants/tdemo/keys/edge", fields{"pool": "edge"}).Key,
		w.write(tenantPeers+"edge", fields{"address": address, "pool": "edge"}).Key,
		w.write("pools/edge/peers/ns2", fields{"address": address}).Key,
	}
	known := w.write(poolPeers+"ns2", fields{"address": address})
	w.settle()

	require.Equal(t, "REFUSED", tool.Dig(t, w.server.Addr(), otherZone, "SOA").Status)
	members := w.transfer(known.Key, "127.0.0.1", catalog).Values()
	require.Subset(t, members, []string{zone, reverse})
	require.NotContains(t, members, otherZone)

	paths, err := filepath.Glob(filepath.Join(w.server.DataDir, "*"))
	require.NoError(t, err)
	var stored string
	for _, path := range paths {
		text, _ := os.ReadFile(path) // Some are folders.
		stored += string(text)
	}
	require.Contains(t, stored, known.Key.Secret)
	for _, key := range strangers {
		require.Contains(t, w.transfer(key, "127.0.0.1", zone).Text, "BADKEY", key.Name)
		require.NotContains(t, stored, key.Secret, key.Name)
	}
}
