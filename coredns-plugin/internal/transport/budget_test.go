package transport

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/coredns/coredns/core/dnsserver"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

// stalling holds the updates of one address, as a slow disk would, until resume is closed.
type stalling struct {
	dnsrequest.Backend

	source  netip.Addr
	stalled atomic.Int32
	resume  chan struct{}
}

func (s *stalling) Authenticate(m *wire.Message, _ *tsig.Signature, source netip.Addr, _ bool) (*dnsrequest.Request, bool) {
	if source == s.source && wire.Opcode(m.Raw) == dns.OpcodeUpdate {
		s.stalled.Add(1)
		<-s.resume
	}
	return &dnsrequest.Request{Message: m, Source: source}, true
}

func TestAFloodOfSlowUpdatesLeavesRoomForOtherAddressesAndForQueries(t *testing.T) {
	const room = 9
	flooder := netip.MustParseAddr("127.0.0.2")
	backend := &stalling{source: flooder, resume: make(chan struct{})}
	server, err := dnsserver.NewServer("dns://127.0.0.1:0", nil)
	require.NoError(t, err)
	s, err := listenUDP("127.0.0.1:0")
	require.NoError(t, err)
	defer s.Close()
	s.updateBudget = newBudget(room * requestCost)
	s.Serve(&Route{Server: server, Backend: backend})

	client := dns.Client{Timeout: time.Minute}
	socket, err := net.DialUDP("udp", &net.UDPAddr{IP: flooder.AsSlice()}, s.conn.LocalAddr().(*net.UDPAddr))
	require.NoError(t, err)
	flood := &dns.Conn{Conn: socket}
	defer func() { _ = flood.Close() }()
	for range 3 * room {
		require.NoError(t, flood.WriteMsg(new(dns.Msg).SetUpdate("slow.test.")))
	}
	_, _, err = client.ExchangeWithConn(new(dns.Msg).SetQuestion("slow.test.", dns.TypeA), flood)
	require.NoError(t, err, "a query from the same address")
	_, _, err = client.Exchange(new(dns.Msg).SetUpdate("other.test."), s.conn.LocalAddr().String())
	require.NoError(t, err, "an update from another address")

	close(backend.resume)
	require.Eventually(t, func() bool {
		s.updateBudget.mu.Lock()
		defer s.updateBudget.mu.Unlock()
		return len(s.updateBudget.used) == 0 && s.updateBudget.free == room*requestCost
	}, time.Minute, time.Millisecond, "the budget comes back whole")
	assert.EqualValues(t, room/2, backend.stalled.Load())
}

func TestARequestWaitsForRoomUntilItsConnectionGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, hoarder, other := newBudget(100), netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
		require.True(t, b.await(hoarder, 50, nil))
		gone, taken := make(chan struct{}), make(chan bool, 2)
		for range 2 {
			go func() { taken <- b.await(hoarder, 30, gone) }()
		}
		synctest.Wait()
		require.Empty(t, taken)
		require.True(t, b.await(other, 20, nil))

		b.release(hoarder, 50)
		assert.True(t, <-taken)
		synctest.Wait()
		close(gone)
		assert.False(t, <-taken)
		assert.Equal(t, 50, b.free)
	})
}

func TestATCPRequestOfAnySizeIsReadWholeAndNoFurther(t *testing.T) {
	room := make([]byte, 100)
	for _, size := range []int{0, 1, len(room), len(room) + 1, largeRequest - 1, largeRequest, largeRequest + 1, 5000, dns.MaxMsgSize} {
		body := make([]byte, size)
		for i := range body {
			body[i] = byte(i % 251)
		}
		framed := append(binary.BigEndian.AppendUint16(nil, uint16(size)), body...)
		in := bytes.NewBuffer(bytes.Repeat(framed, 2))
		got, err := readRequest(iotest.HalfReader(in), room)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(body, got), size)
		require.Equal(t, len(framed), in.Len())

		_, err = readRequest(io.LimitReader(in, int64(len(framed)-1)), room)
		require.Error(t, err)
	}
}
