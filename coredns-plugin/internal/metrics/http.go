package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

var httpRequests = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: prefix + "http_requests_total", Help: "Requests to the HTTP API, by protocol and status.",
}, []string{"api", "code"})

// CountHTTP counts the requests of one protocol's handler.
func CountHTTP(api string, handler http.Handler) http.Handler {
	return promhttp.InstrumentHandlerCounter(httpRequests.MustCurryWith(prometheus.Labels{"api": api}), handler)
}
