package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

var shed = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: prefix + "shed_total", Help: "Requests that were dropped, and connections that were closed, for want of room.",
}, []string{"what"})

// These are counted in a flood, so their series are looked up once.
var (
	ShedRequests        = shed.WithLabelValues("udp_request")
	ShedConnections     = shed.WithLabelValues("tcp_connection")
	ShedHTTPConnections = shed.WithLabelValues("http_connection")
)
