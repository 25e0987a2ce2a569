package listener

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"runtime/debug"
	"slices"
	"time"

	"github.com/coredns/coredns/core/dnsserver"
	clog "github.com/coredns/coredns/plugin/pkg/log"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/cookie"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/datagram"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/ratelimit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const pluginName = "tenantzone"

var log = clog.NewWithPlugin(pluginName)

// oursKey holds the exchange in a request's context.
type oursKey struct{}

// peer is the other end of an exchange.
type peer interface {
	LocalAddr() net.Addr
	RemoteAddr() net.Addr
	Close() error
	send(msg []byte) error
}

// exchange is one request and its replies. It implements dns.ResponseWriter.
type exchange struct {
	peer
	source  netip.Addr
	request *wire.Message
	limit   int // the largest message that may be sent
	signer  *tsig.Signer

	guard       Guard
	cookieState cookie.State
	cookie      [cookie.Size]byte // for the reply
	wildcard    dnsname.Name      // that the reply is made from
}

// serve answers one request. limit is the size of a reply that the transport carries without EDNS.
func (r *route) serve(raw []byte, p peer, source netip.Addr, limit int) {
	defer func() {
		if fault := recover(); fault != nil {
			log.Errorf("panic on a request from %s: %v\n%s", source, fault, debug.Stack())
		}
	}()
	if !wire.IsRequest(raw) {
		return
	}
	x := &exchange{peer: p, source: source.Unmap().WithZone(""), limit: limit, guard: r.guard}
	m, err := wire.Index(raw)
	if err != nil {
		x.request = &wire.Message{Raw: raw, QuestionEnd: wire.HeaderLen}
		x.rejectMalformed()
		return
	}
	x.request = m
	if i := slices.IndexFunc(m.Additional, isOPT); i >= 0 {
		x.limit = max(x.limit, min(int(m.Additional[i].Class), datagram.MaxReply))
		x.readCookie(m.Additional[i])
	}
	sig, err := tsig.Find(m)
	if err != nil {
		x.rejectMalformed()
		return
	}

	ctx := context.WithValue(context.Background(), dnsserver.Key{}, r.server)
	ctx = context.WithValue(context.WithValue(ctx, dnsserver.LoopKey{}, 0), oursKey{}, x)
	ctx, x.signer = r.backend.Admit(ctx, m, sig, x.source)
	if sig != nil && !x.signer.Accepted() {
		x.reject(x.signer.Rcode()) // the backend has counted it
		return
	}

	if x.answerCookieQuery() {
		return
	}
	msg := unpack(m)
	if msg == nil || x.cookieState == cookie.Malformed {
		x.rejectMalformed()
		return
	}
	// The signature ends here: no plugin forwards it, and the reply is signed on its way out.
	msg.Extra = slices.DeleteFunc(msg.Extra, isType(dns.TypeTSIG))
	if opt := msg.IsEdns0(); opt != nil && x.cookieState.Answerable() { // and so does the cookie
		opt.Option = slices.DeleteFunc(opt.Option, isCookie)
	}
	r.server.ServeDNS(ctx, x, msg)
}

// unpack makes the message that plugins see, or nil. An update is carried out from its bytes, so one whose records the
// library cannot read goes on without them, and its author is told which is at fault.
func unpack(m *wire.Message) *dns.Msg {
	msg := new(dns.Msg)
	switch {
	case !m.HasQuestion() || !validEDNS(m):
		return nil
	case msg.Unpack(m.Raw) == nil:
		return msg
	case wire.Opcode(m.Raw) != dns.OpcodeUpdate:
		return nil
	}
	bare := slices.Clone(m.Head())
	clear(bare[6:wire.HeaderLen])
	if i := slices.IndexFunc(m.Additional, isOPT); i >= 0 {
		bare[11] = 1
		bare = append(bare, m.Raw[m.Additional[i].Start:m.Additional[i].End]...)
	}
	if msg.Unpack(bare) != nil {
		return nil
	}
	return msg
}

func isType(rrtype uint16) func(dns.RR) bool {
	return func(rr dns.RR) bool { return rr.Header().Rrtype == rrtype }
}

func isOPT(r wire.Record) bool { return r.Type == dns.TypeOPT }

// validEDNS checks RFC 6891 §6.1.1: at most one OPT, in the additional section and owned by the root.
func validEDNS(m *wire.Message) bool {
	i := slices.IndexFunc(m.Additional, isOPT)
	return !slices.ContainsFunc(m.Answer, isOPT) && !slices.ContainsFunc(m.Authority, isOPT) &&
		(i < 0 || m.Additional[i].Owner == dnsname.Root && !slices.ContainsFunc(m.Additional[i+1:], isOPT))
}

func (x *exchange) rejectMalformed() {
	switch wire.Opcode(x.request.Raw) {
	case dns.OpcodeUpdate:
		metrics.CountUpdate(refusal.Malformed)
		fallthrough
	case dns.OpcodeQuery, dns.OpcodeNotify:
		x.reject(dns.RcodeFormatError)
	default: // another opcode may have another layout
		x.reject(dns.RcodeNotImplemented)
	}
}

// reject answers with an rcode alone.
func (x *exchange) reject(rcode int) {
	if !x.limited() || !x.withhold(ratelimit.Failure, rcode) {
		_ = x.transmit(x.bareReply(rcode)) // the client may be gone
	}
}

// bareReply has an rcode, the question if one could be read, and the cookie.
func (x *exchange) bareReply(rcode int) []byte {
	return x.withOPT(wire.BareReply(nil, x.request.Head(), rcode), rcode)
}

func (x *exchange) withOPT(reply []byte, rcode int) []byte {
	i := slices.IndexFunc(x.request.Additional, isOPT)
	if i < 0 {
		return reply
	}
	var options []byte
	if x.cookieState.Answerable() {
		options = cookie.AppendOption(nil, x.cookie)
	}
	return wire.AppendOPT(reply, datagram.MaxReply, rcode, byte(x.request.Additional[i].TTL>>8)&wire.DNSSECOK != 0, options)
}

// WriteMsg sends m, or a truncated reply if m and its signature do not fit (RFC 8945 §5.3).
func (x *exchange) WriteMsg(m *dns.Msg) error {
	out := *m
	out.Compress = true
	if out.Opcode == dns.OpcodeUpdate && out.Rcode == dns.RcodeNotImplemented {
		out.Rcode = dns.RcodeRefused // the zone is another server block's, and gets the same answer as any foreign one
	}
	if x.limited() && x.withhold(x.identify(&out), out.Rcode) {
		return nil
	}
	out.Extra = slices.DeleteFunc(slices.Clone(m.Extra), isType(dns.TypeTSIG))
	var bare []dns.RR
	if i := slices.IndexFunc(out.Extra, isType(dns.TypeOPT)); i >= 0 {
		if opt, ok := out.Extra[i].(*dns.OPT); ok {
			ours := *opt
			ours.SetUDPSize(datagram.MaxReply)
			ours.Option = x.withCookie(opt.Option)
			out.Extra[i], bare = &ours, []dns.RR{&dns.OPT{Hdr: ours.Hdr, Option: x.withCookie(nil)}}
		}
	}
	packed, err := out.Pack()
	if err == nil && (!x.fits(packed) || out.Truncated && x.signer != nil) {
		out.Answer, out.Ns, out.Extra, out.Truncated = nil, nil, bare, true
		// The RFC asks for NOERROR. An update keeps its rcode, lest a client that ignores TC takes a refusal for success.
		if x.signer != nil && out.Opcode != dns.OpcodeUpdate {
			out.Rcode = dns.RcodeSuccess
		}
		packed, err = out.Pack()
	}
	if err != nil {
		return err
	}
	return x.transmit(packed)
}

func (x *exchange) fits(packed []byte) bool { return len(packed)+x.signer.Size() <= x.limit }

// Write sends a message that a plugin has packed. It is read again where the guard has a say in it.
func (x *exchange) Write(packed []byte) (int, error) {
	if len(packed) < wire.HeaderLen {
		return 0, dns.ErrShortRead
	}
	if !x.limited() && !x.cookieState.Answerable() {
		return len(packed), x.transmit(packed)
	}
	m := new(dns.Msg)
	if err := m.Unpack(packed); err != nil {
		return 0, err
	}
	return len(packed), x.WriteMsg(m)
}

func (x *exchange) transmit(packed []byte) error { return x.send(x.seal(packed)) }

// seal signs a packed message. Where long names leave no room even for the question, the header alone
// sends the client to TCP.
func (x *exchange) seal(packed []byte) []byte {
	out := packed
	if !x.fits(out) {
		out = make([]byte, wire.HeaderLen)
		copy(out, packed[:4])
		out[2] |= wire.Truncated
	}
	if x.fits(out) { // only the names of an unknown key and algorithm can be too long for this
		out = x.signer.Sign(out, time.Now())
	}
	return out
}

// ConnectionState implements dns.ConnectionStater.
func (x *exchange) ConnectionState() *tls.ConnectionState {
	if c, ok := x.peer.(*connection); ok {
		if secure, ok := c.Conn.(*tls.Conn); ok {
			state := secure.ConnectionState()
			return &state
		}
	}
	return nil
}

// TsigStatus is nil: a request with a bad signature never reaches a plugin, and a good one comes without it.
func (*exchange) TsigStatus() error { return nil }

// TsigTimersOnly does nothing: the signer knows which message is the first.
func (*exchange) TsigTimersOnly(bool) {}

// Hijack does nothing: the connection stays with the listener, which reads on only when the plugin returns.
func (*exchange) Hijack() {}
