package listener

import (
	"net/netip"
	"runtime/debug"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/cookie"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/datagram"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/plain"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/ratelimit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// fastPath answers plain queries for one reader of a socket, with the bytes and the counts that the plugin chain would
// give. It allocates nothing.
type fastPath struct {
	route  *route
	counts []*metrics.Queries // for each of the route's lanes

	names  dnsname.Scratch
	query  plain.Query
	found  zone.Answer
	writer plain.Writer
}

// answer reports whether it has dealt with the request; the reply is nil if the rate limit drops it. A request that it
// leaves to the chain has been counted nowhere.
func (f *fastPath) answer(r *route, in *datagram.Request, room []byte) (reply []byte, done bool) {
	defer func() {
		if fault := recover(); fault != nil {
			log.Errorf("panic on a query from %s: %v\n%s", in.From.Addr.Addr(), fault, debug.Stack())
			reply, done = nil, false
		}
	}()
	q, source := &f.query, in.From.Addr.Addr().Unmap().WithZone("")
	f.names.Reset()
	// A DS query may belong to another server block than its name.
	if !q.Read(in.Data, &f.names) || q.Type == dns.TypeDS || q.Type == dns.TypeAXFR || q.Type == dns.TypeIXFR {
		return nil, false
	}
	lane := r.fastLane(q.Name)
	if lane < 0 {
		return nil, false
	}
	z := r.backend.Find(q.Name, source)
	if z == nil {
		return nil, false
	}

	var optionRoom [4 + cookie.Size]byte
	state, options, optLen := cookie.Absent, optionRoom[:0], 0
	if q.EDNS {
		optLen = wire.OPTLen
	}
	if len(q.Options) > 0 && r.guard.Cookies != nil {
		var ours [cookie.Size]byte
		if state, ours = r.guard.Cookies.Check(q.Options, source, in.At); !state.Answerable() {
			return nil, false
		}
		options = cookie.AppendOption(options, ours)
	}

	z.LookupInto(&f.found, &f.names, q.Name, q.Type)
	limit := max(dns.MinMsgSize, min(int(q.Size), datagram.MaxReply)) - optLen - len(options)
	reply, fullSize, fits := f.writer.Reply(room, q, &f.found, &f.names, limit)
	if !fits {
		return nil, false
	}
	metrics.CountCookie(state)
	f.count(r, lane, in, source, fullSize+optLen, state.Answerable())

	rcode := f.found.Rcode
	if r.guard.Limiter != nil && state != cookie.Valid {
		switch r.guard.judge(source, identifyFound(&f.found), in.At) {
		case ratelimit.Send:
		case ratelimit.Drop:
			return nil, true
		case ratelimit.Slip:
			reply, rcode = slip(room, q.Head, rcode, state.Answerable())
		}
	}
	if q.EDNS {
		reply = wire.AppendOPT(reply, datagram.MaxReply, rcode, q.DO, options)
	}
	return reply, true
}

// fastLane is the index of the name's lane, or -1 if that is not fast.
func (r *route) fastLane(name dnsname.Name) int {
	for i := range r.lanes {
		if l := &r.lanes[i]; name.Within(l.zone) {
			if l.fast {
				return i
			}
			break
		}
	}
	return -1
}

// count leaves out of the request's size a cookie that was answered, which plugins do not see.
func (f *fastPath) count(r *route, lane int, in *datagram.Request, source netip.Addr, responseSize int, hadCookie bool) {
	l := &r.lanes[lane]
	if l.zoneLabel == "" {
		return
	}
	if f.route != r {
		f.route, f.counts = r, make([]*metrics.Queries, len(r.lanes))
	}
	if f.counts[lane] == nil {
		f.counts[lane] = metrics.NewQueries(r.server.Address(), l.zoneLabel, l.pluginLabel)
	}
	q, requestSize := &f.query, len(in.Data)
	if hadCookie {
		requestSize -= len(q.Options)
	}
	f.counts[lane].Count(metrics.Query{
		Type: q.Type, IPv6: source.Is6(), DO: q.DO, Rcode: f.found.Rcode,
		RequestSize: requestSize, ResponseSize: responseSize, Duration: time.Since(in.At),
	})
}

// identifyFound is exchange.identify, for a zone's answer.
func identifyFound(a *zone.Answer) ratelimit.Identity {
	switch {
	case a.Rcode != dns.RcodeSuccess && a.Rcode != dns.RcodeNameError:
		return ratelimit.Failure
	case a.Wildcard != dnsname.Root && len(a.Answer) > 0:
		return ratelimit.Answer(a.Wildcard, a.Answer[0].Set.Type)
	case len(a.Answer) > 0:
		return ratelimit.Answer(a.Answer[0].Owner, a.Answer[0].Set.Type)
	case a.Authority[0].Set.Type == dns.TypeSOA:
		return ratelimit.Denial(a.Authority[0].Owner)
	}
	return ratelimit.Referral(a.Authority[0].Owner)
}
