package authority

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
)

// neighbour is a second tenant's key, for other.test.
func (s *server) neighbour() feed.Key {
	other := s.tenant("other.test.")
	s.tell("", other)
	return other.Keys[0]
}

func TestMaxRecordsCountsAllZonesAndLetsATenantShrink(t *testing.T) {
	s, tenant := populated(t)
	key := tenant.Keys[0]
	tenant.MaxRecords = 3
	s.tell("", tenant)
	assert.Equal(t, "ok", s.send(key, reverse, "add 1 TXT a", "add 2 TXT a"))
	s.restart()
	assert.Equal(t, "max_records", s.send(key, origin, "add a TXT a"))

	tenant.MaxRecords = 1
	s.tell("", tenant)
	assert.Equal(t, "ok", s.send(key, origin, "del www", "add a TXT a"))
	assert.Equal(t, "ok", s.send(key, reverse, "del 1"))
	assert.Equal(t, "max_records", s.send(key, reverse, "add 1 TXT a"))
}

func TestAZoneStopsGrowingAtItsSize(t *testing.T) {
	s, tenant := populated(t)
	const size = 240 * 251
	text := strings.Repeat(" "+strings.Repeat("x", 250), 240)
	for i := range maxZoneBytes / (size + 30) {
		require.Equal(t, "ok", s.send(tenant.Keys[0], origin, fmt.Sprint("add h", i, " TXT", text)))
	}
	assert.Equal(t, "zone_size", s.send(tenant.Keys[0], origin, "add more TXT"+text))
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin, "del h0", "add more TXT"+text))
}

func TestTheUpdateRateIsEachTenantsOwn(t *testing.T) {
	s, tenant := populated(t)
	other := s.neighbour()
	tenant.MaxUpdateRate = 2
	s.tell("", tenant)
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

func TestATenantsFullQueueRefusesOnlyItsOwnUpdates(t *testing.T) {
	s, tenant := populated(t)
	other := s.neighbour()
	own := s.pool("default").tenants[tenant.Zone]
	queued := func(n int) func() bool {
		return func() bool {
			own.queue.mu.Lock()
			defer own.queue.mu.Unlock()
			return own.queue.draining && len(own.queue.jobs) == n
		}
	}
	var wg sync.WaitGroup
	send := func() { wg.Go(func() { assert.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add a TXT a")) }) }

	require.Eventually(t, func() bool { return !queued(0)() }, time.Minute, time.Millisecond)
	own.write.Lock() // as in a slow sync
	send()
	require.Eventually(t, queued(0), time.Minute, time.Millisecond)
	for range maxQueue {
		send()
	}
	require.Eventually(t, queued(maxQueue), time.Minute, time.Millisecond)
	assert.Equal(t, "busy", s.send(tenant.Keys[0], origin))
	assert.Equal(t, "ok", s.send(other, "other.test.", "add a TXT a"))
	own.write.Unlock()
	wg.Wait()
}

func TestATenantsStalledTransfersLeaveRoomForOthers(t *testing.T) {
	s, tenant := populated(t)
	begin := func(k feed.Key) (*Transfer, *refusal.Refusal) {
		m, key := s.admit(k, new(dns.Msg).SetAxfr(k.Name.String()))
		return s.Transfer(m.Name, Asker{key, client})
	}
	var transfer *Transfer
	var no *refusal.Refusal
	for range maxTenantTransfers {
		transfer, no = begin(tenant.Keys[0])
		require.Nil(t, no)
	}
	_, no = begin(tenant.Keys[0])
	require.NotNil(t, no)
	assert.Equal(t, refusal.Busy, no.Rule)
	_, no = begin(s.neighbour())
	assert.Nil(t, no)
	transfer.End(false)
	_, no = begin(tenant.Keys[0])
	assert.Nil(t, no)
}
