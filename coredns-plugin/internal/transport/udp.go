package transport

import (
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/datagram"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/fastpath"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

// udpSocket drops a request that is past its budget. Updates have a budget of their own, so that a slow disk cannot
// starve queries.
type udpSocket struct {
	conn                      datagram.Socket
	route                     atomic.Pointer[paths]
	start                     sync.Once
	queryBudget, updateBudget *budget
	fastUpdates               *fastpath.Updates
	turns                     turns
}

func listenUDP(address string) (*udpSocket, error) {
	conn, err := datagram.Listen(address)
	if err != nil {
		return nil, err
	}
	return &udpSocket{
		conn:         conn,
		queryBudget:  newBudget(budgetSize),
		updateBudget: newBudget(budgetSize),
		fastUpdates:  fastpath.NewUpdates(conn.Send),
	}, nil
}

func (s *udpSocket) Serve(r *Route) {
	s.route.Store(r.paths(false))
	s.start.Do(func() { s.conn.Serve(s.newHandler, failureLogger("read UDP requests", s.conn.LocalAddr())) })
}

func (s *udpSocket) Close() { s.conn.Close() }

// newHandler returns the handler of one reader, which answers plain queries itself.
func (s *udpSocket) newHandler() datagram.Handler {
	var queries fastpath.Queries
	return func(in *datagram.Request, room []byte) []byte {
		r := s.route.Load()
		reply, done := queries.Answer(r.fast, in, room)
		if !done && wire.IsRequest(in.Data) {
			s.dispatch(r, *in)
		}
		return reply
	}
}

// dispatch passes a request on to another goroutine, so that the reader never waits.
func (s *udpSocket) dispatch(r *paths, in datagram.Request) {
	isUpdate := wire.Opcode(in.Data) == dns.OpcodeUpdate
	budget := s.queryBudget
	if isUpdate {
		budget = s.updateBudget
	}
	taken := budget.take(in.From.Addr.Addr(), cost(in.Data))
	if !taken {
		droppedRequests.report(in.From.Addr.Addr())
		return
	}
	in.Data = slices.Clone(in.Data) // The reader uses its buffer again.
	request := &udpRequest{socket: s, route: r.chain, budget: budget, raw: in.Data, from: in.From}
	if isUpdate {
		s.fastUpdates.Add(r.fast, in, request)
	} else {
		request.startChain()
	}
}

// udpRequest is a request that holds a share of a budget. It implements peer and fastpath.Outcome.
type udpRequest struct {
	socket *udpSocket
	route  *Route
	budget *budget
	raw    []byte
	from   datagram.Peer
}

// startChain sends the request down the plugin chain in its address's turn, and does not wait for that.
func (r *udpRequest) startChain() {
	r.socket.turns.start(r.source(), func() {
		defer r.release()
		r.route.serve(r.raw, r, r.source(), dns.MinMsgSize)
	})
}

func (r *udpRequest) source() netip.Addr { return r.from.Addr.Addr() }
func (r *udpRequest) release()           { r.budget.release(r.source(), cost(r.raw)) }

func (r *udpRequest) Answered() { r.release() }
func (r *udpRequest) Declined() { r.startChain() }

func (r *udpRequest) LocalAddr() net.Addr  { return r.socket.conn.LocalAddr() }
func (r *udpRequest) RemoteAddr() net.Addr { return net.UDPAddrFromAddrPort(r.from.Addr) }
func (r *udpRequest) Close() error         { return nil }

func (r *udpRequest) send(msg []byte) error {
	return r.socket.conn.Send(datagram.Reply{Data: msg, To: r.from})
}
