// Package metrics declares what the plugin reports through CoreDNS's prometheus plugin. Every label has a fixed set of
// values, or names a pool in the Corefile or a declared peer.
package metrics

import (
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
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
	Updated = updates.WithLabelValues("NOERROR", "ok")
)

// CountUpdate counts an update that was refused.
func CountUpdate(rule refusal.Rule) {
	updates.WithLabelValues(dns.RcodeToString[rule.Rcode], rule.Name).Inc()
}

// Pool is the state of one served pool.
type Pool struct {
	Name                    string
	Zones, Orphans, Records int
	FeedAge                 time.Duration
	OrphanPeers             int
	RevivedKeys, Contested  int
	HeldBack                lineage.Gap
	Peers                   []Peer
	// SignaturesEnd is zero unless a zone is signed. Expire is the SOA's.
	SignaturesEnd time.Time
	Expire        time.Duration
}

// Peer is how far one secondary is behind. Tenant is empty for a peer of the whole pool.
type Peer struct {
	Name, Tenant string
	Behind       int
	Lag          time.Duration
}

var (
	heldBack = prometheus.NewDesc(prefix+"held_back", "1 while a pool gets SERVFAIL, since the store may lack its records.",
		[]string{"pool", "reason"}, nil)

	signaturesEnd = prometheus.NewDesc(prefix+"signatures_end_timestamp_seconds", "A time before which no DNSSEC signature ends.",
		[]string{"pool"}, nil)

	peerLabels = []string{"pool", "tenant", "peer"}
	peerBehind = prometheus.NewDesc(prefix+"peer_zones_behind", "Zones whose newest version a peer is not known to have.", peerLabels, nil)
	peerLag    = prometheus.NewDesc(prefix+"peer_lag_seconds", "Age of the oldest change that a peer is not known to have.", peerLabels,
		nil)
)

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
	poolGauge("zones", "Zones that are served.",
		func(p Pool) float64 { return float64(p.Zones) }),
	poolGauge("orphan_zones", "Zones that are served although the feed does not list them.",
		func(p Pool) float64 { return float64(p.Orphans) }),
	poolGauge("orphan_peers", "Peers of the pool that stay in force although the feed does not list them.",
		func(p Pool) float64 { return float64(p.OrphanPeers) }),
	poolGauge("revived_keys", "Keys that a restored OpenBao lists with a revoked secret.",
		func(p Pool) float64 { return float64(p.RevivedKeys) }),
	poolGauge("contested_zones", "Zones that a restored OpenBao lists for an earlier holder.",
		func(p Pool) float64 { return float64(p.Contested) }),
	poolGauge("records", "Tenants' records, without SOA and apex NS.",
		func(p Pool) float64 { return float64(p.Records) }),
	poolGauge("soa_expire_seconds", "How long a secondary serves a zone without hearing from this server.",
		func(p Pool) float64 { return p.Expire.Seconds() }),
	poolGauge("feed_age_seconds", "Time since the feed was last read to its end.",
		func(p Pool) float64 { return p.FeedAge.Seconds() }),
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
	ch <- heldBack
	ch <- signaturesEnd
	ch <- peerBehind
	ch <- peerLag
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
		if !p.SignaturesEnd.IsZero() {
			ch <- prometheus.MustNewConstMetric(signaturesEnd, prometheus.GaugeValue, float64(p.SignaturesEnd.Unix()), p.Name)
		}
		for _, gap := range []lineage.Gap{lineage.NewStore, lineage.Behind} {
			value := 0.0
			if p.HeldBack == gap {
				value = 1
			}
			ch <- prometheus.MustNewConstMetric(heldBack, prometheus.GaugeValue, value, p.Name, string(gap))
		}
		// An orphan from another domain can have the name of a peer, and a scrape fails on a repeated series.
		worst := map[[2]string]Peer{}
		for _, peer := range p.Peers {
			if labels := [2]string{peer.Tenant, peer.Name}; peer.Lag >= worst[labels].Lag {
				worst[labels] = peer
			}
		}
		for _, peer := range worst {
			ch <- prometheus.MustNewConstMetric(peerBehind, prometheus.GaugeValue, float64(peer.Behind), p.Name, peer.Tenant, peer.Name)
			ch <- prometheus.MustNewConstMetric(peerLag, prometheus.GaugeValue, peer.Lag.Seconds(), p.Name, peer.Tenant, peer.Name)
		}
	}
}
