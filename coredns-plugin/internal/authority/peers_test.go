package authority

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

// peer is a new life of a secondary at the test's client address. Nothing is sent there unless the server follows a feed.
func (s *server) peer(name string) feed.Peer {
	key := s.key(name)
	key.Transfer = false
	return feed.Peer{Name: name, Address: netip.AddrPortFrom(client, 53), Key: key, CreatedAt: s.advance(time.Millisecond)}
}

func (s *server) feedPeers(reset feed.Reset, secondaries ...feed.Peer) {
	page := s.page(reset)
	page.Peers = secondaries
	require.NoError(s.t, s.take(page))
}

// fetch returns "ok", "notauth", or the name of the rule that refused a transfer.
func (s *server) fetch(k feed.Key, zone string, source netip.Addr) string {
	m, key := s.admit(k, new(dns.Msg).SetAxfr(zone))
	if key == nil {
		return "notauth"
	}
	transfer, refused := s.Peers.BeginTransfer(m.Name, views.Asker{Key: key, Source: source})
	if refused != nil {
		return refused.Rule.Name
	}
	transfer.End(true)
	return "ok"
}

func TestAPeerOnlyReadsAndOnlyFromItsAddress(t *testing.T) {
	s, tenant := populated(t)
	s.neighbour()
	whole, own := s.peer("whole."), s.peer("own.")
	tenant.Peers = []feed.Peer{own}
	s.feed("", tenant)
	s.feedPeers("", whole)
	s.restart()

	for zone, want := range map[string][]string{
		origin: {"ok", "ok", "ok"}, "other.test.": {"ok", "foreign_zone", "foreign_zone"},
		catalogZone: {"ok", "foreign_zone", "foreign_zone"}, "none.test.": {"foreign_zone", "foreign_zone", "foreign_zone"},
	} {
		got := []string{s.fetch(whole.Key, zone, client), s.fetch(own.Key, zone, client), s.fetch(tenant.Keys[0], zone, client)}
		assert.Equal(t, want, got, zone)
	}
	for _, peer := range []feed.Peer{whole, own} {
		assert.Equal(t, "source", s.fetch(peer.Key, origin, client.Next()))
		assert.Equal(t, "peer", s.send(peer.Key, origin, "del www"))
		m, key := s.admit(peer.Key, new(dns.Msg).SetQuestion(origin, dns.TypeSOA))
		assert.Nil(t, s.Views.Find(m.Name, views.Asker{Key: key, Source: client.Next()}))
		assert.Equal(t, peer.Name == "whole.", s.Views.Find(dnsname.MustParse(catalogZone), views.Asker{Key: key, Source: client}) != nil)
		_, refused := s.Intake.ReadHistory(m.Name, key)
		assert.NotNil(t, refused)
	}
	assert.Equal(t, "gone", s.records(catalogZone))
	assert.Contains(t, strings.Join(s.history(tenant.Keys[0]), "\n"), "set the secondary's transfer source")

	saved, err := os.ReadFile(filepath.Join(s.dir, "feed.db"))
	require.NoError(t, err)
	assert.NotContains(t, string(saved), "secret")
}

func TestOnlyAnExplicitDeletionEndsAPoolsPeer(t *testing.T) {
	s, _ := populated(t)
	notice := func() feed.Peer {
		return feed.Peer{Key: feed.Key{Name: dnsname.MustParse("whole.")}, DeletedAt: s.advance(time.Millisecond)}
	}
	earlier := notice()
	peer := s.peer("whole.")
	elsewhere := notice()
	s.feedPeers("", peer, earlier)
	s.feedPeers(feed.UnknownHistory, elsewhere)
	s.restart()
	assert.Equal(t, "ok", s.fetch(peer.Key, origin, client))
	assert.Equal(t, 1, s.Provisioner.Measure()[0].OrphanPeers)
	s.sink().Polled(nil)
	assert.Equal(t, 1, s.logged("orphan peers"))

	s.feedPeers("", notice())
	assert.Equal(t, "notauth", s.fetch(peer.Key, origin, client))
	s.restart()
	assert.Equal(t, "notauth", s.fetch(peer.Key, origin, client))
	assert.Empty(t, s.Provisioner.Measure()[0].Peers)
}

func TestAPeersLagCountsWhatItHasNotFetched(t *testing.T) {
	s, tenant := populated(t)
	peer := s.peer("whole.")
	s.feedPeers("", peer)
	behind := func() int { return s.Provisioner.Measure()[0].Peers[0].Behind }
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "del www"))
	s.neighbour()
	for i, zone := range []string{origin, "other.test.", catalogZone} {
		assert.Equal(t, 3-i, behind())
		require.Equal(t, "ok", s.fetch(peer.Key, zone, client))
	}
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "del www"))
	assert.Zero(t, behind())
}

// members is the catalog's labels, by zone.
func (s *server) members() map[string]dnsname.Name {
	members := map[string]dnsname.Name{}
	for rr := range s.zones().Catalog.Records().Transfer() {
		if rr.Type == dns.TypePTR {
			members[rdata.Text(rr.Type, rr.Data)] = rr.Owner
		}
	}
	return members
}

func TestTheCatalogListsEachLifeOfAZoneUnderItsOwnLabel(t *testing.T) {
	s, _ := populated(t)
	s.neighbour()
	before := s.members()
	require.Len(t, before, 3)
	s.restart()
	require.Equal(t, before, s.members())

	deleted := s.deletion()
	again := s.tenant(origin)
	again.DeletedAt = deleted.DeletedAt
	s.feed("", again)
	after := s.members()
	require.Len(t, after, 2)
	assert.NotEqual(t, before[origin], after[origin])
	assert.Equal(t, before["other.test."], after["other.test."])

	serial := s.zones().Catalog.Records().Head().Serial()
	elsewhere := s.page(feed.UnknownHistory)
	elsewhere.Pool.CatalogZone = dnsname.MustParse("another.invalid")
	require.NoError(t, s.take(elsewhere))
	s.feed(feed.UnknownHistory)
	s.restart()
	assert.Equal(t, after, s.members())
	assert.Greater(t, s.zones().Catalog.Records().Head().Serial(), serial)
}

func TestAnUnsignedQueryGetsTheFirstPoolThatHasTheZoneAndMatchesItsSource(t *testing.T) {
	s := newServer(t)
	s.Provisioner.Serve([]string{"internal", "public"})
	keys := map[string]feed.Key{}
	for pool, clients := range map[string]string{"internal": "10.0.0.0/8", "public": "0.0.0.0/1"} {
		tenant := s.tenant(origin, pool+".test.")
		page := s.page("start", tenant)
		page.Pool.MatchClients = []netip.Prefix{netip.MustParsePrefix(clients)}
		_, err := s.Provisioner.Sink(pool).Apply(page)
		require.NoError(t, err)
		keys[pool] = tenant.Keys[0]
		require.Equal(t, "ok", s.send(keys[pool], origin, "add @ TXT "+pool))
	}
	seen := func(zone string, by views.Asker) string {
		if z := s.Views.Find(dnsname.MustParse(zone), by); z != nil {
			return fmt.Sprint(dnstest.Dump(z))
		}
		return "refused"
	}
	inside, outside, stranger := netip.MustParseAddr("10.1.1.1"), netip.MustParseAddr("11.1.1.1"), client
	assert.Contains(t, seen(origin, views.Asker{Source: inside}), "internal")
	assert.Contains(t, seen(origin, views.Asker{Source: outside}), "public")
	assert.Equal(t, "refused", seen(origin, views.Asker{Source: stranger}))
	assert.Equal(t, "[]", seen("public.test.", views.Asker{Source: inside}))
	assert.Equal(t, "refused", seen("internal.test.", views.Asker{Source: outside}))

	_, key := s.admit(keys["public"], new(dns.Msg).SetQuestion(origin, dns.TypeTXT))
	assert.Contains(t, seen(origin, views.Asker{Key: key, Source: inside}), "public")
	assert.Equal(t, "refused", seen("internal.test.", views.Asker{Key: key, Source: inside}))
}
