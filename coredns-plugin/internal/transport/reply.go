package transport

import (
	"crypto/tls"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/datagram"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/guard"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/ratelimit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

// This file makes an exchange a dns.ResponseWriter. Each reply passes the rate limit, gets its cookie, and is signed.

// WriteMsg sends m, or a truncated reply if m and its signature do not fit (RFC 8945 §5.3).
func (x *exchange) WriteMsg(m *dns.Msg) error {
	out := *m
	out.Compress = true
	if out.Opcode == dns.OpcodeUpdate && out.Rcode == dns.RcodeNotImplemented {
		out.Rcode = dns.RcodeRefused // The zone is another server block's, and gets the same answer as any foreign one.
	}
	if x.rateLimited() {
		allowed := x.applyRateLimit(guard.IdentifyMessage(&out, x.wildcard), out.Rcode)
		if !allowed {
			return nil
		}
	}
	out.Extra = slices.DeleteFunc(slices.Clone(m.Extra), isTSIG)
	var bareOPT []dns.RR
	for i, rr := range out.Extra {
		if opt, ok := rr.(*dns.OPT); ok {
			ours := &dns.OPT{Hdr: opt.Hdr, Option: x.cookie.AddTo(opt.Option)}
			ours.SetUDPSize(datagram.MaxReply)
			out.Extra[i] = ours
			bareOPT = []dns.RR{&dns.OPT{Hdr: ours.Hdr, Option: x.cookie.AddTo(nil)}}
			break
		}
	}
	packed, err := out.Pack()
	if err != nil {
		return err
	}
	if !x.signer.Fits(packed, x.limit) || out.Truncated && x.signer != nil {
		return x.sendTruncated(&dns.Msg{MsgHdr: out.MsgHdr, Question: out.Question, Extra: bareOPT})
	}
	return x.signAndSend(packed)
}

func (x *exchange) sendTruncated(m *dns.Msg) error {
	m.Truncated = true
	// The RFC asks for NOERROR. An update keeps its rcode, so that a client that ignores TC cannot take a refusal for success.
	if x.signer != nil && m.Opcode != dns.OpcodeUpdate {
		m.Rcode = dns.RcodeSuccess
	}
	packed, err := m.Pack()
	if err != nil {
		return err
	}
	return x.signAndSend(packed)
}

// Write sends a message that a plugin has packed. It is unpacked again if the rate limit or a cookie applies to it.
func (x *exchange) Write(packed []byte) (int, error) {
	if len(packed) < wire.HeaderLen {
		return 0, dns.ErrShortRead
	}
	if !x.rateLimited() && !x.cookie.State.Answerable() {
		return len(packed), x.signAndSend(packed)
	}
	m := new(dns.Msg)
	if err := m.Unpack(packed); err != nil {
		return 0, err
	}
	return len(packed), x.WriteMsg(m)
}

// reject answers with an rcode alone.
func (x *exchange) reject(rcode int) {
	if x.rateLimited() {
		allowed := x.applyRateLimit(ratelimit.Failure, rcode)
		if !allowed {
			return
		}
	}
	x.sendBare(wire.BareReply(nil, x.request.Head(), rcode), rcode)
}

// sendBare sends a reply that has no records. It adds an OPT record, with the cookie, if the request had one.
func (x *exchange) sendBare(reply []byte, rcode int) {
	if opt, ok := x.request.OPT(); ok {
		dnssecOK := byte(opt.TTL>>8)&wire.DNSSECOK != 0
		reply = wire.AppendOPT(reply, datagram.MaxReply, rcode, dnssecOK, x.cookie.AppendOption(nil))
	}
	_ = x.signAndSend(reply) // The client may be gone.
}

func (x *exchange) signAndSend(packed []byte) error {
	return x.send(x.signer.SignWithin(packed, x.limit, time.Now()))
}

// rateLimited reports whether the reply counts toward the rate limit, because nothing shows that its source is real.
func (x *exchange) rateLimited() bool {
	_, udp := x.peer.(*udpRequest)
	signed := x.signer != nil && x.signer.Accepted()
	return udp && !signed && x.guard.Limits(x.cookie)
}

// applyRateLimit counts a reply, and reports whether it may be sent. If not, it sends the slip where one is due.
func (x *exchange) applyRateLimit(reply ratelimit.Identity, rcode int) (allowed bool) {
	verdict := x.guard.Judge(x.source, reply, time.Now())
	if verdict == ratelimit.Slip {
		byCookie := x.cookie.State.Answerable() && x.signer == nil && x.request.HasQuestion()
		x.sendBare(guard.Slip(nil, x.request.Head(), rcode, byCookie))
	}
	return verdict == ratelimit.Send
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

// TsigStatus is nil: a request with a bad signature never reaches a plugin, and a good one comes without its signature.
func (*exchange) TsigStatus() error { return nil }

// TsigTimersOnly does nothing: the signer knows which message is the first.
func (*exchange) TsigTimersOnly(bool) {}

// Hijack does nothing: the connection stays with its socket, which reads on only when the plugin returns.
func (*exchange) Hijack() {}
