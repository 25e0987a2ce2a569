// Package guard defends others against requests with a forged source. It decides what a request's cookie proves, and
// which replies the rate limit holds back. The fast path and the plugin chain share it, and so are limited alike.
package guard

import (
	"net/netip"
	"time"

	clog "github.com/coredns/coredns/plugin/pkg/log"
	"github.com/miekg/dns"
	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/cookie"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/ratelimit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

var (
	log      = clog.NewWithPlugin("tenantzone")
	limitLog = rate.Sometimes{Interval: time.Minute}
)

// Guard holds the two defences. Each is off when nil.
type Guard struct {
	Cookies *cookie.Secrets
	Limiter *ratelimit.Limiter
}

// Limits reports whether the reply to an unsigned UDP request with this cookie counts toward the rate limit.
func (g Guard) Limits(c Cookie) bool { return g.Limiter != nil && c.State != cookie.Valid }

// Judge counts one reply that Limits applies to, and says what to do with it.
func (g Guard) Judge(source netip.Addr, reply ratelimit.Identity, now time.Time) ratelimit.Verdict {
	verdict := g.Limiter.Judge(source, reply, now)
	switch verdict {
	case ratelimit.Send:
		return verdict
	case ratelimit.Drop:
		metrics.Dropped.Inc()
	case ratelimit.Slip:
		metrics.Slipped.Inc()
	}
	limitLog.Do(func() {
		log.Warningf("limiting responses to %s: if its clients are real, raise rate_limit or add it to rate_limit_exempt "+
			"(logged at most once a minute)", g.Limiter.Network(source))
	})
	return verdict
}

// Slip writes into room the short reply that stands in for one over the rate. With byCookie it tells the client to ask
// again with our cookie (RFC 7873 §5.2.3), and otherwise to use TCP. The caller adds the OPT record, with slipRcode.
func Slip(room, head []byte, rcode int, byCookie bool) (reply []byte, slipRcode int) {
	if byCookie {
		return wire.BareReply(room, head, dns.RcodeBadCookie), dns.RcodeBadCookie
	}
	reply = wire.BareReply(room, head, rcode)
	reply[2] |= wire.Truncated
	return reply, rcode
}
