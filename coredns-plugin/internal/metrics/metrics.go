// Package metrics declares what the plugin reports through CoreDNS's prometheus plugin. Every label has a fixed set of
// values, or is a pool named in the Corefile.
package metrics

import (
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
)

const prefix = "coredns_tenantzone_"

// The metrics that are counted as things happen.
var (
	FeedPolls = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: prefix + "feed_polls_total", Help: "Finished polls of the feed, by result.",
	}, []string{"pool", "result"})
	CommitDuration = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: prefix + "commit_duration_seconds", Help: "Time to write and sync one commit.",
		Buckets: prometheus.ExponentialBuckets(0.000125, 2, 16),
	})
	updates = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: prefix + "updates_total", Help: "Updates, by rcode and by the rule that refused them.",
	}, []string{"rcode", "reason"})
)

// CountUpdate counts one update by its outcome.
func CountUpdate(rule refusal.Rule) {
	updates.WithLabelValues(dns.RcodeToString[rule.Rcode], rule.Name).Inc()
}

// Pool is the state of one served pool.
type Pool struct {
	Name                    string
	Zones, Orphans, Records int
	FeedAge                 time.Duration
}

// ReportPools names the function that each scrape asks.
func ReportPools(source func() []Pool) { pools.source.Store(&source) }

type gauge struct {
	desc  *prometheus.Desc
	value func(Pool) float64
}

func poolGauge(name, help string, value func(Pool) float64) gauge {
	return gauge{prometheus.NewDesc(prefix+name, help, []string{"pool"}, nil), value}
}

var pools = &poolCollector{gauges: []gauge{
	poolGauge("zones", "Zones that are served.", func(p Pool) float64 { return float64(p.Zones) }),
	poolGauge("orphan_zones", "Zones that are served although the feed does not list them.", func(p Pool) float64 { return float64(p.Orphans) }),
	poolGauge("records", "Tenants' records, without SOA and apex NS.", func(p Pool) float64 { return float64(p.Records) }),
	poolGauge("feed_age_seconds", "Time since the feed was last read to its end.", func(p Pool) float64 { return p.FeedAge.Seconds() }),
}}

func init() { prometheus.MustRegister(pools) }

type poolCollector struct {
	gauges []gauge
	source atomic.Pointer[func() []Pool]
}

func (c *poolCollector) Describe(ch chan<- *prometheus.Desc) {
	for _, g := range c.gauges {
		ch <- g.desc
	}
}

func (c *poolCollector) Collect(ch chan<- prometheus.Metric) {
	source := c.source.Load()
	if source == nil {
		return
	}
	for _, p := range (*source)() {
		for _, g := range c.gauges {
			ch <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, g.value(p), p.Name)
		}
	}
}
