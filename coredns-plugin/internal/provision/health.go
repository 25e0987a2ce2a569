package provision

import (
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// healthEvery keeps a busy server, which polls several times a second, from going through all tenants each time.
const healthEvery = 2 * time.Second

// recentHealth is the pool's health, as of at most healthEvery ago.
func (s *sink) recentHealth() *feed.Health {
	now := s.pool.Now()
	if s.health == nil || now.Sub(s.healthAt).Abs() >= healthEvery {
		s.health, s.healthAt = new(feed.NewHealth(s.pool.peerLags(), s.pool.nearLimits())), now
	}
	if s.pool.known.DNSSEC != nil {
		s.health.Signing = s.pool.signingProgress().SigningProgress
	}
	return s.health
}

func (p *pool) peerLags() (lags []feed.PeerLag) {
	for _, peer := range p.Peers.Measure(p.name) {
		tenant, _, _ := strings.Cut(peer.Tenant, ".") // A tenant's name is the first label of its zone.
		lags = append(lags, feed.PeerLag{Name: peer.Name, Tenant: tenant, ZonesBehind: peer.Behind, Seconds: int(peer.Lag.Seconds())})
	}
	return lags
}

func (p *pool) nearLimits() (near []feed.Usage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for t := range p.zones.Index().Tenants() {
		record := p.known.Tenants[t.ID.Name]
		if record == nil {
			continue
		}
		var used zone.Usage
		for _, z := range t.Zones() {
			used = used.Plus(z.Records().Usage())
		}
		near = feed.AppendNear(near,
			feed.Usage{Tenant: record.Name, Limit: "max_records", Used: used.Records, Max: record.MaxRecords},
			feed.Usage{Tenant: record.Name, Limit: "max_bytes", Used: used.Bytes, Max: record.ByteLimit()})
	}
	return near
}
