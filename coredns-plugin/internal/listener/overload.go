package listener

import (
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/metrics"
)

// minutely spaces out one kind of log line.
type minutely struct{ next atomic.Int64 } // Unix time

func (m *minutely) due(now time.Time) bool {
	second := now.Unix()
	return m.next.Load() <= second && m.next.Swap(second+60) <= second
}

// noter returns a function that logs the failures of a socket.
func (m *minutely) noter(work string, address net.Addr) func(error) {
	return func(err error) {
		if m.due(time.Now()) {
			log.Errorf("cannot %s on %s: %v: check the process's limits and sandbox (logged at most once a minute)", work, address, err)
		}
	}
}

// shedding is one way of giving up work. The client cannot be told of it, so the operator is.
type shedding struct {
	what  string
	count prometheus.Counter
	log   minutely
}

var (
	droppedRequests   = shedding{what: "dropping UDP requests", count: metrics.ShedRequests}
	closedConnections = shedding{what: "closing TCP connections", count: metrics.ShedConnections}
)

func (s *shedding) note(source netip.Addr, now time.Time) {
	s.count.Inc()
	if s.log.due(now) {
		log.Warningf("%s from %s, which has too many under way: slow that client down, or block it "+
			"(logged at most once a minute)", s.what, source.Unmap())
	}
}
