package listener

import (
	"net/netip"
	"runtime/debug"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/datagram"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

// pending is a UDP request that the reader has passed on.
type pending struct {
	route   *route
	raw     []byte
	sender  udpPeer
	arrived time.Time
	budget  *budget
	turns   *turns

	// Set where it is an update on the fast path.
	request *wire.Message
	lane    int
	signer  *tsig.Signer
	rcode   int
}

func (p *pending) source() netip.Addr { return p.sender.from.Addr.Addr() }
func (p *pending) release()           { p.budget.release(p.source(), cost(p.raw)) }

// chain serves the request as any other, and does not wait for that.
func (p *pending) chain() {
	p.turns.start(p.source(), func() {
		defer p.release()
		p.route.serve(p.raw, p.sender, p.source(), dns.MinMsgSize)
	})
}

// updater is the fast path of one socket's updates: those with a good signature and no EDNS, whose reply is an rcode
// alone. One goroutine checks them and answers them, and waits for none. A goroutine for each would cost more than the
// update, and would crowd the reader of queries out of the scheduler.
type updater struct {
	counts counts // only run uses it

	mu               sync.Mutex
	arrived, decided []*pending
	running          bool
}

func (u *updater) add(to *[]*pending, p *pending) {
	u.mu.Lock()
	defer u.mu.Unlock()
	*to = append(*to, p)
	if !u.running {
		u.running = true
		go u.run()
	}
}

func (u *updater) run() {
	for {
		u.mu.Lock()
		arrived, decided := u.arrived, u.decided
		more := len(arrived)+len(decided) > 0
		u.arrived, u.decided, u.running = nil, nil, more
		u.mu.Unlock()
		if !more {
			return
		}
		for _, p := range arrived {
			if !u.begin(p) {
				p.chain()
			}
		}
		if len(decided) == 0 {
			continue
		}
		replies := make([]datagram.Reply, len(decided))
		for i, p := range decided {
			replies[i] = datagram.Reply{Data: u.answer(p), To: p.sender.from}
		}
		_ = decided[0].sender.conn.Send(replies...) // a client may be gone
	}
}

// begin reports whether the update is under way. If not, it has been counted nowhere.
func (u *updater) begin(p *pending) (begun bool) {
	defer func() {
		if fault := recover(); fault != nil {
			log.Errorf("panic on an update from %s: %v\n%s", p.source(), fault, debug.Stack())
		}
	}()
	m, err := wire.Parse(p.raw)
	if err != nil || m.Class != dns.ClassINET || len(m.Additional) != 1 || !validEDNS(m) {
		return false
	}
	sig, err := tsig.Find(m)
	if p.request, p.lane = m, p.route.fastLane(m.Name); err != nil || sig == nil || p.lane < 0 {
		return false
	}
	return p.route.backend.BeginUpdate(m, sig, p.source().Unmap().WithZone(""), func(signer *tsig.Signer, rcode int) {
		p.signer, p.rcode = signer, rcode
		u.add(&u.decided, p)
	})
}

func (u *updater) answer(p *pending) []byte {
	defer p.release()
	m := p.request
	reply := wire.BareReply(make([]byte, 0, m.QuestionEnd+p.signer.Size()), m.Head(), p.rcode)
	reply[2] &^= wire.RecursionDesired // in an update that bit is reserved (RFC 2136 §2.2)
	if counts := u.counts.of(p.route, p.lane); counts != nil {
		size := m.QuestionEnd
		for _, section := range [][]wire.Record{m.Answer, m.Authority} {
			for _, r := range section {
				size += len(r.Owner) + 11 + r.End - r.Data
			}
		}
		counts.Count(metrics.Query{
			Type: m.Type, IPv6: p.source().Unmap().Is6(), Rcode: p.rcode,
			RequestSize: size, ResponseSize: len(reply), Duration: time.Since(p.arrived),
		})
	}
	x := exchange{limit: dns.MinMsgSize, signer: p.signer}
	return x.seal(reply)
}
