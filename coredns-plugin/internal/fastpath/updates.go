package fastpath

import (
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/datagram"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

// repliesAtOnce bounds the room that is kept for replies.
const repliesAtOnce = 64

// Updates serves those of one socket's updates that have a good signature and no EDNS, and whose reply is therefore an
// rcode alone. One goroutine checks them and answers them, and waits for none. A goroutine for each would cost more than
// the update does, and would crowd the reader of queries out of the scheduler.
//
// An update that must first wait for a poll of the feed is handed back, and starts again in transport's exchange.
type Updates struct {
	send func(...datagram.Reply) error

	// Only run uses these.
	counters counters
	replies  []datagram.Reply
	room     []byte // for the replies' bytes

	mu               sync.Mutex
	arrived, decided []*pending
	running          bool
}

// Outcome hears what became of an update. Exactly one of its methods is called, once, and must not block.
type Outcome interface {
	// Answered means that the reply is about to be sent.
	Answered()
	// Declined means that the update is not one for the fast path, and has been counted nowhere.
	Declined()
}

// pending is an update that has not been answered.
type pending struct {
	route   *Route
	in      datagram.Request
	outcome Outcome

	// These are set once the update is submitted.
	request *dnsrequest.Request
	block   int
	rcode   int
}

// NewUpdates takes the function that sends a batch of replies, which must not keep them.
func NewUpdates(send func(...datagram.Reply) error) *Updates { return &Updates{send: send} }

// Add takes an update, and keeps its bytes. It does not block.
func (u *Updates) Add(r *Route, in datagram.Request, outcome Outcome) {
	u.enqueue(&u.arrived, &pending{route: r, in: in, outcome: outcome})
}

func (u *Updates) enqueue(queue *[]*pending, next *pending) {
	u.mu.Lock()
	defer u.mu.Unlock()
	*queue = append(*queue, next)
	if !u.running {
		u.running = true
		go u.run()
	}
}

// take empties both queues. If they were empty already, the goroutine must end, and the next enqueue starts another.
func (u *Updates) take() (arrived, decided []*pending) {
	u.mu.Lock()
	defer u.mu.Unlock()
	arrived, u.arrived = u.arrived, nil
	decided, u.decided = u.decided, nil
	u.running = len(arrived)+len(decided) > 0
	return arrived, decided
}

func (u *Updates) run() {
	for {
		arrived, decided := u.take()
		if len(arrived)+len(decided) == 0 {
			return
		}
		for _, next := range arrived {
			submitted := u.submit(next)
			if !submitted {
				next.outcome.Declined()
			}
		}
		for some := range slices.Chunk(decided, repliesAtOnce) {
			u.answer(some)
		}
	}
}

func (u *Updates) answer(decided []*pending) {
	now := time.Now()
	u.replies, u.room = u.replies[:0], slices.Grow(u.room[:0], len(decided)*dns.MinMsgSize)
	room := u.room
	for _, next := range decided {
		reply := u.reply(room, next, now)
		room = reply[len(reply):]
		u.replies = append(u.replies, datagram.Reply{Data: reply, To: next.in.From})
		next.outcome.Answered()
	}
	_ = u.send(u.replies...) // A client may be gone.
}

// submit reports whether the update is under way. If not, it has been counted nowhere.
func (u *Updates) submit(next *pending) (submitted bool) {
	defer func() {
		if fault := recover(); fault != nil {
			log.Errorf("panic on an update from %s: %v\n%s", next.in.From.Addr.Addr(), fault, debug.Stack())
		}
	}()
	m, err := wire.Parse(next.in.Data)
	if err != nil || m.Class != dns.ClassINET || len(m.Additional) != 1 || !m.ValidEDNS() {
		return false
	}
	sig, err := tsig.Find(m)
	if err != nil || sig == nil {
		return false
	}
	block, fast := next.route.fastBlock(m.Name)
	if !fast {
		return false
	}
	request, ok := next.route.Backend.Authenticate(m, sig, next.in.From.Source(), false)
	if !ok {
		return false
	}
	next.request = request
	next.block = block
	next.route.Backend.Submit(request, update.Lease{}, func(refused *refusal.Refusal) {
		if refused != nil {
			next.rcode = refused.Rule.Rcode
		}
		u.enqueue(&u.decided, next)
	})
	return true
}

// reply counts a decided update, and returns its signed reply. That is made in room, which is empty, if it fits.
func (u *Updates) reply(room []byte, decided *pending, now time.Time) []byte {
	m, signer := decided.request.Message, decided.request.Signer
	reply := wire.BareReply(room, m.Head(), decided.rcode)
	reply[2] &^= wire.RecursionDesired // In an update that bit is reserved (RFC 2136 §2.2).
	if counters := u.counters.of(decided.route, decided.block); counters != nil {
		counters.Count(metrics.Query{
			Type: m.Type, IPv6: decided.request.Source.Is6(), Rcode: decided.rcode,
			RequestSize: unsignedSize(m), ResponseSize: len(reply), Duration: now.Sub(decided.in.At),
		})
	}
	return signer.SignWithin(reply, dns.MinMsgSize, now)
}

// unsignedSize is the size that the prometheus plugin would see: without the signature, and with no owner compressed.
func unsignedSize(m *wire.Message) int {
	const rootAndFixedFields = 11
	size := m.QuestionEnd
	for _, section := range [][]wire.Record{m.Answer, m.Authority} {
		for _, r := range section {
			size += len(r.Owner) + rootAndFixedFields + r.End - r.Data
		}
	}
	return size
}
