package listener

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/datagram"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

// udpSocket drops a request that is past its budget. Updates have one of their own, so that a slow disk cannot starve
// queries.
type udpSocket struct {
	conn             datagram.Socket
	route            atomic.Pointer[route]
	start            sync.Once
	queries, updates *budget
	updater          updater
	turns            turns
	failures         minutely
}

func listenUDP(address string) (*udpSocket, error) {
	conn, err := datagram.Listen(address)
	if err != nil {
		return nil, err
	}
	return &udpSocket{conn: conn, queries: newBudget(budgetSize), updates: newBudget(budgetSize)}, nil
}

func (s *udpSocket) serve(r *route) {
	s.route.Store(r)
	s.start.Do(func() { s.conn.Serve(s.newHandler, s.failures.noter("read UDP requests", s.conn.LocalAddr())) })
}

func (s *udpSocket) close() { s.conn.Close() }

func (s *udpSocket) newHandler() datagram.Handler {
	var fast fastPath
	return func(in *datagram.Request, room []byte) []byte {
		r := s.route.Load()
		reply, done := fast.answer(r, in, room)
		if !done && wire.IsRequest(in.Data) {
			s.pass(r, in)
		}
		return reply
	}
}

// pass takes a request off the reader's hands.
func (s *udpSocket) pass(r *route, in *datagram.Request) {
	p := &pending{route: r, raw: in.Data, sender: udpPeer{s.conn, in.From}, arrived: in.At, budget: s.queries, turns: &s.turns}
	isUpdate := wire.Opcode(in.Data) == dns.OpcodeUpdate
	if isUpdate {
		p.budget = s.updates
	}
	if !p.budget.take(p.source(), cost(p.raw)) {
		droppedRequests.note(p.source(), in.At)
		return
	}
	if p.raw = slices.Clone(p.raw); isUpdate {
		s.updater.add(&s.updater.arrived, p)
	} else {
		p.chain()
	}
}

// udpPeer is the sender of one UDP request.
type udpPeer struct {
	conn datagram.Socket
	from datagram.Peer
}

func (p udpPeer) LocalAddr() net.Addr   { return p.conn.LocalAddr() }
func (p udpPeer) RemoteAddr() net.Addr  { return net.UDPAddrFromAddrPort(p.from.Addr) }
func (p udpPeer) Close() error          { return nil }
func (p udpPeer) send(msg []byte) error { return p.conn.Send(datagram.Reply{Data: msg, To: p.from}) }
