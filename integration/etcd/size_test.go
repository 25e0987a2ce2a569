package etcd_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/relay"
)

// bulky is a text of nearly all that one name may hold.
func bulky(n int) string { return strings.Repeat(fmt.Sprintf("%09d-", n), 6000) }

// outgrowLog commits until etcd no longer holds the first of those commits.
func (w *world) outgrowLog(s *server) {
	w.t.Helper()
	before := w.stored()
	s.apply(w.demo, set(w.demo, "filler", "first"))
	added := w.stored()
	maps.DeleteFunc(added, func(key, _ string) bool { _, had := before[key]; return had })
	require.NotEmpty(w.t, added)

	n := 0
	s.eventually("the log to be trimmed", func() error {
		for range 20 {
			n++
			s.apply(w.demo, set(w.demo, "filler", bulky(n)))
		}
		require.Less(w.t, n, 1000, "the log only grows")
		for key := range w.stored() {
			if _, ok := added[key]; ok {
				return errors.New(key + " is still there")
			}
		}
		return nil
	})
	s.apply(w.demo, remove(w.demo, "filler"))
}

func TestTheUpdateWithTheMostRecordsFitsEtcd(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	servers := w.servers(2)

	// Each record is 20 bytes in the message, and 500 once its two names are written out.
	long := strings.Repeat(strings.Repeat("x", 53)+".", 4) + w.demo.Zone
	const records = 3230
	m := new(dns.Msg).SetUpdate(w.demo.Zone)
	for i := range records {
		header := dns.RR_Header{Name: fmt.Sprintf("%03x.%s", i, long), Rrtype: dns.TypePTR, Class: dns.ClassINET, Ttl: 60}
		m.Insert([]dns.RR{&dns.PTR{Hdr: header, Ptr: "own." + long}})
	}
	require.Greater(t, m.Len(), 3<<19, "it must be more than one request to etcd can hold")

	before := len(servers[0].axfr(w.demo))
	servers[0].apply(w.demo, m)
	assert.Len(t, w.agree(w.demo, append(servers, w.server())...), before+records)
}

func TestTheLargestZoneIsSeededSharedAndEmptiedByOneUpdate(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	first := w.stopped()
	first.leaveEtcd()
	first.awaitUpdates(w.demo)

	var labels []string
	fill := func(s *server, upTo int) {
		for len(labels) < upTo {
			label := fmt.Sprint("n", len(labels))
			answer := s.send("tcp", w.demo, set(w.demo, label, bulky(len(labels))))
			if answer == refused {
				return
			}
			require.Equal(t, noError, answer)
			labels = append(labels, label)
		}
	}
	fill(first, 500)
	first.joinEtcd()
	first.awaitUpdates(w.demo)
	second := w.server()
	fill(second, 1000)
	require.InDelta(t, 32<<20, len(labels)*len(bulky(0)), 1<<19, "the zone must be at its limit")
	w.agree(w.demo, first, second)

	// The journal's entry for this is as large as the zone.
	serial := second.serial(w.demo.Zone)
	second.apply(w.demo, remove(w.demo, labels[1:]...))
	first.awaitUpdates(w.demo)
	assert.Equal(t, serial+1, first.serial(w.demo.Zone))
	first.requireText(w.demo, labels[0], bulky(0))
	first.requireText(w.demo, labels[1])
	w.agree(w.demo, first, second, w.server())
}

func TestAServerThatMissedTheTrimmedLogLoadsTheCheckpoint(t *testing.T) {
	t.Parallel()
	w := newSignedWorld(t, 1)
	leaving := w.onboard("tleaving", 2)
	servers := w.servers(3)
	writer, cutOff, down := servers[0], servers[1], servers[2]
	writer.publish(w.demo, "kept")
	writer.publish(w.demo, "deleted")
	w.agree(w.demo, servers...)

	cutOff.toEtcd.Set(relay.Cut)
	down.Process.Kill()
	writer.apply(w.demo, remove(w.demo, "deleted"))
	w.deleteTenant(leaving)
	coming := w.onboard("tcoming", 3)
	writer.awaitUpdates(coming)
	writer.publish(coming, "new")
	w.outgrowLog(writer)
	since := writer.serial(w.demo.Zone)
	writer.publish(w.demo, "latest")
	require.NoError(t, w.etcd.Compact(t.Context()))
	cutOff.requireText(w.demo, "deleted", "deleted")

	cutOff.toEtcd.Set(relay.None)
	down.restart()
	servers = append(servers, w.server())
	w.agree(w.demo, servers...)
	w.agree(coming, servers...)
	for _, s := range servers {
		s.requireText(w.demo, "kept", "kept")
		s.requireText(w.demo, "deleted")
		assert.False(t, s.serves(leaving.Zone))
		assert.Equal(t, writer.ixfr(w.demo, since), s.ixfr(w.demo, since))
	}

	// What it loaded while running is on its disk too.
	cutOff.awaitUpdates(w.demo)
	cutOff.publish(w.demo, "back")
	zone := w.agree(w.demo, cutOff, writer)
	cutOff.toEtcd.Set(relay.Cut)
	cutOff.restart()
	assert.Equal(t, zone, cutOff.axfr(w.demo))
}

func TestAServerCatchesUpOnLargeCommitsOverASlowLink(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	servers := w.servers(2)
	writer, far := servers[0], servers[1]
	far.toEtcd.Set(relay.Cut)
	for n := range 20 {
		writer.apply(w.demo, set(w.demo, "large", bulky(n)))
	}
	writer.publish(w.demo, "last")
	far.toEtcd.Set(relay.Slow)
	far.awaitText(w.demo, "last", "last")
}
