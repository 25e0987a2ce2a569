package zoneset_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const reverse = "2.0.192.in-addr.arpa."

func create(id store.ID, name, tenant string) store.Change {
	info := store.Info{ID: id, Pool: "default", Name: dnsname.MustParse(name), Tenant: dnsname.MustParse(tenant)}
	return store.Change{ID: id, Info: &info, Zone: zone.New(info.Name, dnstest.Spec.Head(7))}
}

func deletion(z *zoneset.Zone, purged bool) store.Change {
	info := z.Info()
	info.DeletedAt, info.Purged = time.Unix(1, 0), purged
	return store.Change{ID: z.ID, Info: &info}
}

func TestAZoneIsCreatedChangedDeletedAndPurged(t *testing.T) {
	set, name := zoneset.New(), dnstest.Name("@")
	pool := set.Pool("default")
	created := set.Apply([]store.Change{create(1, dnstest.Origin, dnstest.Origin)})
	z := pool.Index().Zone(name)
	assert.Equal(t, zoneset.Delta{Created: []*zoneset.Zone{z}, Tenants: []*zoneset.Tenant{z.Tenant}}, created)
	assert.Equal(t, []dnsname.Name{name.Parent()}, set.Domains())

	after := dnstest.Put(t, z.Records(), "www A 192.0.2.1").After
	assert.Equal(t, zoneset.Delta{Changed: []*zoneset.Zone{z}}, set.Apply([]store.Change{{ID: 1, Zone: after}}))
	assert.Same(t, after, z.Records())

	before := pool.Index()
	set.Apply([]store.Change{deletion(z, false)})
	assert.True(t, z.Deleted())
	assert.Nil(t, pool.Index().Zone(name))
	assert.Nil(t, pool.Index().Tenant(name))
	assert.Same(t, z, before.Zone(name), "an index never changes")
	assert.Len(t, pool.Index().Deleted(), 1)
	assert.Empty(t, set.Domains())

	set.Apply([]store.Change{deletion(z, true)})
	assert.Empty(t, pool.Index().Deleted())
	serial, _ := pool.Index().LastSerial(name)
	assert.EqualValues(t, 8, serial)
}

func TestAZonePassesToAnotherTenantInOneCommitInEitherOrder(t *testing.T) {
	for _, reversed := range []bool{false, true} {
		set := zoneset.New()
		set.Apply([]store.Change{create(1, "a.test.", "a.test."), create(2, reverse, "a.test.")})
		old := set.Pool("default").Index().Zone(dnsname.MustParse(reverse))
		changes := []store.Change{deletion(old, false), create(3, reverse, "b.test.")}
		if reversed {
			slices.Reverse(changes)
		}
		assert.Len(t, set.Apply(changes).Tenants, 2)
		assert.Equal(t, "b.test.", set.Pool("default").Index().Zone(old.Name).Tenant.ID.Name.String())
		assert.Nil(t, old.Tenant.Zone(old.Name))
	}
}

func TestAnotherServersChangeGivesTheSameZoneAsOurOwn(t *testing.T) {
	set := zoneset.New()
	set.Apply([]store.Change{create(1, dnstest.Origin, dnstest.Origin)})
	z := set.Pool("default").Index().Zone(dnstest.Name("@"))
	first := dnstest.Put(t, z.Records(), "a A 192.0.2.1")
	second := dnstest.Put(t, first.After, "b A 192.0.2.2")
	fromLog := func(r zone.Result, whole bool) store.Change {
		return store.Change{ID: 1, Zone: zone.New(z.Name, r.After.Head()), Writes: r.Writes, Whole: whole}
	}

	set.Apply(set.Complete([]store.Change{fromLog(first, false), fromLog(second, false)}))
	assert.Equal(t, dnstest.Dump(second.After), dnstest.Dump(z.Records()))
	set.Apply(set.Complete([]store.Change{fromLog(second, true)}))
	assert.Equal(t, []string{"b 60 A 192.0.2.2"}, dnstest.Dump(z.Records()), "a checkpoint replaces the zone")
}

func TestTheClosestZoneIsTheDeepestAboveAName(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	randomName := func() dnsname.Name {
		text := "test."
		for range 1 + random.IntN(4) {
			text = []string{"a.", "b.", "ab."}[random.IntN(3)] + text
		}
		return dnsname.MustParse(text)
	}
	set := zoneset.New()
	pool := set.Pool("default")
	for id := range store.ID(20) {
		if name := randomName(); pool.Index().Zone(name) == nil {
			set.Apply([]store.Change{create(id, name.String(), "tenant.test.")})
		}
	}
	tenant := pool.Index().Tenant(dnsname.MustParse("tenant.test."))
	for range 500 {
		name := randomName()
		var want *zoneset.Zone
		for z := range pool.Index().Zones() {
			if name.Within(z.Name) && (want == nil || z.Name.Within(want.Name)) {
				want = z
			}
		}
		require.True(t, want == pool.Index().Closest(name) && want == tenant.Closest(name), name)
	}
}

func TestTheLongestNameCanBeAZone(t *testing.T) {
	longest := strings.Repeat("a.", 127)
	set := zoneset.New()
	created := set.Apply([]store.Change{create(1, longest, "tenant.test.")}).Created

	index := set.Pool("default").Index()
	assert.Same(t, created[0], index.Closest(dnsname.MustParse(longest)))
	assert.Nil(t, index.Closest(dnsname.MustParse(longest).Parent()))
}
