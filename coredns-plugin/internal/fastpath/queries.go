package fastpath

import (
	"runtime/debug"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/cookie"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/datagram"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/guard"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/ratelimit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/render"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/standin"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Queries answers plain queries for one reader of a socket. The zero value is ready, and once it has grown it allocates
// nothing, but for dnstap.
type Queries struct {
	counters counters
	names    dnsname.Scratch
	query    plainQuery
	answer   zone.Answer
	writer   render.Writer
	exchange standin.Exchange
	recorder standin.Recorder
}

// Answer writes the reply into room, and reports whether it has dealt with the request. The reply is nil if the rate
// limit drops it. A request that is not dealt with has been counted nowhere.
func (f *Queries) Answer(r *Route, in *datagram.Request, room []byte) (reply []byte, done bool) {
	defer func() {
		if fault := recover(); fault != nil {
			log.Errorf("panic on a query from %s: %v\n%s", in.From.Addr.Addr(), fault, debug.Stack())
			reply, done = nil, false
		}
	}()
	q := &f.query
	f.names.Reset()
	isPlain := q.read(in.Data, &f.names)
	if !isPlain || q.qtype == dns.TypeAXFR || q.qtype == dns.TypeIXFR {
		return nil, false
	}
	block, fast := r.queryBlock(q.Name)
	if !fast || q.qtype == dns.TypeDS && !r.servesParent(block, q.Name) {
		return nil, false
	}
	source := in.From.Source()
	plugins := r.Blocks[block].StandIn
	if plugins != nil && !plugins.Admits(q.Name, q.qtype, source) {
		return nil, false
	}
	z := r.Backend.Find(q.Name, q.qtype, source)
	if z == nil {
		return nil, false
	}
	clientCookie := r.Guard.CheckCookie(q.options, source, in.At)
	if clientCookie.State == cookie.Malformed {
		return nil, false
	}

	var optionRoom [4 + cookie.Size]byte
	options := clientCookie.AppendOption(optionRoom[:0])
	optLen := 0
	if q.edns {
		optLen = wire.OPTLen
	}
	limit := r.replyLimit(q.udpSize) - optLen - len(options)
	z.LookupInto(&f.answer, &f.names, zone.Question{Name: q.Name, Type: q.qtype, DNSSECOK: q.dnssecOK})
	reply, fullSize, fits := f.writer.Reply(room, &q.Question, &f.answer, &f.names, limit)
	if !fits {
		return nil, false
	}

	rcode := f.answer.Rcode
	metrics.CountCookie(clientCookie.State)
	requestSize := len(in.Data)
	if clientCookie.State.Answerable() { // No plugin would see such a cookie.
		requestSize -= len(q.options)
	}
	duration := time.Since(in.At)
	if counters := f.counters.of(r, block); counters != nil {
		counters.Count(metrics.Query{
			Type: q.qtype, IPv6: source.Is6(), DO: q.dnssecOK, Rcode: rcode,
			RequestSize: requestSize, ResponseSize: fullSize + optLen, Duration: duration,
		})
	}
	if plugins != nil { // They come before the rate limit, as in the chain.
		f.exchange = standin.Exchange{
			From: in.From.Addr, Stream: r.Stream, At: in.At, Duration: duration,
			Question: &q.Question, Type: q.qtype, EDNS: q.edns, DNSSECOK: q.dnssecOK, UDPSize: q.udpSize,
			Request: in.Data, RequestSize: requestSize, Answer: &f.answer, Reply: reply, ResponseSize: fullSize + optLen,
		}
		f.recorder.Record(plugins, &f.exchange, &f.names)
	}

	if !r.Stream && r.Guard.Limits(clientCookie) {
		verdict := r.Guard.Judge(source, guard.IdentifyAnswer(&f.answer), in.At)
		if verdict == ratelimit.Drop {
			return nil, true
		}
		if verdict == ratelimit.Slip {
			reply, rcode = guard.Slip(room, q.Head, rcode, clientCookie.State.Answerable())
		}
	}
	if q.edns {
		reply = wire.AppendOPT(reply, datagram.MaxReply, rcode, q.dnssecOK, options)
	}
	return reply, true
}
