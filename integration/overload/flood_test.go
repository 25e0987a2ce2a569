package overload_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// swelling is an update that fills a datagram with pointers to one long name.
func swelling(zone string) *dns.Msg {
	m := new(dns.Msg).SetUpdate(zone)
	m.Compress = true
	name := strings.Repeat(strings.Repeat("x", 50)+".", 4) + zone
	for range 5000 {
		m.RemoveName([]dns.RR{text(name)})
	}
	return m
}

// flood sends one request again and again, on each of several sockets, and waits for no reply.
type flood struct {
	network string
	sockets int
	burst   int // requests on each socket in 10 ms
	request func(t *testing.T, c client) []byte
}

func (f flood) run(ctx context.Context, conn net.Conn, request []byte) {
	defer context.AfterFunc(ctx, func() {
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0) // what is not sent yet stays unsent
		}
		_ = conn.Close()
	})()
	go func() { _, _ = io.Copy(io.Discard, conn) }()
	for framed := (dns.Conn{Conn: conn}); ; time.Sleep(10 * time.Millisecond) {
		for range f.burst {
			if _, err := framed.Write(request); err != nil {
				return
			}
		}
	}
}

func TestAFloodFromOneTenantLeavesAnotherServedInBoundedMemory(t *testing.T) {
	signed := func(m func(c client) *dns.Msg) func(*testing.T, client) []byte {
		return func(t *testing.T, c client) []byte { return c.signedBytes(t, m(c)) }
	}
	question := func(label string, qtype uint16) func(*testing.T, client) []byte {
		return func(t *testing.T, _ client) []byte {
			raw, err := new(dns.Msg).SetQuestion(label+"."+stack.Domain+".", qtype).Pack()
			require.NoError(t, err)
			return raw
		}
	}
	small := signed(func(c client) *dns.Msg { return c.replacing(text("a."+c.Zone, "a")) })
	large := signed(func(c client) *dns.Msg { return swelling(c.Zone) })
	// A request for another's zone waits for an early poll, and holds its memory meanwhile.
	foreign := signed(func(client) *dns.Msg { return swelling("other.example.") })

	for name, f := range map[string]flood{
		"updates by UDP":               {"udp", 1, 300, small},
		"updates by TCP":               {"tcp", 100, 1, small},
		"large updates by UDP":         {"udp", 1, 10, large},
		"large foreign updates by UDP": {"udp", 1, 10, foreign},
		"large foreign updates by TCP": {"tcp", 80, 1, foreign},
		"large answers by TCP":         {"tcp", 100, 1, question("many.tloud", dns.TypeAAAA)},
		"large answers by UDP":         {"udp", 1, 200, question("many.tloud", dns.TypeAAAA)},
		"queries for unknown zones":    {"udp", 1, 200, question("nobody", dns.TypeSOA)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, stack.CoreDNSConfig{})
			w.fillLargeSet(t)
			goroutines, request := w.goroutines(t), f.request(t, w.loud)
			taken := func() int {
				return w.metric(t, "coredns_dns_requests_total", nil) + w.metric(t, "coredns_tenantzone_shed_total", nil)
			}

			ctx, stop := context.WithCancel(t.Context())
			var senders sync.WaitGroup
			defer senders.Wait()
			defer stop()
			for range f.sockets {
				conn := w.dial(t, f.network)
				senders.Go(func() { f.run(ctx, conn, request) })
			}
			stacktest.Eventually(t, "the flood to arrive", func() error {
				if n := taken(); n < min(10*f.burst*f.sockets, 2<<20/len(request), 300) {
					return fmt.Errorf("the server has taken %d requests", n)
				}
				return nil
			})
			var slowest time.Duration
			for round := range 3 {
				start := time.Now()
				w.requireServed(t, fmt.Sprint(round))
				slowest = max(slowest, time.Since(start))
			}
			// The runtime keeps the address space that it has once needed.
			peak := w.metric(t, "go_memstats_sys_bytes", nil)
			stop()
			t.Logf("at most %d MiB, and %s for the other tenant's five requests", peak/mib, slowest)
			assert.Less(t, peak, 200*mib)
			assert.Less(t, strings.Count(w.server.Process.Log(), "[WARNING]"), 5)
			w.awaitGoroutines(t, goroutines)
		})
	}
}

// fillLargeSet gives one name as many records as it may have, so that a query for it is as costly as any.
func (w *world) fillLargeSet(t *testing.T) {
	t.Helper()
	m := new(dns.Msg).SetUpdate(w.loud.Zone)
	m.Compress = true
	for i := range 2200 {
		address := net.ParseIP(fmt.Sprintf("fd00::%x", i))
		m.Insert([]dns.RR{&dns.AAAA{Hdr: dns.RR_Header{Name: "many." + w.loud.Zone, Rrtype: dns.TypeAAAA, Ttl: 60}, AAAA: address}})
	}
	_, err := w.loud.exchange("tcp", w.loud.sign(m), dns.RcodeSuccess)
	require.NoError(t, err)
}
