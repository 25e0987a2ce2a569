package provision

import (
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// healthEvery is the time between two passes over all tenants, though a busy server polls several times a second. It grows
// beyond 10,000 tenants, so that the passes take the same share of the CPU at any size.
func healthEvery(tenants int) time.Duration {
	return max(2*time.Second, time.Duration(tenants)*200*time.Microsecond)
}

// recentHealth is the pool's health, as of at most healthEvery ago. The pass over all tenants also finds the sizes to send.
func (s *sink) recentHealth() *feed.Health {
	now := s.pool.Now()
	if s.health == nil || now.Sub(s.healthAt).Abs() >= healthEvery(len(s.pool.known.Tenants)) {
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
