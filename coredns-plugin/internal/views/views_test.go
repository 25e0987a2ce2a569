package views_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/btree"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestAViewAnswersItsClientsUnlessItIsHeldBack(t *testing.T) {
	c := coretest.Committer(t, coretest.Store(t))
	z := coretest.CreateZones(t, c, dnstest.Origin)
	pool, clients := c.Zones.Pool(coretest.Pool), []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	inside, outside := views.Asker{Source: netip.MustParseAddr("10.1.1.1")}, views.Asker{Source: netip.MustParseAddr("192.0.2.1")}
	www, lost := dnstest.Name("www"), dnsname.MustParse("www.lost.test.")

	var served views.Views
	served.Update(&views.View{Pool: pool})
	assert.Nil(t, served.Find(www, inside), "only Serve adds a pool")
	assert.False(t, served.Ready())

	served.Serve([]*views.View{{Pool: pool, Clients: clients}})
	assert.Same(t, z.Records(), served.Find(www, inside))
	assert.Nil(t, served.Find(www, outside))
	assert.True(t, served.Ready())

	var expected btree.Map[dnsname.Name, int]
	expected.Set(lost.Parent(), 1)
	served.Update(&views.View{Pool: pool, Clients: clients, Gap: lineage.Behind, Expected: &expected})
	assert.Nil(t, served.Find(www, inside))
	assert.Same(t, z, served.Zone(www, inside))
	assert.NotNil(t, served.CheckName(www, inside))
	assert.NotNil(t, served.CheckName(lost, inside))
	assert.Nil(t, served.CheckName(www, outside))
	assert.Nil(t, served.CheckName(dnsname.MustParse("elsewhere.test."), inside))
	assert.ErrorContains(t, served.CheckAll(), "older copy")
	assert.False(t, served.Ready())
}
