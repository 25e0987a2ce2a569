package transport

import (
	"errors"
	"net"
	"slices"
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
	// queriesPerTurn is how many plain queries a connection gets in one turn, since a turn costs more than one of them.
	queriesPerTurn = 32
)

// tcpSocket serves each connection on a goroutine of its own.
type tcpSocket struct {
	listener net.Listener
	route    atomic.Pointer[paths]
	start    sync.Once
	open     connlimit.Table
	large    *budget
	turns    turns
	batches  batchPool
}

func listenTCP(address string) (*tcpSocket, error) {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	return &tcpSocket{listener: l, open: connlimit.Table{Limit: maxConnections}, large: newBudget(budgetSize)}, nil
}

func (s *tcpSocket) Serve(r *Route) {
	s.route.Store(r.paths(true))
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
		c := newConnection(conn, s.route.Load().chain)
		place, evicted := s.open.Add(conn, c.source())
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
	defer c.flush()
	server := s.route.Load().chain.Server
	timeout := server.ReadTimeout
	for served := 0; server.MaxTCPQueries < 0 || served < server.MaxTCPQueries; served++ {
		raw, err := c.nextRequest(timeout)
		if err != nil {
			return
		}
		answered := s.answerFast(c, raw) || s.answerByChain(c, raw)
		if !answered || c.broken.Load() {
			return
		}
		timeout = server.IdleTimeout
	}
}

// answerFast reports whether the fast path has dealt with the request. The reply may still be in the connection's batch.
func (s *tcpSocket) answerFast(c *connection, raw []byte) bool {
	if len(raw) >= largeRequest {
		return false
	}
	if c.batch == nil {
		c.batch = s.batches.take(c)
	}
	done := c.batch.answer(s.route.Load().fast, raw)
	if !done {
		return false
	}
	c.sinceTurn++
	if c.sinceTurn == queriesPerTurn || c.batch.full() {
		s.awaitTurn(c)
	}
	return true
}

// answerByChain returns false if the connection was closed while the request waited for room, or for its turn.
func (s *tcpSocket) answerByChain(c *connection, raw []byte) bool {
	c.flush()
	c.place.Touch()
	if len(raw) >= largeRequest {
		taken := s.large.await(c.source(), cost(raw), c.place.Gone())
		if !taken {
			return false
		}
		defer s.large.release(c.source(), cost(raw))
	} else {
		raw = slices.Clone(raw) // A plugin may keep the request, and the connection uses its buffer again.
	}
	s.awaitTurn(c)
	select {
	case <-c.place.Gone():
		return false
	default:
		s.route.Load().chain.serve(raw, c, c.source(), dns.MaxMsgSize)
		return true
	}
}

func (s *tcpSocket) awaitTurn(c *connection) {
	c.flush()
	c.sinceTurn = 0
	s.turns.await(c.source())
}
