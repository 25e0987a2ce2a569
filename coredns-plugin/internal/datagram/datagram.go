// Package datagram is a UDP server's socket. A reply leaves from the address that its request came to. On Linux,
// datagrams move in batches and nothing is allocated for them.
package datagram

import (
	"net"
	"net/netip"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

const (
	maxRequest = 1 << 16
	// MaxReply fits the smallest IPv6 MTU, so that no reply is fragmented (RFC 9715).
	MaxReply = 1232

	kernelBuffer = 4 << 20

	// failurePause keeps a reader from spinning on a fault that lasts, such as a sandbox that forbids its system call.
	failurePause = 100 * time.Millisecond
)

// Peer is the sender of a request.
type Peer struct {
	Addr  netip.AddrPort
	local netip.Addr // where the request came to, on a wildcard socket
}

// Source is the sender's address as rules and logs have it: IPv4 is not mapped into IPv6, and there is no zone.
func (p Peer) Source() netip.Addr { return p.Addr.Addr().Unmap().WithZone("") }

// Request is one datagram. Its bytes are the handler's only until it returns.
type Request struct {
	Data []byte
	From Peer
	At   time.Time
}

// Reply is one datagram.
type Reply struct {
	Data []byte
	To   Peer
}

// Handler appends the reply to room, or returns nil to send none. It must not block.
type Handler func(r *Request, room []byte) []byte

// Socket is a bound address.
type Socket interface {
	// Serve starts reading, and is called once. Each reader calls a handler of its own, one request at a time. A reader
	// whose read fails calls failed, and pauses.
	Serve(newHandler func() Handler, failed func(error))
	// Send sends replies later than the handler, also those after one that fails. It may be called from any goroutine,
	// also after Close.
	Send(replies ...Reply) error
	LocalAddr() net.Addr
	// Close frees the address before it returns.
	Close()
}

func bind(address string) (conn *net.UDPConn, wildcard bool, err error) {
	addr, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return nil, false, err
	}
	conn, err = net.ListenUDP("udp", addr)
	if err != nil {
		return nil, false, err
	}
	// The kernel may allow less, which is no reason to stop.
	_ = conn.SetReadBuffer(kernelBuffer)
	_ = conn.SetWriteBuffer(kernelBuffer)
	wildcard = addr.IP == nil || addr.IP.IsUnspecified()
	if wildcard {
		// One family or the other may be missing.
		_ = ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst, true)
		_ = ipv6.NewPacketConn(conn).SetControlMessage(ipv6.FlagDst, true)
	}
	return conn, wildcard, nil
}
