package peers

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestASecondaryIsToldTheCommitsOfItsOwnZonesAndNoneOfAPoolThatIsHeldBack(t *testing.T) {
	c := coretest.Committer(t, coretest.Store(t))
	served := &views.Views{}
	served.Serve([]*views.View{{Pool: c.Zones.Pool(coretest.Pool)}})
	ps := New(Config{Zones: c.Zones, Views: served})
	c.Subscribe(ps.Committed)

	// Nothing is sent to this address, since Run is not called.
	spec := func(name string) feed.Peer {
		return feed.Peer{Name: name, Address: netip.MustParseAddrPort("127.0.0.1:53"), Key: feed.Key{Name: dnstest.Name(name)}}
	}
	tenant := coretest.Tenant(dnstest.Origin)
	tenant.Peers = []feed.Peer{spec("own")}
	changed := coretest.Changed(tenant)
	changed.Peers = map[dnsname.Name]feedcache.Peer{dnstest.Name("whole"): {Peer: spec("whole")}}
	ps.Update(coretest.Pool, changed)
	behind := func() map[string]int {
		zones := map[string]int{}
		for _, p := range ps.Measure(coretest.Pool) {
			zones[p.Name] = p.Behind
		}
		return zones
	}

	z := coretest.CreateZones(t, c, dnstest.Origin)
	other := coretest.CreateZones(t, c, "other.test.")
	assert.Equal(t, map[string]int{"own": 1, "whole": 2}, behind())
	ps.Update(coretest.Pool, changed)
	assert.Equal(t, map[string]int{"own": 1, "whole": 2}, behind(), "a peer that is listed again is the same peer")

	own := ps.byOwner[z.Tenant.ID][0]
	announced := func(name dnsname.Name) bool {
		_, found := ps.serial(own, name)
		return found
	}
	assert.True(t, announced(z.Name))
	assert.False(t, announced(other.Name))
	served.Update(&views.View{Pool: c.Zones.Pool(coretest.Pool), Gap: lineage.NewStore})
	assert.False(t, announced(z.Name))

	ps.Update(coretest.Pool, coretest.Changed(coretest.Tenant(dnstest.Origin)))
	assert.NotContains(t, behind(), "own")
}
