package outage_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const (
	noPool  = "OpenBao has no such pool"
	deleted = "is deleted"
)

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

func TestOpenBaoIsRestoredFromAnOldSnapshot(t *testing.T) {
	t.Parallel()
	ctx, host := t.Context(), stacktest.OwnHost(t)
	site := stacktest.SiteWithoutCA(t, host)
	w := newWorld(t, site, stack.CoreDNSConfig{})
	remove := func(name string) { require.NoError(t, site.Operator.Delete(ctx, "tenants/"+name)) }
	stacktest.Onboard(t, site, "tagain", nil)
	remove("tagain")
	gone := w.onboard(site, "tgone")

	var snapshot bytes.Buffer
	require.NoError(t, host.Root.API.Sys().RaftSnapshotWithContext(ctx, &snapshot))

	remove("tgone")
	response, err := w.demo.Write(ctx, "self/keys/default/rotate", stack.Fields{"overlap": 0})
	require.NoError(t, err)
	rotated := *w.demo
	rotated.Key, err = stack.Decode[stack.Key](response)
	require.NoError(t, err)
	// The snapshot does not know the first, and holds a deletion of the second.
	later, again := w.onboard(site, "tlater"), w.onboard(site, "tagain")
	require.Contains(t, w.update(w.demo, "revoked."+w.demo.Zone), "NOTAUTH(BADSIG)")
	w.said()

	require.NoError(t, host.Root.API.Sys().RaftSnapshotRestoreWithContext(ctx, &snapshot, false))
	stacktest.Eventually(t, "the server to notice the restore", func() error {
		if w.orphanZones() != 2 {
			return errors.New("it does not have two orphans")
		}
		return nil
	})
	w.polls(stack.PollOK)
	var told []string
	for _, line := range w.said() { // polls may or may not fail during the restore
		for _, text := range []string{unknown, orphans, deleted} {
			if strings.Contains(line, text) {
				told = append(told, text)
			}
		}
	}
	require.Equal(t, []string{unknown, orphans}, told)

	w.crash()
	w.polls(stack.PollOK)
	w.requireSaid("2 orphan zones, which the feed does not list, are still served for " + again.Zone + ", " + later.Zone)
	w.publish(later)
	w.publish(again)
	// What was revoked is back, as the operations page warns: a secret, and a tenant without its records.
	w.publish(w.demo)
	require.Contains(t, w.update(&rotated, "lost."+w.demo.Zone), "NOTAUTH(BADSIG)")
	require.Equal(t, "NXDOMAIN", tool.Dig(t, w.server.Addr(), "n0."+gone.Zone).Status)
	require.Empty(t, w.update(gone, "back."+gone.Zone))

	adopted := stacktest.Onboard(t, site, "tagain", nil)
	remove("tlater")
	w.requireDropped(later)
	w.published[adopted] = w.published[again]
	w.publish(adopted)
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
	otherDomain := func() *stack.Site {
		s := stacktest.EmptySite(t, site.Host)
		_, err := s.Operator.Write(ctx, "config", stack.Fields{"domain": "lab.example.net", "organization": "Example", "site": "Lab"})
		require.NoError(t, err)
		return s
	}
	wrong := otherDomain()
	_, err := wrong.Operator.Write(ctx, "pools/default", stack.Fields{"nameservers": "ns.lab.example.net", "addresses": wrong.DNSPort.V4().String()})
	require.NoError(t, err)
	require.NoError(t, wrong.Operator.Delete(ctx, "tenants/tdemo")) // a namesake's deletion, and then its key's name
	namesake := stacktest.Onboard(t, wrong, "tdemo", nil)
	nameServers := func() []string { return tool.Dig(t, w.server.Addr(), w.demo.Zone, "NS").Values() }

	w.follow(wrong)
	w.polls(stack.PollOK)
	w.publish(w.demo)
	w.requireSaid(unknown, orphans)
	require.Equal(t, []string{"ns.lab.example.net."}, nameServers())

	w.follow(site)
	w.polls(stack.PollOK)
	w.publish(w.demo)
	w.requireSaid(unknown, "1 orphan zones, which the feed does not list, are still served for "+namesake.Zone)
	require.Equal(t, []string{stack.NameServer + "."}, nameServers())

	// The operations page's way to drop what the other site left behind.
	scratch := otherDomain()
	require.NoError(t, scratch.Operator.Delete(ctx, "tenants/tdemo"))
	w.follow(scratch)
	w.requireDropped(namesake)
	w.follow(site)
	w.polls(stack.PollOK)
	w.publish(w.demo)
	require.Zero(t, w.orphanZones())
}
