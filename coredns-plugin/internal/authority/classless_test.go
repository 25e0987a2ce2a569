package authority

import (
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestAnAddressInOverlappingClasslessZonesLeadsToTheOneGrantedLast(t *testing.T) {
	const slash24 = "2.0.192.in-addr.arpa."
	s := newServer(t)
	site := s.tenant("_site.test.", slash24)
	site.Zones, site.Keys = site.Zones[1:], nil
	s.feed("", site)
	zoneOf := func(host string) string {
		aliases := s.zones().Zone(dnsname.MustParse(slash24)).Records().Set(dnsname.MustParse(host+"."+slash24), dns.TypeCNAME)
		for alias := range aliases.Records() {
			return dnsname.FromWire(alias.Data).Parent().String()
		}
		return ""
	}
	remove := func(tenant feed.Tenant) {
		s.feed("", feed.Tenant{Zone: tenant.Zone, DeletedAt: s.advance(time.Millisecond)})
	}

	// The earlier holder comes last, both in the feed and by its zone's name.
	earlier, later := s.tenant("a.test.", "0-127."+slash24), s.tenant("b.test.", "0-3."+slash24)
	s.feed("", later)
	s.feed("", earlier)
	assert.Equal(t, "0-3."+slash24, zoneOf("1"))
	assert.Equal(t, "0-127."+slash24, zoneOf("4"))

	page := s.page("")
	page.Pool.Nameservers = []dnsname.Name{dnsname.MustParse("new.test")}
	require.NoError(t, s.take(page))
	assert.Equal(t, "0-3."+slash24, zoneOf("1"))

	remove(later)
	assert.Equal(t, "0-127."+slash24, zoneOf("1"))

	s.feed("", s.tenant("c.test.", "0-1."+slash24))
	remove(earlier)
	assert.Equal(t, "0-1."+slash24, zoneOf("1"))
	assert.Empty(t, zoneOf("4"))
}
