package etcd_test

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/relay"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const catalogZone = "default." + stack.Domain + ".catalog.invalid."

// addPeer gives the pool a secondary that never answers, and returns its key, which can transfer every zone.
func (w *world) addPeer() stack.Key {
	w.t.Helper()
	socket, err := net.ListenPacket("udp", stacktest.Port(w.t).V4().String())
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = socket.Close() })
	w.write("pools/default/peers/ns2", stack.Fields{"address": socket.LocalAddr().String()})
	response, err := w.site.Operator.Read(w.t.Context(), "pools/default/peers/ns2")
	require.NoError(w.t, err)
	key, err := stack.Decode[stack.Key](response)
	require.NoError(w.t, err)
	return key
}

func (s *server) catalogSerial(peer stack.Key) uint32 {
	s.t.Helper()
	records, err := s.transferRecords(peer, new(dns.Msg).SetAxfr(catalogZone))
	require.NoError(s.t, err)
	return records[0].(*dns.SOA).Serial
}

// everything is the catalog and each zone that it lists.
func (s *server) everything(peer stack.Key) []string {
	s.t.Helper()
	all, err := s.transfer(peer, new(dns.Msg).SetAxfr(catalogZone))
	require.NoError(s.t, err)
	for _, line := range all {
		if _, member, ok := strings.Cut(line, "\tPTR\t"); ok {
			zone, err := s.transfer(peer, new(dns.Msg).SetAxfr(member))
			require.NoError(s.t, err, member)
			all = append(all, zone...)
		}
	}
	return all
}

// settle returns once each server has read the feed, and has all that the others made of it.
func (w *world) settle(servers ...*server) {
	w.t.Helper()
	w.followFeed(servers...)
	for _, s := range servers {
		s.awaitUpdates(w.demo)
	}
}

func TestApexChangesAndDeletionsHappenOnceWhicheverServersAreUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	peer, leaving := w.addPeer(), []*stack.Tenant{w.onboard("tone", 2), w.onboard("ttwo", 3)}
	servers := w.servers(3)

	for round, up := range [][]*server{servers, servers[2:]} {
		w.settle(servers...)
		serial := servers[0].serial(w.demo.Zone)
		for _, s := range servers[:len(servers)-len(up)] {
			s.Process.Kill()
		}
		w.write("pools/default", stack.Fields{"negative_ttl": 20 + round})
		w.settle(up...)
		catalog := up[0].catalogSerial(peer)
		w.deleteTenant(leaving[round])
		w.settle(up...)
		for _, s := range servers[:len(servers)-len(up)] {
			s.restart()
		}
		w.settle(servers...)
		for _, s := range servers {
			assert.Equal(t, serial+1, s.serial(w.demo.Zone))
			assert.Equal(t, catalog+1, s.catalogSerial(peer))
			assert.False(t, s.serves(leaving[round].Zone))
			assert.Equal(t, servers[0].everything(peer), s.everything(peer))
		}
	}
}

func TestARecordExpiresOnceWhicheverServersAreUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	servers := w.servers(3)
	since := servers[0].serial(w.demo.Zone)
	lease := func(s *server, label string, seconds uint32) {
		m := set(w.demo, label, label)
		m.SetEdns0(1232, false).IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_UL{Lease: seconds}}
		s.apply(w.demo, m)
	}
	awaitExpiry := func(label string, servers ...*server) {
		for _, s := range servers {
			s.awaitUpdates(w.demo)
			s.awaitText(w.demo, label)
		}
	}

	lease(servers[0], "all-up", 1)
	awaitExpiry("all-up", servers...)
	assert.Equal(t, since+2, servers[1].serial(w.demo.Zone))

	// The server that granted these leases hears of neither the end of one nor the renewal of the other.
	lease(servers[0], "renewed", 2)
	lease(servers[0], "granter-down", 2)
	servers[0].Process.Kill()
	lease(servers[1], "renewed", 3600)
	awaitExpiry("granter-down", servers[1:]...)
	serial := servers[1].serial(w.demo.Zone)

	servers[0].restart()
	lease(servers[0], "last", 1)
	awaitExpiry("last", servers...)
	w.agree(w.demo, servers...)
	servers[0].requireText(w.demo, "renewed", "renewed")
	assert.Equal(t, serial+2, servers[0].serial(w.demo.Zone))
}

func (s *server) holdUp(by relay.Fault, text string) {
	s.t.Helper()
	s.toOpenBao.Set(by)
	s.eventually(text+" to be held up", func() error {
		if !strings.Contains(s.toOpenBao.Held(by), text) {
			return errors.New("it is not")
		}
		return nil
	})
}

// holdPage returns once a page of the feed with this text is on its way to the server.
func (s *server) holdPage(text string) { s.holdUp(relay.HoldReplies, text) }

// releasePage returns once the server has read that page, and asks in vain for the next.
func (s *server) releasePage() { s.holdUp(relay.HoldRequests, "dns/feed") }

func TestADelayedPageCannotBringBackAChangeThatNoOtherServerSaw(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	servers := w.servers(2)
	fresh, stale := servers[0], servers[1]
	want := fresh.axfr(w.demo)

	fresh.toOpenBao.Set(relay.Cut)
	stale.toOpenBao.Set(relay.Cut)
	w.write("pools/default", stack.Fields{"nameservers": "mistake.example.org"})
	stale.holdPage("mistake.example.org")
	w.write("pools/default", stack.Fields{"nameservers": stack.NameServer})
	fresh.toOpenBao.Set(relay.None)
	w.settle(fresh)
	stale.releasePage()

	stale.awaitUpdates(w.demo)
	assert.Equal(t, want, stale.axfr(w.demo))
}

func TestAServerWithAnOldFeedUndoesNothing(t *testing.T) {
	t.Parallel()
	const oldName = "old.example.org"
	w := newWorld(t, 1)
	peer := w.addPeer()
	leaving, changing := w.onboard("tleaving", 2), w.onboard("tchanging", 3)
	servers := w.servers(2)
	fresh, stale := servers[0], servers[1]
	address, err := dns.NewRR("api." + changing.Zone + " 60 A 10.20.131.7")
	require.NoError(t, err)
	m := new(dns.Msg).SetUpdate(changing.Zone)
	m.Insert([]dns.RR{address})
	fresh.awaitUpdates(changing)
	fresh.apply(changing, m)
	w.settle(servers...)

	// One page, with these changes, is held up on its way.
	stale.toOpenBao.Set(relay.Cut)
	w.write("pools/default", stack.Fields{"nameservers": oldName})
	w.write("tenants/tchanging", stack.Fields{"networks": "10.30.0.0/24", "auto_ptr": true})
	w.write("tenants/tchanging/zones/child."+strings.TrimSuffix(changing.Zone, "."), nil)
	brief := w.onboard("tbrief", 4)
	w.settle(fresh)
	stale.holdPage(oldName)

	w.write("pools/default", stack.Fields{"nameservers": "new.example.org"})
	w.write("tenants/tchanging", stack.Fields{"networks": "10.31.0.0/24", "auto_ptr": false, "force": true})
	require.NoError(t, w.site.Operator.Delete(t.Context(), "tenants/tchanging/zones/child."+strings.TrimSuffix(changing.Zone, ".")))
	w.deleteTenant(brief)
	w.deleteTenant(leaving)
	heir := w.onboard("their", 2) // of the reverse zone
	fresh.awaitUpdates(heir)
	fresh.publish(heir, "new")
	w.settle(fresh)
	want := fresh.everything(peer)
	// So that it cannot repair what the other undoes.
	fresh.toOpenBao.Set(relay.Cut)
	requireNothingUndone := func(when string) {
		t.Helper()
		for _, s := range []*server{stale, fresh} {
			s.awaitUpdates(w.demo)
			require.Equal(t, want, s.everything(peer), when)
		}
	}
	requireNothingUndone("while it is cut off")

	stale.releasePage()
	requireNothingUndone("after a delayed page")

	stale.toOpenBao.Set(relay.Cut)
	stale.restart()
	require.NoError(t, stale.WaitPolls(t.Context(), stack.PollFailed, 2))
	requireNothingUndone("after a restart with the saved feed")

	stale.toOpenBao.Set(relay.None)
	w.settle(stale)
	requireNothingUndone("once it has the new feed")
	stale.publish(heir, "through-the-other")
}

func TestADeletedTenantsKeyCannotReachItsNamesake(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	old := w.onboard("tagain", 2)
	servers := w.servers(2)
	fresh, stale := servers[0], servers[1]
	stale.awaitUpdates(old)
	stale.publish(old, "inherited")

	stale.toOpenBao.Set(relay.Cut)
	w.deleteTenant(old)
	namesake := w.onboard("tagain", 2)
	fresh.awaitUpdates(namesake)
	fresh.publish(namesake, "private")
	fresh.requireText(namesake, "inherited")
	want := fresh.axfr(namesake)

	requireShutOut := func() {
		t.Helper()
		for _, network := range []string{"udp", "tcp"} {
			assert.Contains(t, []answer{refused, "NOTAUTH"}, stale.send(network, old, set(old, "intruder", network)))
		}
		stale.awaitUpdates(w.demo)
		_, err := stale.transfer(old.Key, new(dns.Msg).SetAxfr(old.Zone))
		assert.Error(t, err)
		stale.requireText(namesake, "private", "private")
		fresh.awaitUpdates(namesake)
		assert.Equal(t, want, fresh.axfr(namesake))
	}
	requireShutOut()
	stale.restart()
	stale.awaitUpdates(w.demo)
	requireShutOut()

	stale.toOpenBao.Set(relay.None)
	stale.awaitUpdates(namesake)
	requireShutOut()
	stale.publish(namesake, "welcome")
}
