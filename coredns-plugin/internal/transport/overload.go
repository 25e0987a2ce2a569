package transport

import (
	"net"
	"net/netip"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
)

// failureLogger returns a function that logs the failures of one socket, at most once a minute.
func failureLogger(work string, address net.Addr) func(error) {
	everyMinute := rate.Sometimes{Interval: time.Minute}
	return func(err error) {
		everyMinute.Do(func() {
			log.Errorf("cannot %s on %s: %v: check the process's limits and sandbox (logged at most once a minute)",
				work, address, err)
		})
	}
}

// loadShedding is one way of giving up work. The client cannot be told of it, so the operator is.
type loadShedding struct {
	what        string
	count       prometheus.Counter
	everyMinute rate.Sometimes
}

var (
	droppedRequests   = newLoadShedding("dropping UDP requests", metrics.ShedRequests)
	closedConnections = newLoadShedding("closing TCP connections", metrics.ShedConnections)
)

func newLoadShedding(what string, count prometheus.Counter) *loadShedding {
	return &loadShedding{what: what, count: count, everyMinute: rate.Sometimes{Interval: time.Minute}}
}

func (s *loadShedding) report(source netip.Addr) {
	s.count.Inc()
	s.everyMinute.Do(func() {
		log.Warningf("%s from %s, which has too many under way: slow that client down, or block it "+
			"(logged at most once a minute)", s.what, source.Unmap())
	})
}
