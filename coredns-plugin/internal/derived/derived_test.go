package derived_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/derived"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestAChildZoneGetsADelegationThatItsTenantCannotChange(t *testing.T) {
	c := coretest.Committer(t, coretest.Store(t))
	z := coretest.CreateZones(t, c, dnstest.Origin, "child.z.test.", "grandchild.child.z.test.")
	coretest.Commit(t, c, func(b *commit.Batch) { derived.SyncDelegations(b, z.Tenant, journal.Origin{}) })
	assert.Equal(t, []string{"child 300 NS ns.test."}, dnstest.Dump(z.Records()))

	var b commit.Batch
	assert.NotNil(t, derived.CheckDelegations(coretest.Put(t, &b, z, "child NS elsewhere.test.")))
	assert.Nil(t, derived.CheckDelegations(coretest.Put(t, &b, z, "other NS elsewhere.test.")))
}

func TestPointersFollowAddressesWhileAutoPTRIsOn(t *testing.T) {
	c := coretest.Committer(t, coretest.Store(t))
	z := coretest.CreateZones(t, c, dnstest.Origin, "2.0.192.in-addr.arpa.")
	pointers := func() int { return z.Tenant.Zone(dnsname.MustParse("2.0.192.in-addr.arpa.")).Records().Usage().Records }
	add := func(line string) {
		coretest.Commit(t, c, func(b *commit.Batch) {
			for _, edit := range derived.WithPointers(b, coretest.Put(t, b, z, line)) {
				b.Add(edit, journal.Origin{})
			}
		})
	}
	set := func(on bool) {
		coretest.Commit(t, c, func(b *commit.Batch) { derived.SetAutoPTR(b, z.Tenant, on, journal.Origin{}) })
	}

	add("a A 192.0.2.1")
	assert.Zero(t, pointers())
	set(true)
	assert.Equal(t, 1, pointers())
	add("b A 192.0.2.2")
	assert.Equal(t, 2, pointers())
	set(false)
	add("c A 192.0.2.3")
	assert.Zero(t, pointers())
}
