package signer_test

import (
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/signer"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

const (
	keyTTL  = 300 * time.Second // that of dnstest.Spec
	dataTTL = 2 * time.Hour
	longTTL = "www 7200 A 192.0.2.1"
)

// version is a zone as it was served until a time.
type version struct {
	zone  *zone.Zone
	until time.Time
}

// caches holds every version that a resolver could still have a part of.
type caches struct {
	*world
	past []version
}

// run lets some time pass. After every step, each mix of a DS set, a DNSKEY set and data that could be cached must validate.
func (c *caches) run(d time.Duration) {
	for end := c.now.Add(d); c.now.Before(end); c.now = c.now.Add(time.Minute) {
		for before := c.zone; c.step(); before = c.zone {
			c.past = append(c.past, version{before, c.now})
			c.requireEveryMixValid()
		}
	}
}

func (c *caches) cached(ttl time.Duration) []*zone.Zone {
	zones := []*zone.Zone{c.zone}
	for _, v := range c.past {
		if c.now.Sub(v.until) <= ttl {
			zones = append(zones, v.zone)
		}
	}
	return zones
}

func (c *caches) requireEveryMixValid() {
	for _, withDS := range c.cached(keyTTL) {
		if len(signer.DS(withDS)) == 0 {
			continue // The zone counts as unsigned.
		}
		for _, withKeys := range c.cached(keyTTL) {
			keys := dnstest.Transfer(c.t, withKeys).Set(dns.TypeDNSKEY)
			named := slices.ContainsFunc(keys, func(rr dns.RR) bool {
				tag := rr.(*dns.DNSKEY).KeyTag()
				return slices.ContainsFunc(withDS.Signing().Keys, func(k zone.PublishedKey) bool { return k.Tag == tag })
			})
			require.True(c.t, named, "no DS names a key of the zone")
			for _, withData := range c.cached(dataTTL) {
				require.True(c.t, withData.Signed(), "unsigned data is cached beside a DS")
				dnstest.Transfer(c.t, withData).RequireValid(c.t, keys, c.now)
			}
		}
	}
}

func (c *caches) progress() signer.Progress {
	return signer.Survey(slices.Values([]*zone.Zone{c.zone}), c.keys)
}

func (c *caches) tags(keys ...int) feed.KeyTags {
	var tags []uint16
	for _, i := range keys {
		tags = append(tags, c.spec.Keys[i].Public.Tag())
	}
	return feed.NewKeyTags(tags)
}

func (c *caches) retire(key int) {
	c.decide(func(d *feed.DNSSEC) { d.RetiredAt = d.Keys[key].CreatedAt })
}

func (c *caches) cds() (tags []uint16) {
	for _, rr := range dnstest.Transfer(c.t, c.zone).Set(dns.TypeCDS) {
		tags = append(tags, rr.(*dns.CDS).KeyTag)
	}
	return tags
}

func TestEnablingARolloverAndDisablingNeverLeaveACacheWithAnInvalidMix(t *testing.T) {
	c := &caches{world: newWorld(t, longTTL)}
	c.run(time.Hour)
	assert.True(t, c.zone.Signed())
	assert.Empty(t, c.cds())
	assert.Equal(t, 1, c.progress().Unsettled)
	assert.Empty(t, c.progress().Ready)
	c.run(2 * time.Hour)
	assert.Equal(t, c.tags(0), c.progress().Ready)
	assert.Equal(t, c.tags(0), feed.NewKeyTags(c.cds()))

	c.rotate()
	c.run(day)
	assert.Equal(t, c.tags(0, 1), c.progress().Ready)
	assert.Len(t, signer.DS(c.zone), 2, "the old key stays until it is retired")
	assert.Zero(t, c.progress().Unsettled)
	c.retire(0)
	c.run(time.Hour)
	assert.Equal(t, c.tags(1), c.progress().InUse)

	c.decide(func(d *feed.DNSSEC) { d.Leaving = true })
	c.run(day)
	assert.Equal(t, []uint16{0}, c.cds())
	assert.Len(t, signer.DS(c.zone), 1)
	c.retire(1)
	c.run(time.Hour)
	assert.Nil(t, c.zone.Signing())
	assert.Equal(t, signer.Progress{SigningProgress: feed.SigningProgress{Zones: 1}}, c.progress())
}

func TestAnOperatorInAHurryCannotMakeAnInvalidMix(t *testing.T) {
	for pause := time.Duration(0); pause < time.Hour; pause += 12 * time.Minute {
		c := &caches{world: signedWorld(t, longTTL)}
		c.rotate()
		c.retire(0)
		c.run(pause)
		c.retire(1)
		c.run(pause)
		c.rotate()
		c.run(day)
		assert.Equal(t, c.tags(2), c.progress().InUse, pause)
		assert.Equal(t, c.tags(2), c.progress().Ready, pause)
	}
}

func TestAZoneWhoseKeyIsLostGoesOverToANewOne(t *testing.T) {
	w := signedWorld(t, longTTL)
	w.decide(func(d *feed.DNSSEC) { d.Keys = nil })
	assert.False(t, w.keys.CanSign(w.zone))
	assert.False(t, w.step())
	w.rotate()
	assert.True(t, w.step())
	w.update("add mail A 192.0.2.2")
	w.requireValid()
}

func TestOnASharedStoreAKeyIsNotGivenUpWhileAnotherServerMayHaveIt(t *testing.T) {
	w := signedWorld(t, longTTL)
	w.rotate()
	all := w.spec
	onlyNewest := func() {
		w.decide(func(d *feed.DNSSEC) { d.Keys = all.Keys[1:] })
		w.keys.Shared, w.keys.HeardAt = true, w.now
	}
	onlyNewest()
	assert.False(t, w.step())

	w.decide(func(d *feed.DNSSEC) { *d = all })
	(&caches{world: w}).run(day)
	onlyNewest()
	w.now = w.now.Add(day)
	assert.False(t, w.keys.CanSign(w.zone), "parents may still name the old key alone")
	assert.False(t, w.step())

	w.spec.RetiredAt = all.Keys[0].CreatedAt
	onlyNewest()
	assert.True(t, w.step())
	assert.True(t, w.keys.CanSign(w.zone))
}

func TestSignaturesFromAClockThatWasAheadAreMadeAnew(t *testing.T) {
	for _, ahead := range []time.Duration{3 * time.Hour, 365 * day} {
		w := signedWorld(t, hosts(40)...)
		right := w.now
		w.now = right.Add(ahead)
		w.update("add late A 192.0.2.1")
		for w.step() {
			require.True(t, w.zone.Signed())
		}
		w.now = right
		for w.step() {
			require.True(t, w.zone.Signed())
		}
		copied := dnstest.Transfer(t, w.zone)
		copied.RequireValid(t, copied.Set(dns.TypeDNSKEY), right)
	}
}

func TestAZoneThatWasDelegatedElsewhereGetsItsDSOnceResolversHaveLeftThere(t *testing.T) {
	w := newWorld(t)
	old := dnstest.Zone(t, "lab 7200 NS old.test.").Set(dnstest.Name("lab"), dns.TypeNS)
	w.sign(signer.Change{After: signer.Born(w.zone, w.keys, old, w.now)})
	c := &caches{world: w}
	c.run(dataTTL)
	assert.Empty(t, signer.DS(c.zone))
	assert.Equal(t, c.tags(0), c.progress().Ready)
	c.run(time.Hour)
	assert.Len(t, signer.DS(c.zone), 1)
}
