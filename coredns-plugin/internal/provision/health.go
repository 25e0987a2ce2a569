package provision

import (
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// healthEvery keeps a busy server, which polls several times a second, from going through all tenants each time.
const healthEvery = 2 * time.Second

// recentHealth is the pool's health, as of at most healthEvery ago. The pass over all tenants also finds the sizes to send.
func (s *sink) recentHealth() *feed.Health {
	now := s.pool.Now()
	if s.health == nil || now.Sub(s.healthAt).Abs() >= healthEvery {
		uses := s.pool.tenantUses()
		s.health, s.healthAt = new(feed.NewHealth(s.pool.peerLags(), nearLimits(uses))), now
		s.sizes.compare(uses)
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

// tenantUse is a tenant's size beside its limits.
type tenantUse struct {
	feed.Size
	maxRecords, maxBytes int
}

func (p *pool) tenantUses() []tenantUse {
	p.mu.Lock()
	defer p.mu.Unlock()
	uses := make([]tenantUse, 0, len(p.known.Tenants))
	for t := range p.zones.Index().Tenants() {
		record := p.known.Tenants[t.ID.Name]
		if record == nil {
			continue
		}
		var used zone.Usage
		for _, z := range t.Zones() {
			used = used.Plus(z.Records().Usage())
		}
		size := feed.Size{Tenant: record.Name, Records: used.Records, Bytes: used.Bytes}
		uses = append(uses, tenantUse{size, record.MaxRecords, record.ByteLimit()})
	}
	return uses
}

func nearLimits(uses []tenantUse) (near []feed.Usage) {
	for _, use := range uses {
		near = feed.AppendNear(near,
			feed.Usage{Tenant: use.Tenant, Limit: "max_records", Used: use.Records, Max: use.maxRecords},
			feed.Usage{Tenant: use.Tenant, Limit: "max_bytes", Used: use.Bytes, Max: use.maxBytes})
	}
	return near
}
