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
	queries, updates *budget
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
	return &udpSocket{conn: conn, queries: newBudget(udpBudget), updates: newBudget(udpBudget)}, nil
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
		inHand, cost := s.queries, n+requestCost
		if wire.Opcode(buf) == dns.OpcodeUpdate {
			inHand = s.updates
		}
		from, ok := session.RemoteAddr().(*net.UDPAddr)
		source := from.AddrPort().Addr()
		if !ok || !inHand.take(source, cost) {
			continue
		}
		raw := slices.Clone(buf[:n])
		go func() {
			defer inHand.release(source, cost)
			s.route.Load().serve(raw, datagram{s.conn, session}, source, dns.MinMsgSize)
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
