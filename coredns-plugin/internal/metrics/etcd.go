package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// These are vectors with no label, so that a server without etcd does not report them.
var (
	EtcdUp = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: prefix + "etcd_up", Help: "Whether this server can commit to etcd.",
	}, nil)
	EtcdConflicts = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: prefix + "etcd_conflicts_total", Help: "Commits that were made again, since another server had committed first.",
	}, nil)
)
