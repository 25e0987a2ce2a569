package outage_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const noPool = "OpenBao has no such pool"

func (w *world) requireDropped(tenant *stack.Tenant) {
	w.t.Helper()
	w.polls(stack.PollOK)
	require.Equal(w.t, "REFUSED", tool.Dig(w.t, w.server.Addr(), "n0."+tenant.Zone).Status)
}

func TestOpenBaoIsRebuiltEmpty(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sharedSite(t), stack.CoreDNSConfig{})
	rebuilt := stacktest.EmptySite(t, stacktest.OwnHost(t))

	w.server.Config.OpenBao, w.server.Config.Mount = rebuilt.Host.Addr, rebuilt.Mount
	require.NoError(t, w.server.Reload(t.Context()))
	w.survives(denied)

	require.NoError(t, stack.WriteFile(w.server.TokenFile, rebuilt.DNS.Token()))
	w.polls(stack.PollOK)
	w.publish(w.demo)
	w.requireSaid(noPool, unknown, recovered, orphans)

	w.crash()
	w.polls(stack.PollOK)
	w.publish(w.demo)
	w.requireSaid(noPool, orphans)
	require.Equal(t, 2, w.orphanZones())

	require.NoError(t, rebuilt.Configure(t.Context()))
	adopted := stacktest.Onboard(t, rebuilt, "tdemo", stack.Fields{"index": 1})
	w.polls(stack.PollOK)
	require.Contains(t, w.update(w.demo, "old-secret."+w.demo.Zone), "NOTAUTH(BADSIG)")
	w.published[adopted] = w.published[w.demo]
	w.publish(adopted)
	w.requireSaid()
	require.Zero(t, w.orphanZones())
}

func TestTheMountDoesNotExistOrIsNoFeed(t *testing.T) {
	t.Parallel()
	site := sharedSite(t)
	w := newWorld(t, site, stack.CoreDNSConfig{})
	moveTo := func(mount, token string) {
		w.server.Process.Stop()
		w.server.Config.Mount = mount
		require.NoError(t, stack.WriteFile(w.server.TokenFile, token))
		require.NoError(t, w.server.Start(t.Context()))
	}
	moveTo("mistyped", site.DNS.Token())
	w.survives(denied)

	root := site.Host.Root
	moveTo("mistyped", root.Token())
	w.survives("check mount and namespace in the Corefile")

	_, err := root.Write(t.Context(), "sys/mounts/notes", stack.Fields{"type": "kv"})
	require.NoError(t, err)
	_, err = root.Write(t.Context(), "notes/dns/feed/default", stack.Fields{"tenants": []string{}})
	require.NoError(t, err)
	moveTo("notes", root.Token())
	w.survives("the answer is not a feed: check mount")

	w.follow(site)
	w.onboard(site, "tnew")
	w.publish(w.demo)
	w.requireSaid()
}

func TestTheMountIsAnotherSites(t *testing.T) {
	t.Parallel()
	ctx, site := t.Context(), sharedSite(t)
	w := newWorld(t, site, stack.CoreDNSConfig{})
	wrong := stacktest.EmptySite(t, site.Host)
	_, err := wrong.Operator.Write(ctx, "config", stack.Fields{"domain": "lab.example.net", "organization": "Example", "site": "Lab"})
	require.NoError(t, err)
	_, err = wrong.Operator.Write(ctx, "pools/default",
		stack.Fields{"nameservers": "ns.lab.example.net", "addresses": wrong.DNSPort.V4().String()})
	require.NoError(t, err)
	require.NoError(t, wrong.Operator.Delete(ctx, "tenants/tdemo")) // a namesake's deletion, and then its key's name
	namesake := stacktest.Onboard(t, wrong, "tdemo", stack.Fields{"networks": "10.20.129.0/24"})
	own := stacktest.CoreDNS(t, wrong, stack.CoreDNSConfig{})
	tool.NSUpdate{Server: w.server.Addr(), Key: w.demo.Key}.Apply(t, "add 1.129.20.10.in-addr.arpa. 60 PTR "+w.demo.Zone)

	w.follow(wrong)
	w.survives("it is the feed of the domain lab.example.net., and this server holds the zones of " + stack.Domain)
	require.Equal(t, []string{stack.NameServer + "."}, tool.Dig(t, w.server.Addr(), w.demo.Zone, "NS").Values())
	require.Equal(t, []string{w.demo.Zone}, tool.Dig(t, w.server.Addr(), "-x", "10.20.129.1").Values())
	require.Equal(t, "REFUSED", tool.Dig(t, w.server.Addr(), namesake.Zone, "SOA").Status)

	// Nor has the other site heard of this server.
	servers, err := wrong.Operator.List(ctx, "pools/default/servers")
	require.NoError(t, err)
	require.Len(t, servers, 1)
	require.Equal(t, "NOERROR", tool.Dig(t, own.Addr(), namesake.Zone, "SOA").Status)

	w.follow(site)
	w.polls(stack.PollOK)
	w.publish(w.demo)
	w.requireSaid()
}

func TestASiteThatHasDeletedItsTenantsMayChangeItsDomain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sharedSite(t), stack.CoreDNSConfig{})
	w.server.Process.Stop()
	require.NoError(t, w.site.Operator.Delete(t.Context(), "tenants/tdemo"))
	_, err := w.site.Operator.Write(t.Context(), "config", stack.Fields{"domain": "lab.example.net"})
	require.NoError(t, err)
	require.NoError(t, w.server.Start(t.Context()))
	w.requireDropped(w.demo)
	w.onboard(w.site, "tnew")
}
