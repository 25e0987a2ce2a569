package transport

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"runtime/debug"
	"slices"
	"time"

	"github.com/coredns/coredns/core/dnsserver"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/cookie"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/datagram"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/guard"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// peer is the other end of an exchange.
type peer interface {
	LocalAddr() net.Addr
	RemoteAddr() net.Addr
	Close() error
	send(msg []byte) error
}

// exchange is one request and its replies. This file has the request's way in, and reply.go the way out.
type exchange struct {
	peer
	source  netip.Addr
	request *wire.Message
	limit   int          // the size of the largest message that may be sent
	signer  *tsig.Signer // nil for an unsigned request

	guard    guard.Guard
	cookie   guard.Cookie
	wildcard dnsname.Name // that the reply is made from, or Root
}

type exchangeKey struct{}

// AnsweredFrom tells the rate limit which wildcard the reply is made from, since the reply itself does not show that.
// Root means none.
func AnsweredFrom(ctx context.Context, wildcard dnsname.Name) {
	if x, ok := ctx.Value(exchangeKey{}).(*exchange); ok {
		x.wildcard = wildcard
	}
}

// serve answers one request. limit is the size of the largest reply that the transport carries without EDNS.
func (r *Route) serve(raw []byte, p peer, source netip.Addr, limit int) {
	defer func() {
		if fault := recover(); fault != nil {
			log.Errorf("panic on a request from %s: %v\n%s", source, fault, debug.Stack())
		}
	}()
	if !wire.IsRequest(raw) {
		return
	}
	x := &exchange{peer: p, source: source.Unmap().WithZone(""), limit: limit, guard: r.Guard}
	m, err := wire.Index(raw)
	if err != nil {
		x.request = &wire.Message{Raw: raw, QuestionEnd: wire.HeaderLen}
		x.rejectMalformed()
		return
	}
	x.request = m
	x.readEDNS()
	sig, err := tsig.Find(m)
	if err != nil {
		x.rejectMalformed()
		return
	}

	request, _ := r.Backend.Authenticate(m, sig, x.source, true)
	x.signer = request.Signer
	if sig != nil && !x.signer.Accepted() {
		x.reject(x.signer.Rcode()) // The backend has counted it.
		return
	}
	if x.asksOnlyForCookie() {
		x.answerCookieQuery()
		return
	}
	msg := unpack(m)
	if msg == nil || x.cookie.State == cookie.Malformed {
		x.rejectMalformed()
		return
	}

	// The signature and the cookie end here, so that no plugin forwards them. The reply gets its own on its way out.
	msg.Extra = slices.DeleteFunc(msg.Extra, isTSIG)
	if opt := msg.IsEdns0(); opt != nil {
		opt.Option = x.cookie.RemoveFrom(opt.Option)
	}
	// The first two values are those that CoreDNS's own listener gives its plugins.
	ctx := context.WithValue(context.Background(), dnsserver.Key{}, r.Server)
	ctx = context.WithValue(ctx, dnsserver.LoopKey{}, 0)
	ctx = context.WithValue(ctx, exchangeKey{}, x)
	r.Server.ServeDNS(dnsrequest.NewContext(ctx, request), x, msg)
}

// readEDNS takes the client's size limit and its cookie from the request's OPT record.
func (x *exchange) readEDNS() {
	opt, ok := x.request.OPT()
	if !ok {
		return
	}
	x.limit = max(x.limit, min(int(opt.Class), datagram.MaxReply))
	if version := byte(opt.TTL >> 16); version == 0 { // Options have no meaning in a version that is not known.
		x.cookie = x.guard.CheckCookie(x.request.Raw[opt.Data:opt.End], x.source, time.Now())
		metrics.CountCookie(x.cookie.State)
	}
}

// asksOnlyForCookie reports a query that has a cookie and no question (RFC 7873 §5.4).
func (x *exchange) asksOnlyForCookie() bool {
	m := x.request
	questions := binary.BigEndian.Uint16(m.Raw[4:])
	return x.cookie.State.Answerable() && wire.Opcode(m.Raw) == dns.OpcodeQuery && questions == 0 && m.ValidEDNS()
}

func (x *exchange) answerCookieQuery() {
	if x.cookie.State == cookie.Invalid {
		x.reject(dns.RcodeBadCookie)
	} else {
		x.reject(dns.RcodeSuccess)
	}
}

func (x *exchange) rejectMalformed() {
	switch wire.Opcode(x.request.Raw) {
	case dns.OpcodeUpdate:
		metrics.CountUpdate(refusal.Malformed)
		x.reject(dns.RcodeFormatError)
	case dns.OpcodeQuery, dns.OpcodeNotify:
		x.reject(dns.RcodeFormatError)
	default: // Another opcode may have another layout.
		x.reject(dns.RcodeNotImplemented)
	}
}

// unpack makes the message that plugins see, or returns nil for a malformed one. An update is carried out from its own
// bytes, so one whose records the library cannot read goes on without them, and its author is told which is at fault.
func unpack(m *wire.Message) *dns.Msg {
	if !m.HasQuestion() || !m.ValidEDNS() {
		return nil
	}
	msg := new(dns.Msg)
	if err := msg.Unpack(m.Raw); err == nil {
		return msg
	}
	if wire.Opcode(m.Raw) != dns.OpcodeUpdate {
		return nil
	}
	bare := slices.Clone(m.Head())
	clear(bare[6:wire.HeaderLen]) // the counts of records
	if opt, ok := m.OPT(); ok {
		bare[11] = 1
		bare = append(bare, m.Raw[opt.Start:opt.End]...)
	}
	if err := msg.Unpack(bare); err != nil {
		return nil
	}
	return msg
}

func isTSIG(rr dns.RR) bool { return rr.Header().Rrtype == dns.TypeTSIG }
