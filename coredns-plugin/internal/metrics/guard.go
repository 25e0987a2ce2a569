package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/cookie"
)

var (
	limited = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: prefix + "rate_limited_total", Help: "Responses over the rate limit, by what became of them.",
	}, []string{"action"})
	cookies = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: prefix + "cookies_total", Help: "Requests with a cookie, by what it proved.",
	}, []string{"state"})
)

// These are counted in a flood, so their series are looked up once.
var (
	Slipped = limited.WithLabelValues("slip")
	Dropped = limited.WithLabelValues("drop")

	cookiesByState = [...]prometheus.Counter{
		cookie.Malformed:  cookies.WithLabelValues("malformed"),
		cookie.ClientOnly: cookies.WithLabelValues("client_only"),
		cookie.Invalid:    cookies.WithLabelValues("invalid"),
		cookie.Valid:      cookies.WithLabelValues("valid"),
	}
)

// CountCookie counts a request, if it has a cookie.
func CountCookie(state cookie.State) {
	if state != cookie.Absent {
		cookiesByState[state].Inc()
	}
}
