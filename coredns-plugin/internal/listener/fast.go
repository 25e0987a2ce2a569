package listener

import (
	"runtime/debug"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/cookie"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/datagram"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/plain"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/ratelimit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// fastPath answers plain queries for one reader of a socket, with the bytes and the counts that the plugin chain would
// give. It allocates nothing.
type fastPath struct {
	counts counts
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
	rcode := f.found.Rcode
	if counts := f.counts.of(r, lane); counts != nil {
		requestSize := len(in.Data)
		if state.Answerable() { // plugins do not see such a cookie
			requestSize -= len(q.Options)
		}
		counts.Count(metrics.Query{
			Type: q.Type, IPv6: source.Is6(), DO: q.DO, Rcode: rcode,
			RequestSize: requestSize, ResponseSize: fullSize + optLen, Duration: time.Since(in.At),
		})
	}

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

// counts holds the series of each lane, for one goroutine.
type counts struct {
	route *route
	lanes []*metrics.Queries
}

// of returns nil for a block that has no prometheus.
func (c *counts) of(r *route, lane int) *metrics.Queries {
	if c.route != r {
		c.route, c.lanes = r, make([]*metrics.Queries, len(r.lanes))
	}
	if l := &r.lanes[lane]; c.lanes[lane] == nil && l.zoneLabel != "" {
		c.lanes[lane] = metrics.NewQueries(r.server.Address(), l.zoneLabel, l.pluginLabel)
	}
	return c.lanes[lane]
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
