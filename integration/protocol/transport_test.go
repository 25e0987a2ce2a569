package protocol_test

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestAnUpdateMayBeAsLargeAsItsTransportCarries(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	for name, c := range map[string]struct {
		network string
		server  netip.AddrPort
		sizes   []int
	}{
		"udp4": {"udp", w.site.DNSPort.V4(), []int{512, 513, 1233, 1473, 4097, 16385, 32769, 65507}},
		"udp6": {"udp", w.site.DNSPort.V6(), []int{513, 1233, 4097, 65507, 65527}},
		"tcp":  {"tcp", w.site.DNSPort.V4(), []int{dns.MaxMsgSize}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.server.Addr().Is6() && !port.HasIPv6() {
				stacktest.Missing(t, fmt.Errorf("cannot bind %s: enable IPv6 on the loopback interface", c.server.Addr()))
			}
			conn, reader := dial(t, new(net.Dialer), c.network, c.server), w.dial(t, "tcp")
			for _, size := range c.sizes {
				first, last := fmt.Sprintf("a.%d.%s", size, name), fmt.Sprintf("b.%d.%s", size, name)
				smallest, _ := w.key.sign(t, pack(t, adding(text(first, size/2), text(last, 1))))
				tail := text(last, 1+size-len(smallest))
				raw, v := w.key.sign(t, pack(t, adding(text(first, size/2), tail)))
				require.Len(t, raw, size)
				requireRcode(t, dns.RcodeSuccess, v.verify(t, conn.exchange(t, raw)))
				require.Equal(t, []string{tail.String()}, lines(reader.ask(t, w.key, question(last)).Answer))
			}
		})
	}
}

func TestALongPipelineIsAnsweredInOrderAndEachQuerySeesTheUpdateBeforeIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	const requests, perUpdate = 4000, 20
	var stream []byte
	var verifiers []*verifier
	for i := range requests {
		label := fmt.Sprint("n", i/perUpdate)
		m := question(label)
		if i%perUpdate == 0 {
			m = adding(text(label, 1))
		}
		m.Id = uint16(i)
		raw, v := w.key.sign(t, pack(t, m))
		stream, verifiers = append(stream, counted(raw)...), append(verifiers, v)
	}

	c := w.dial(t, "tcp")
	written := make(chan error, 1)
	go func() {
		socket := c.Conn.Conn.(*net.TCPConn)
		if _, err := socket.Write(stream); err != nil {
			written <- err
			return
		}
		written <- socket.CloseWrite()
	}()
	for i, v := range verifiers {
		m := v.verify(t, c.receive(t))
		require.EqualValues(t, i, m.Id)
		requireRcode(t, dns.RcodeSuccess, m)
		require.Len(t, m.Answer, min(i%perUpdate, 1))
	}
	require.NoError(t, <-written)
}

func TestATCPRequestMayBeSplitAtAnyByte(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	c := w.dial(t, "tcp")
	raw, v := w.key.sign(t, pack(t, adding(text("split", 1))))
	frame := counted(raw)
	for cut := 1; cut < len(frame); cut++ {
		// The reply to a whole request shows that the server has read the first part, which came with it.
		for _, part := range [][]byte{slices.Concat(frame, frame[:cut]), frame[cut:]} {
			_, err := c.Conn.Conn.Write(part)
			require.NoError(t, err)
			fresh := *v
			requireRcode(t, dns.RcodeSuccess, fresh.verify(t, c.receive(t)))
		}
	}
}

func TestAClientThatHoardsConnectionsPushesOutOnlyItsOwn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	const limit, excess = 2048, 50
	oldest := w.dial(t, "tcp")
	oldest.apply(t, w.key, text("before", 1))

	var hoard []client
	for i := range limit + excess {
		hoard = append(hoard, dial(t, from("127.0.0.2"), "tcp", w.server.Addr()))
		if i%100 == 99 { // stay inside the kernel's queue of connections
			hoard[i].ask(t, w.other, question("before"))
		}
	}
	for _, c := range hoard[:excess] {
		require.NoError(t, c.SetReadDeadline(time.Now().Add(patience)))
		_, err := c.Conn.Conn.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
	}
	oldest.apply(t, w.key, text("after", 1))
	assert.Len(t, w.dial(t, "tcp").ask(t, w.key, question("after")).Answer, 1)
}
