package provision

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestAPlanEndsAZoneOnlyOnPositiveAndLaterNews(t *testing.T) {
	const reverse = "2.0.192.in-addr.arpa."
	c := coretest.Committer(t, coretest.Store(t))
	coretest.CreateZones(t, c, dnstest.Origin, reverse)
	known := coretest.Changed(coretest.Tenant(dnstest.Origin, reverse))
	in := planInput{pool: coretest.Pool, known: &known, zones: c.Zones.Pool(coretest.Pool).Index()}

	earlier, later := coretest.Start.Add(-time.Second), coretest.Start.Add(time.Second)
	deleted := func(at time.Time) feed.Tenant { return feed.Tenant{Zone: dnstest.Name("@"), DeletedAt: at} }
	claiming := func(at time.Time) feed.Tenant {
		heir := coretest.Tenant("heir.test.", reverse).Tenant
		heir.Zones[1].CreatedAt = at
		return heir
	}
	for name, want := range map[string]struct {
		entry feed.Tenant
		ends  []string
	}{
		"it is listed again":         {coretest.Tenant(dnstest.Origin, reverse).Tenant, nil},
		"it is left out":             {coretest.Tenant(dnstest.Origin).Tenant, nil},
		"its tenant is deleted":      {deleted(later), []string{dnstest.Origin, reverse}},
		"a predecessor was deleted":  {deleted(earlier), nil},
		"another is granted it":      {claiming(later), []string{reverse}},
		"another had it before that": {claiming(earlier), nil},
	} {
		pl := newPlan(in, &feed.Page{Version: "v", Tenants: []feed.Tenant{want.entry}})
		var ends []string
		for _, zone := range []string{dnstest.Origin, reverse} {
			if pl.ends(dnsname.MustParse(zone)) {
				ends = append(ends, zone)
			}
		}
		assert.Equal(t, want.ends, ends, name)
	}

	pl := newPlan(in, &feed.Page{Version: "v", Reset: feed.UnknownHistory})
	assert.Empty(t, pl.claims, "an empty engine decides nothing")
	assert.False(t, pl.Tenants[dnstest.Name("@")].Listed)
	assert.True(t, known.Tenants[dnstest.Name("@")].Listed, "making a plan changes nothing")
}
