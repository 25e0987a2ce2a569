package authority

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func (s *server) keptZones() (names []string) {
	for _, info := range s.Restorer.Deleted() {
		names = append(names, info.Name.String())
	}
	return names
}

// fillAndDelete gives the tenant a child zone, puts 24 MiB in it, and takes it away.
func (s *server) fillAndDelete(tenant *feed.Tenant, child string) {
	s.give(tenant, child)
	for i := range 24 << 20 / largeSize {
		require.Equal(s.t, "ok", s.addLarge(tenant.Keys[0], child, fmt.Sprint("h", i)))
	}
	s.takeLast(tenant)
}

func TestATenantsDeletedZonesMakeRoomOldestFirst(t *testing.T) {
	s, tenant := populated(t)
	s.fillAndDelete(&tenant, "namesake.z.test.")
	s.feed("", s.deletion())
	ofNamesake := s.keptZones()

	tenant = s.tenant(origin)
	s.feed("", tenant)
	s.fillAndDelete(&tenant, "a.z.test.")
	s.fillAndDelete(&tenant, "b.z.test.")
	s.restart()
	s.fillAndDelete(&tenant, "c.z.test.")
	assert.ElementsMatch(t, append(ofNamesake, "b.z.test.", "c.z.test."), s.keptZones())
	assert.Equal(t, 1, s.logged("kept records of zone a.z.test. are dropped"))

	s.feed("", s.deletion())
	assert.Len(t, s.keptZones(), len(ofNamesake)+3, "the operator's deletion of the tenant pushes nothing out")
}

func TestZonesThatATenantMakesAndDeletesLeaveABoundedTrace(t *testing.T) {
	s, tenant := populated(t)
	own := tenant.Zones
	const rounds, atOnce = 12, 200
	name := func(round, i int) dnsname.Name { return dnsname.MustParse(fmt.Sprintf("c%d-%d.z.test.", round, i)) }
	for round := range rounds {
		tenant.Zones, tenant.DeletedZones = own[:len(own):len(own)], nil
		for i := range atOnce {
			tenant.Zones = append(tenant.Zones, feed.Zone{Name: name(round, i), CreatedAt: s.advance(1)})
		}
		s.feed("", tenant)
		tenant.Zones = own
		for i := range atOnce {
			tenant.DeletedZones = append(tenant.DeletedZones, feed.DeletedZone{Name: name(round, i), DeletedAt: s.advance(1)})
		}
		s.feed("", tenant)
	}

	for range 2 {
		assert.Len(t, s.keptZones(), 1024)
		_, oldest := s.zones().LastSerial(name(0, 0))
		_, purged := s.zones().LastSerial(name(2, 0))
		assert.False(t, oldest)
		assert.True(t, purged)
		s.restart()
	}
	stored := 0
	require.NoError(t, s.store.Load(func(info store.Info, _ *zone.Zone) {
		if !info.DeletedAt.IsZero() {
			stored++
		}
	}))
	assert.Equal(t, 1024+1000, stored)
}
