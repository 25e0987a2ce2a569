package overload_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// promise is the start of a message of the largest size.
var promise = []byte{0xff, 0xff, 0}

func TestClientsThatPromiseMuchAndSendLittleTakeLittleMemory(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{Block: timeouts("5m", "5m", "5m")})
	w.requireServed(t, "before")
	heap, goroutines := w.heap(t), w.goroutines(t)

	const limit, excess = 2048, 100
	// Each has a plain query answered first, whose buffers it must not keep.
	query, err := new(dns.Msg).SetQuestion(w.loud.Zone, dns.TypeSOA).Pack()
	require.NoError(t, err)
	opening := slices.Concat([]byte{0, byte(len(query))}, query, promise)
	var slow []net.Conn
	for i := range limit + excess {
		slow = append(slow, w.dial(t, "tcp"))
		_, err := slow[i].Write(opening)
		require.NoError(t, err)
		if i%100 == 99 { // this also keeps inside the kernel's queue of connections
			w.requireServed(t, fmt.Sprint(i))
		}
	}
	w.requireServed(t, "full")
	grown := w.heap(t) - heap
	t.Logf("%d connections hold %d KiB", limit, grown>>10)
	assert.Less(t, grown, limit*(12<<10))
	assert.Greater(t, w.awaitGoroutines(t, goroutines+limit), limit-excess, "the connections were to be open")
	assert.GreaterOrEqual(t, w.metric(t, "coredns_tenantzone_shed_total", stack.Labels{"what": "tcp_connection"}), excess)
	assert.Contains(t, w.server.Process.Log(), "closing TCP connections from 127.0.0.2")

	for _, conn := range slow {
		require.NoError(t, conn.Close())
	}
	w.awaitGoroutines(t, goroutines)
}

func TestSilentTricklingAndIdleClientsAreClosed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{Block: timeouts("2s", "2s", "2s")})
	idle := w.dial(t, "tcp")
	_, _, err := (&dns.Client{Timeout: patience}).ExchangeWithConn(new(dns.Msg).SetQuestion(w.loud.Zone, dns.TypeSOA),
		&dns.Conn{Conn: idle})
	require.NoError(t, err)
	silent, trickling := w.dial(t, "tcp"), w.dial(t, "tcp")
	go func() {
		for _, err := trickling.Write(promise); err == nil; _, err = trickling.Write([]byte{0}) {
			time.Sleep(50 * time.Millisecond)
		}
	}()
	for name, conn := range map[string]net.Conn{"silent": silent, "trickling": trickling, "idle": idle} {
		_, err := io.Copy(io.Discard, conn)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded, name)
	}
}

// stall begins as many transfers as a tenant may have, and reads only the first message of each.
func (w *world) stall(t *testing.T) (conns []net.Conn) {
	t.Helper()
	for range 8 {
		socket := w.dial(t, "tcp")
		require.NoError(t, socket.(*net.TCPConn).SetReadBuffer(32<<10))
		conn := &dns.Conn{Conn: socket}
		_, err := conn.Write(w.loud.signedBytes(t, new(dns.Msg).SetAxfr(w.loud.Zone)))
		require.NoError(t, err)
		var header dns.Header
		_, err = conn.ReadMsgHeader(&header)
		require.NoError(t, err)
		require.NotZero(t, header.Ancount)
		conns = append(conns, socket)
	}
	return conns
}

func TestStalledTransfersHoldUpOnlyTheirTenantsTransfersAndEnd(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{Block: timeouts("5m", "5m", "5m")})
	for i := range 160 { // more than the kernel buffers
		require.NoError(t, w.loud.publish("tcp", bulky(fmt.Sprintf("m%d.%s", i, w.loud.Zone))))
	}
	w.requireServed(t, "before")
	heap, goroutines, whole := w.ownHeap(t, defaultSampling), w.goroutines(t), new(dns.Msg).SetAxfr(w.loud.Zone)

	stalled := w.stall(t)
	_, err := w.loud.exchange("tcp", w.loud.sign(whole), dns.RcodeRefused)
	require.NoError(t, err)
	require.NoError(t, w.loud.publish("udp", text("new."+w.loud.Zone, "its updates go on")))
	w.requireServed(t, "during")
	stacktest.Eventually(t, "the store's flush to end, and the transfers to hold no copy of the zone", func() error {
		if grown := w.ownHeap(t, defaultSampling) - heap; grown > 8*mib {
			return fmt.Errorf("the heap has grown by %d MiB", grown/mib)
		}
		return nil
	})

	for _, conn := range stalled {
		require.NoError(t, conn.Close())
	}
	w.awaitGoroutines(t, goroutines)
	ended := func() error { return w.loud.transfer(whole) }
	stacktest.Eventually(t, "the closed transfers to end", ended)

	w.server.Process.Stop()
	w.server.Config.Block = timeouts("5m", "5m", "1s")
	require.NoError(t, w.server.Start(t.Context()))
	require.NoError(t, w.server.WaitFirstPoll(t.Context()))
	goroutines = w.goroutines(t)
	w.stall(t)
	stacktest.Eventually(t, "the server to give up on a transfer", ended)
	w.awaitGoroutines(t, goroutines)
}
