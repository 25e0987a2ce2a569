package authority

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func (s *server) give(t *feed.Tenant, zone string) {
	t.Zones = append(slices.Clip(t.Zones), feed.Zone{Name: dnsname.MustParse(zone), CreatedAt: s.advance(time.Millisecond)})
	s.feed("", *t)
}

// takeLast takes the tenant's newest zone away.
func (s *server) takeLast(t *feed.Tenant) {
	last := len(t.Zones) - 1
	t.DeletedZones = append(t.DeletedZones, feed.DeletedZone{Name: t.Zones[last].Name, DeletedAt: s.advance(time.Millisecond)})
	t.Zones = t.Zones[:last]
	s.feed("", *t)
}

func TestAChildZoneIsDelegatedFromItsClosestParent(t *testing.T) {
	s, tenant := populated(t)
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "del www", "add a.b CNAME elsewhere.test."))
	s.give(&tenant, "a.b.z.test.")
	assert.Equal(t, "a.b 300 NS ns.test.", s.records(origin))

	s.give(&tenant, "b.z.test.")
	s.restart()
	assert.Equal(t, "b 300 NS ns.test.", s.records(origin))
	assert.Equal(t, "a.b 300 NS ns.test.", s.records("b.z.test."))
	for _, line := range []string{"del b", "del b NS", "add b 300 NS other.test.", "add b 5 NS ns.test.", "add b DS 1 8 9 AB"} {
		assert.Equal(t, "apex", s.send(tenant.Keys[0], origin, line), line)
	}
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add b 300 NS ns.test."))

	s.takeLast(&tenant)
	page := s.page("")
	page.Pool.Nameservers = []dnsname.Name{dnsname.MustParse("new.test")}
	require.NoError(t, s.take(page))
	assert.Equal(t, "a.b 300 NS new.test.", s.records(origin))

	s.takeLast(&tenant)
	assert.Empty(t, s.records(origin))
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add a.b NS other.test."))
}

func TestADeletedZoneTakesItsAutomaticPTRsAlong(t *testing.T) {
	s, tenant := pointing(t)
	s.give(&tenant, "further.test.")
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add "+www))
	require.Equal(t, "ok", s.send(tenant.Keys[0], "further.test.", "add "+www))
	require.Equal(t, "1 60 PTR www; 1 60 PTR www.further.test.", s.pointers(reverse))
	s.takeLast(&tenant)
	s.restart()
	assert.Equal(t, "1 60 PTR www", s.pointers(reverse))
}
