// Package metrics declares what the plugin reports through CoreDNS's prometheus plugin. Every label has a fixed set of
// values, or is a pool named in the Corefile.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const prefix = "coredns_tenantzone_"

// The metrics. The plugin's README describes each.
var (
	FeedPolls = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: prefix + "feed_polls_total", Help: "Finished polls of the feed, by result.",
	}, []string{"pool", "result"})
	OrphanZones = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: prefix + "orphan_zones", Help: "Zones that are served although the feed does not list them.",
	}, []string{"pool"})
)
