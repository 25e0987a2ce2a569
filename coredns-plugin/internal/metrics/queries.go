package metrics

import (
	"time"

	"github.com/coredns/coredns/plugin/metrics/vars"
	"github.com/coredns/coredns/plugin/pkg/rcode"
	"github.com/miekg/dns"
	"github.com/prometheus/client_golang/prometheus"
)

// Queries counts queries in the series of CoreDNS's prometheus plugin, as that would have. It looks each series up
// when it is first needed, and is not for concurrent use.
type Queries struct {
	server, zone, plugin, proto string

	requests                            [2][lastNamedType + 1]prometheus.Counter // by family and type
	responses                           [16]prometheus.Counter                   // by rcode
	do                                  prometheus.Counter
	duration, requestSize, responseSize prometheus.Observer
}

// Query is one that was answered. ResponseSize is without compression or cookie.
type Query struct {
	Type                      uint16
	IPv6, DO                  bool
	Rcode                     int
	RequestSize, ResponseSize int
	Duration                  time.Duration
}

const lastNamedType = dns.TypeANY

// NewQueries takes the labels that all the queries share. proto is "udp", or "tcp" for TLS too.
func NewQueries(server, zone, plugin, proto string) *Queries {
	return &Queries{
		server: server, zone: zone, plugin: plugin, proto: proto,
		duration:     vars.RequestDuration.WithLabelValues(server, zone, ""),
		requestSize:  vars.RequestSize.WithLabelValues(server, zone, "", proto),
		responseSize: vars.ResponseSize.WithLabelValues(server, zone, "", proto),
	}
}

// Count counts one query.
func (m *Queries) Count(q Query) {
	family := 0
	if q.IPv6 {
		family = 1
	}
	if q.Type > lastNamedType {
		q.Type = dns.TypeNone
	}
	requests, responses := &m.requests[family][q.Type], &m.responses[q.Rcode]
	if *requests == nil {
		*requests = vars.RequestCount.WithLabelValues(m.server, m.zone, "", m.proto, "12"[family:family+1], typeLabel(q.Type))
	}
	if *responses == nil {
		*responses = vars.ResponseRcode.WithLabelValues(m.server, m.zone, "", rcode.ToString(q.Rcode), m.plugin)
	}
	if q.DO {
		if m.do == nil {
			m.do = vars.RequestDo.WithLabelValues(m.server, m.zone, "")
		}
		m.do.Inc()
	}
	(*requests).Inc()
	m.duration.Observe(q.Duration.Seconds())
	m.requestSize.Observe(float64(q.RequestSize))
	m.responseSize.Observe(float64(q.ResponseSize))
	(*responses).Inc()
}

// typeLabel has the prometheus plugin's list, which that does not export.
func typeLabel(qtype uint16) string {
	switch qtype {
	case dns.TypeA, dns.TypeAAAA, dns.TypeANY, dns.TypeAXFR, dns.TypeCNAME, dns.TypeDNSKEY, dns.TypeDS, dns.TypeHTTPS,
		dns.TypeIXFR, dns.TypeMX, dns.TypeNS, dns.TypeNSEC, dns.TypeNSEC3, dns.TypePTR, dns.TypeRRSIG, dns.TypeSOA,
		dns.TypeSRV, dns.TypeSVCB, dns.TypeTXT:
		return dns.Type(qtype).String()
	}
	return "other"
}
