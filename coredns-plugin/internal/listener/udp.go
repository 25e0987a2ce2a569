package listener

import (
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
	"golang.org/x/sync/semaphore"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

const (
	// udpBudget bounds the memory of the requests in hand: each counts as its size and requestCost. Updates have a
	// budget of their own, so that a slow disk cannot starve queries. A request past the budget is dropped.
	udpBudget   = 64 << 20
	requestCost = 16 << 10

	udpReadBuffer = 4 << 20
)

type udpSocket struct {
	conn             *net.UDPConn
	route            atomic.Pointer[route]
	start            sync.Once
	queries, updates *semaphore.Weighted
}

func listenUDP(address string) (*udpSocket, error) {
	addr, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return nil, err
	}
	conn, err := net.ListenUDP("udp", addr)
	if err != nil {
		return nil, err
	}
	_ = conn.SetReadBuffer(udpReadBuffer) // the kernel may allow less
	if addr.IP == nil || addr.IP.IsUnspecified() {
		// A reply must come from the address that was asked. One family or the other may be missing.
		_ = ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst|ipv4.FlagInterface, true)
		_ = ipv6.NewPacketConn(conn).SetControlMessage(ipv6.FlagDst|ipv6.FlagInterface, true)
	}
	return &udpSocket{conn: conn, queries: semaphore.NewWeighted(udpBudget), updates: semaphore.NewWeighted(udpBudget)}, nil
}

func (s *udpSocket) serve(r *route) {
	s.route.Store(r)
	s.start.Do(func() { go s.read() })
}

func (s *udpSocket) close() { _ = s.conn.Close() }

func (s *udpSocket) read() {
	buf := make([]byte, dns.MaxMsgSize)
	for {
		n, session, err := dns.ReadFromSessionUDP(s.conn, buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil || !wire.IsRequest(buf[:n]) {
			continue
		}
		budget, cost := s.queries, int64(n+requestCost)
		if wire.Opcode(buf) == dns.OpcodeUpdate {
			budget = s.updates
		}
		from, ok := session.RemoteAddr().(*net.UDPAddr)
		if !ok || !budget.TryAcquire(cost) {
			continue
		}
		raw := slices.Clone(buf[:n])
		go func() {
			defer budget.Release(cost)
			s.route.Load().serve(raw, datagram{s.conn, session}, from.AddrPort().Addr(), dns.MinMsgSize)
		}()
	}
}

// datagram is the sender of one UDP request.
type datagram struct {
	conn *net.UDPConn
	*dns.SessionUDP
}

func (d datagram) LocalAddr() net.Addr { return d.conn.LocalAddr() }
func (d datagram) Close() error        { return nil }

func (d datagram) send(msg []byte) error {
	_, err := dns.WriteToSessionUDP(d.conn, msg, d.SessionUDP)
	return err
}
