package listener

import (
	"context"
	"encoding/hex"
	"net/netip"
	"slices"
	"time"

	"github.com/coredns/caddy"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/cookie"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/ratelimit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Guard is the defences against requests with a forged source. Each is off when nil.
type Guard struct {
	Cookies *cookie.Secrets
	Limiter *ratelimit.Limiter
}

type guardKey struct{}

// Protect sets the guard of all addresses that c's Corefile claims.
func Protect(c *caddy.Controller, guard Guard) { c.Set(guardKey{}, guard) }

// AnsweredFrom names the wildcard that the reply is made from, which the reply itself does not show. Root is none.
func AnsweredFrom(ctx context.Context, wildcard dnsname.Name) {
	if x, ok := ctx.Value(oursKey{}).(*exchange); ok {
		x.wildcard = wildcard
	}
}

var limitLog minutely

// judge counts one UDP response to a source that has proved nothing. The limiter must be on.
func (g Guard) judge(source netip.Addr, response ratelimit.Identity, now time.Time) ratelimit.Verdict {
	verdict := g.Limiter.Judge(source, response, now)
	switch verdict {
	case ratelimit.Send:
	case ratelimit.Drop:
		metrics.Dropped.Inc()
	case ratelimit.Slip:
		metrics.Slipped.Inc()
	}
	if verdict != ratelimit.Send && limitLog.due(now) {
		log.Warningf("limiting responses to %s: if its clients are real, raise rate_limit or add it to rate_limit_exempt "+
			"(logged at most once a minute)", g.Limiter.Network(source))
	}
	return verdict
}

// readCookie checks the cookie in a request's OPT. Options have no meaning in a version of EDNS that is not known.
func (x *exchange) readCookie(opt wire.Record) {
	if version := byte(opt.TTL >> 16); x.guard.Cookies != nil && version == 0 {
		x.cookieState, x.cookie = x.guard.Cookies.Check(x.request.Raw[opt.Data:opt.End], x.source, time.Now())
		metrics.CountCookie(x.cookieState)
	}
}

// answerCookieQuery answers a query that has a cookie and no question (RFC 7873 §5.4), if the request is one.
func (x *exchange) answerCookieQuery() (answered bool) {
	m := x.request
	questions := m.Raw[4:6]
	if !x.cookieState.Answerable() || wire.Opcode(m.Raw) != dns.OpcodeQuery || questions[0]|questions[1] != 0 || !validEDNS(m) {
		return false
	}
	if x.cookieState == cookie.Invalid {
		x.reject(dns.RcodeBadCookie)
	} else {
		x.reject(dns.RcodeSuccess)
	}
	return true
}

func isCookie(o dns.EDNS0) bool { return o.Option() == dns.EDNS0COOKIE }

// withCookie returns options with our cookie, in the place of any that a plugin has put there.
func (x *exchange) withCookie(options []dns.EDNS0) []dns.EDNS0 {
	if !x.cookieState.Answerable() {
		return options
	}
	ours := &dns.EDNS0_COOKIE{Code: dns.EDNS0COOKIE, Cookie: hex.EncodeToString(x.cookie[:])}
	return append(slices.DeleteFunc(slices.Clone(options), isCookie), ours)
}

// limited reports whether the reply counts toward the rate limit: nothing shows that its source is real.
func (x *exchange) limited() bool {
	if x.guard.Limiter == nil || x.cookieState == cookie.Valid || x.signer != nil && x.signer.Accepted() {
		return false
	}
	_, udp := x.peer.(udpPeer)
	return udp
}

// withhold reports whether a limited reply is over the rate, and sends the slip if one is due.
func (x *exchange) withhold(response ratelimit.Identity, rcode int) bool {
	verdict := x.guard.judge(x.source, response, time.Now())
	if verdict == ratelimit.Slip {
		byCookie := x.cookieState.Answerable() && x.signer == nil && x.request.HasQuestion()
		_ = x.transmit(x.withOPT(slip(nil, x.request.Head(), rcode, byCookie)))
	}
	return verdict != ratelimit.Send
}

// slip tells a client with a cookie to ask again with ours (RFC 7873 §5.2.3), and any other to use TCP. It returns the
// reply without its OPT, and the rcode.
func slip(room, head []byte, rcode int, byCookie bool) ([]byte, int) {
	if byCookie {
		return wire.BareReply(room, head, dns.RcodeBadCookie), dns.RcodeBadCookie
	}
	reply := wire.BareReply(room, head, rcode)
	reply[2] |= wire.Truncated
	return reply, rcode
}

// identify goes by what a reply holds, and not by the question, so that made-up names and types gain nothing.
func (x *exchange) identify(m *dns.Msg) ratelimit.Identity {
	owner := func(rr dns.RR) dnsname.Name {
		name, _ := dnsname.Parse(rr.Header().Name) // a reply with a bad name is not sent
		return name
	}
	soa, ns := slices.IndexFunc(m.Ns, isType(dns.TypeSOA)), slices.IndexFunc(m.Ns, isType(dns.TypeNS))
	switch {
	case m.Rcode != dns.RcodeSuccess && m.Rcode != dns.RcodeNameError:
		return ratelimit.Failure
	case len(m.Answer) > 0 && x.wildcard != dnsname.Root:
		return ratelimit.Answer(x.wildcard, m.Answer[0].Header().Rrtype)
	case len(m.Answer) > 0:
		return ratelimit.Answer(owner(m.Answer[0]), m.Answer[0].Header().Rrtype)
	case soa >= 0:
		return ratelimit.Denial(owner(m.Ns[soa]))
	case ns >= 0:
		return ratelimit.Referral(owner(m.Ns[ns]))
	}
	return ratelimit.Failure
}
