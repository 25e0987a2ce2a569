package keyring_test

import (
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const reverse = "2.0.192.in-addr.arpa."

func newRing(t *testing.T) *keyring.Ring {
	c := coretest.Committer(t, coretest.Store(t))
	coretest.CreateZones(t, c, dnstest.Origin, reverse)
	coretest.CreateZones(t, c, "other.test.")
	ring := keyring.New(c.Zones)
	ring.Serve([]string{coretest.Pool})
	return ring
}

func verify(t *testing.T, ring *keyring.Ring, secret string, now time.Time) keyring.Verdict {
	_, sig := coretest.Sign(t, new(dns.Msg).SetUpdate(dnstest.Origin), dnstest.Origin, secret)
	return ring.Verify(sig, now)
}

func TestEachFaultOfASignatureHasItsOwnRule(t *testing.T) {
	ring := newRing(t)
	assert.Equal(t, refusal.BadKey, verify(t, ring, coretest.Secret, coretest.Start).Refusal.Rule)

	ring.Update(coretest.Pool, coretest.Changed(coretest.Tenant(dnstest.Origin)))
	assert.Nil(t, verify(t, ring, coretest.Secret, coretest.Start).Refusal)
	assert.Equal(t, refusal.BadSignature, verify(t, ring, "another", coretest.Start).Refusal.Rule)
	assert.Equal(t, refusal.BadTime, verify(t, ring, coretest.Secret, coretest.Start.Add(time.Hour)).Refusal.Rule)

	ring.Serve([]string{"another"})
	assert.Equal(t, refusal.BadKey, verify(t, ring, coretest.Secret, coretest.Start).Refusal.Rule, "its pool is not served")
	ring.Serve([]string{coretest.Pool})
	ring.Update(coretest.Pool, feedcache.Pool{Tenants: map[dnsname.Name]*feedcache.Tenant{dnstest.Name("@"): nil}})
	assert.Equal(t, refusal.BadKey, verify(t, ring, coretest.Secret, coretest.Start).Refusal.Rule, "its tenant is deleted")
}

func TestAKeyReachesOnlyTheLivesOfZonesThatItsTenantWasGranted(t *testing.T) {
	later, other := coretest.Start.Add(time.Second), dnsname.MustParse("other.test.")
	for name, c := range map[string]struct {
		change  func(*feedcache.Tenant)
		reaches []string
	}{
		"as in the store":         {func(*feedcache.Tenant) {}, []string{dnstest.Origin, reverse}},
		"an orphan":               {func(r *feedcache.Tenant) { r.Zones = r.Zones[:1] }, []string{dnstest.Origin, reverse}},
		"another life of a zone":  {func(r *feedcache.Tenant) { r.Zones[1].CreatedAt = later }, []string{dnstest.Origin}},
		"a namesake":              {func(r *feedcache.Tenant) { r.Zones[0].CreatedAt = later }, nil},
		"a zone that another has": {func(r *feedcache.Tenant) { r.Zones[1].Name = other }, []string{dnstest.Origin, reverse}},
	} {
		ring, record := newRing(t), coretest.Tenant(dnstest.Origin, reverse)
		c.change(record)
		ring.Update(coretest.Pool, coretest.Changed(record))
		key := verify(t, ring, coretest.Secret, coretest.Start).Key
		var reaches []string
		for _, zone := range []string{dnstest.Origin, reverse, "other.test.", "none.test."} {
			if _, refused := key.Zone(dnsname.MustParse(zone)); refused == nil {
				reaches = append(reaches, zone)
			}
		}
		assert.Equal(t, c.reaches, reaches, name)
		assert.Len(t, key.Zones(), len(c.reaches), name)
	}
}

func TestAnAccountLastsAsLongAsItsTenant(t *testing.T) {
	ring := newRing(t)
	accountAfter := func(record *feedcache.Tenant) *keyring.Account {
		ring.Update(coretest.Pool, coretest.Changed(record))
		return verify(t, ring, coretest.Secret, coretest.Start).Key.Account()
	}
	first := accountAfter(coretest.Tenant(dnstest.Origin))
	assert.Same(t, first, accountAfter(coretest.Tenant(dnstest.Origin, reverse)))
	namesake := coretest.Tenant(dnstest.Origin)
	namesake.Zones[0].CreatedAt = coretest.Start.Add(time.Second)
	assert.NotSame(t, first, accountAfter(namesake))
}
