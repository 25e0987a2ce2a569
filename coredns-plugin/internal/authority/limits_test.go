package authority

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/peers"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/quota"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
)

const largeSize = 240 * 251

// addLarge adds a record of largeSize bytes. Reading one from text would take most of a test's time.
func (s *server) addLarge(k feed.Key, zone, label string) string {
	header := dns.RR_Header{Name: label + "." + zone, Rrtype: dns.TypeTXT, Ttl: 60}
	m := new(dns.Msg).SetUpdate(zone)
	m.Insert([]dns.RR{&dns.TXT{Hdr: header, Txt: slices.Repeat([]string{strings.Repeat("x", 250)}, 240)}})
	return s.submit(s.request(k, m), update.Lease{})
}

// neighbour is a second tenant's key, for other.test.
func (s *server) neighbour() feed.Key {
	other := s.tenant("other.test.")
	s.feed("", other)
	return other.Keys[0]
}

func TestMaxRecordsCountsAllZonesAndLetsATenantShrink(t *testing.T) {
	s, tenant := populated(t)
	key := tenant.Keys[0]
	tenant.MaxRecords = 3
	s.feed("", tenant)
	assert.Equal(t, "ok", s.send(key, reverse, "add 1 TXT a", "add 2 TXT a"))
	s.restart()
	assert.Equal(t, "max_records", s.send(key, origin, "add a TXT a"))

	tenant.MaxRecords = 1
	s.feed("", tenant)
	assert.Equal(t, "ok", s.send(key, origin, "del www", "add a TXT a"))
	assert.Equal(t, "ok", s.send(key, reverse, "del 1"))
	assert.Equal(t, "max_records", s.send(key, reverse, "add 1 TXT a"))
}

func TestAZoneStopsGrowingAtItsSize(t *testing.T) {
	s, tenant := populated(t)
	for i := range quota.MaxZoneBytes / (largeSize + 30) {
		require.Equal(t, "ok", s.addLarge(tenant.Keys[0], origin, fmt.Sprint("h", i)))
	}
	assert.Equal(t, "zone_size", s.addLarge(tenant.Keys[0], origin, "more"))
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin, "del h0"))
	assert.Equal(t, "ok", s.addLarge(tenant.Keys[0], origin, "more"))
}

func TestTheUpdateRateIsEachTenantsOwn(t *testing.T) {
	s, tenant := populated(t)
	other := s.neighbour()
	tenant.MaxUpdateRate = 2
	s.feed("", tenant)
	three := func() []string {
		key := tenant.Keys[0]
		return []string{s.send(key, origin), s.send(key, reverse), s.send(key, origin)}
	}

	forged := s.key(origin)
	for range 5 {
		require.Equal(t, "notauth", s.send(forged, origin))
	}
	assert.Equal(t, []string{"ok", "ok", "rate"}, three(), "a forger takes nothing from it")
	assert.Equal(t, "ok", s.send(other, "other.test."))
	s.addKey(&tenant, "new.", "{}")
	assert.Equal(t, []string{"rate", "rate", "rate"}, three(), "nor does a new key refill it")
	s.advance(time.Second / 2)
	assert.Equal(t, []string{"ok", "rate", "rate"}, three())
}

func TestATenantsFullQueueRefusesOnlyItsOwnUpdatesAndDelaysNoOther(t *testing.T) {
	s, tenant := populated(t)
	other := s.neighbour()
	outcomes := make(chan string, commit.MaxQueue+2)
	begin := func(k feed.Key) {
		request := s.request(k, dnstest.Update(t, k.Name.String(), "add a TXT a"))
		s.Intake.Submit(request, update.Lease{}, func(refused *refusal.Refusal) {
			if refused != nil {
				outcomes <- refused.Rule.Name
			} else {
				outcomes <- k.Name.String()
			}
		})
	}
	s.committer.Between(func() { // as in a slow sync
		for range commit.MaxQueue + 1 {
			begin(tenant.Keys[0])
		}
		begin(other)
	})
	assert.Equal(t, []string{"busy", origin, "other.test."}, []string{<-outcomes, <-outcomes, <-outcomes})
	for range commit.MaxQueue - 1 {
		assert.Equal(t, origin, <-outcomes)
	}
}

func TestATenantsStalledTransfersLeaveRoomForOthers(t *testing.T) {
	s, tenant := populated(t)
	begin := func(k feed.Key) (*peers.Transfer, *refusal.Refusal) {
		m, key := s.admit(k, new(dns.Msg).SetAxfr(k.Name.String()))
		return s.Peers.BeginTransfer(m.Name, views.Asker{Key: key, Source: client})
	}
	var transfer *peers.Transfer
	var refused *refusal.Refusal
	for range quota.MaxTenantReads {
		transfer, refused = begin(tenant.Keys[0])
		require.Nil(t, refused)
	}
	_, refused = begin(tenant.Keys[0])
	require.NotNil(t, refused)
	assert.Equal(t, refusal.Busy, refused.Rule)
	_, refused = begin(s.neighbour())
	assert.Nil(t, refused)
	transfer.End(false)
	_, refused = begin(tenant.Keys[0])
	assert.Nil(t, refused)
}

func TestMaxBytesCountsAllZonesAndLetsATenantShrink(t *testing.T) {
	s, tenant := populated(t)
	key := tenant.Keys[0]
	tenant.MaxBytes = new(3*largeSize + 1000)
	s.feed("", tenant)
	assert.Equal(t, "ok", s.addLarge(key, reverse, "1"))
	assert.Equal(t, "ok", s.addLarge(key, reverse, "2"))
	assert.Equal(t, "ok", s.addLarge(key, origin, "a"))
	s.restart()
	assert.Equal(t, "max_bytes", s.addLarge(key, origin, "b"))

	tenant.MaxBytes = new(1)
	s.feed("", tenant)
	assert.Equal(t, "ok", s.send(key, origin, "del a", "add b TXT smaller"))
	assert.Equal(t, "ok", s.send(key, reverse, "del 1"))
	assert.Equal(t, "max_bytes", s.send(key, reverse, "add 1 TXT a"))

	tenant.MaxBytes = new(0)
	s.feed("", tenant)
	assert.Equal(t, "ok", s.send(key, reverse, "add 1 TXT a"))
}

func TestTheUpdateRateAlsoBoundsTheBytesThatAreWritten(t *testing.T) {
	s, tenant := populated(t)
	other := s.neighbour()
	key := tenant.Keys[0]
	var everyName [2][]string
	for i := range 100 {
		require.Equal(t, "ok", s.addLarge(key, origin, fmt.Sprint("h", i)))
		everyName[0] = append(everyName[0], fmt.Sprint("add h", i, " A 192.0.2.1"))
		everyName[1] = append(everyName[1], fmt.Sprint("del h", i, " A"))
	}
	tenant.MaxUpdateRate = 1000
	s.feed("", tenant)

	// Each message is small, and has 6 MB written again.
	accepted := 0
	for accepted < 100 && s.send(key, origin, everyName[accepted%2]...) == "ok" {
		accepted++
	}
	assert.Equal(t, 256<<20/(100*largeSize)+1, accepted)
	assert.Equal(t, "ok", s.send(other, "other.test.", "add a TXT a"))

	refused := s.sign(key, "add small TXT a")
	assert.Equal(t, "rate", s.deliver(refused))
	s.advance(2 * time.Second)
	assert.Equal(t, "ok", s.deliver(refused), "the same bytes are tried anew")
}
