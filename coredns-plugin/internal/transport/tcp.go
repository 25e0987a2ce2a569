package transport

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/connlimit"
)

const (
	maxConnections = 2048 // on one socket
	acceptPause    = 50 * time.Millisecond
	// largeRequest is the size from which a request needs room in the budget. The count of connections bounds the others.
	largeRequest = 1 << 10
)

// tcpSocket serves each connection on a goroutine of its own.
type tcpSocket struct {
	listener net.Listener
	route    atomic.Pointer[Route]
	start    sync.Once
	open     connlimit.Table
	large    *budget
	turns    turns
}

func listenTCP(address string) (*tcpSocket, error) {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	return &tcpSocket{listener: l, open: connlimit.Table{Limit: maxConnections}, large: newBudget(budgetSize)}, nil
}

func (s *tcpSocket) Serve(r *Route) {
	s.route.Store(r)
	s.start.Do(func() { go s.accept() })
}

func (s *tcpSocket) Close() {
	_ = s.listener.Close()
	s.open.CloseAll()
}

func (s *tcpSocket) accept() {
	failed := failureLogger("accept TCP connections", s.listener.Addr())
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of file descriptors, most likely
			failed(err)
			time.Sleep(acceptPause)
			continue
		}
		c := &connection{Conn: conn, socket: conn, writeTimeout: s.route.Load().Server.WriteTimeout}
		if from, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
			c.source = from.AddrPort().Addr()
		}
		if config := s.route.Load().TLS; config != nil {
			c.Conn = tls.Server(conn, config)
		}
		place, evicted := s.open.Add(conn, c.source)
		c.place = place
		if evicted != nil {
			closedConnections.report(evicted.Source)
		}
		go func() {
			s.serveConnection(c)
			s.open.Remove(place)
			_ = c.Close()
		}()
	}
}

// serveConnection answers requests in the order in which they came, so that a client may send a query right behind its update.
func (s *tcpSocket) serveConnection(c *connection) {
	in := bufio.NewReader(c)
	server := s.route.Load().Server
	wait := server.ReadTimeout
	for served := 0; server.MaxTCPQueries < 0 || served < server.MaxTCPQueries; served++ {
		// One deadline covers the whole message, and the handshake, so a client cannot hold on by sending slowly.
		_ = c.SetDeadline(time.Now().Add(wait))
		raw, err := readRequest(in)
		if err != nil {
			return
		}
		c.place.Touch()
		answered := s.answer(c, raw)
		if !answered || c.broken.Load() {
			return
		}
		wait = server.IdleTimeout
	}
}

// readRequest takes memory as the bytes come, and not for the length that the client announces.
func readRequest(in io.Reader) ([]byte, error) {
	var prefix [2]byte
	if _, err := io.ReadFull(in, prefix[:]); err != nil {
		return nil, err
	}
	var raw []byte
	for size := int(binary.BigEndian.Uint16(prefix[:])); len(raw) < size; {
		have := len(raw)
		raw = append(raw, make([]byte, min(size-have, max(have, largeRequest)))...)
		if _, err := io.ReadFull(in, raw[have:]); err != nil {
			return nil, err
		}
	}
	return raw, nil
}

// answer returns false if the connection was closed while the request waited for room, or for its turn.
func (s *tcpSocket) answer(c *connection, raw []byte) bool {
	if len(raw) >= largeRequest {
		taken := s.large.await(c.source, cost(raw), c.place.Gone())
		if !taken {
			return false
		}
		defer s.large.release(c.source, cost(raw))
	}
	s.turns.await(c.source)
	select {
	case <-c.place.Gone():
		return false
	default:
		s.route.Load().serve(raw, c, c.source, dns.MaxMsgSize)
		return true
	}
}

// connection is one TCP or TLS client.
type connection struct {
	net.Conn
	socket       net.Conn // below any TLS: closing it never blocks
	source       netip.Addr
	writeTimeout time.Duration
	broken       atomic.Bool // a write has failed
	place        *connlimit.Conn
}

func (c *connection) send(msg []byte) error {
	if len(msg) > dns.MaxMsgSize {
		return dns.ErrBuf
	}
	_ = c.SetWriteDeadline(time.Now().Add(c.writeTimeout))
	framed := binary.BigEndian.AppendUint16(make([]byte, 0, 2+len(msg)), uint16(len(msg)))
	_, err := c.Write(append(framed, msg...))
	if err != nil {
		c.broken.Store(true)
		_ = c.socket.Close() // part of a message may be out, so nothing can follow it
	}
	c.place.Touch()
	return err
}
