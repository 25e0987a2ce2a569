package quota

import (
	"fmt"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestWhatTheServerKeepsInASiteZoneLeavesRoomForTheOperator(t *testing.T) {
	c := coretest.Committer(t, coretest.Store(t))
	site := coretest.CreateZones(t, c, feed.SiteOwner(dnsname.MustParse("test")).String(), "test").Tenant.Zone(dnsname.MustParse("test"))
	tenant := coretest.CreateZones(t, c, "tenant.test")
	addOneToAFullZone := func(z *zoneset.Zone, derived bool) *refusal.Refusal {
		filler := zone.Record{Data: strings.Repeat("x", 32<<10), Derived: derived}
		edit := z.Records().Edit()
		for i := range MaxZoneBytes / len(filler.Data) {
			edit.At(z.Name+dnsname.MustParse(fmt.Sprint("n", i))).Put(dns.TypeNULL, 60, filler)
		}
		edit = edit.Finish().After.Edit()
		edit.At(z.Name+dnsname.MustParse("www")).Put(dns.TypeA, 60, zone.Record{Data: "\x0a\x00\x00\x01"})
		return CheckGrowth(&commit.Batch{}, []commit.Edit{{Zone: z, Result: edit.Finish()}}, zone.Usage{})
	}
	require.Nil(t, addOneToAFullZone(site, true))
	require.Equal(t, refusal.ZoneSize, addOneToAFullZone(site, false).Rule)
	require.Equal(t, refusal.ZoneSize, addOneToAFullZone(tenant, true).Rule)
}
