package authority

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const (
	day       = 24 * time.Hour
	childZone = "lab." + origin
)

func (s *server) feedSigned(dnssec *feed.DNSSEC, reset feed.Reset, tenants ...feed.Tenant) {
	page := s.page(reset, tenants...)
	page.DNSSEC, page.Pool.Expire = dnssec, uint32((14 * day).Seconds())
	require.NoError(s.t, s.take(page))
}

func (s *server) newSigningKey() *feed.DNSSEC {
	return &feed.DNSSEC{Keys: []feed.SigningKey{dnstest.SigningKey(s.t, s.advance(time.Second))}}
}

// signedPool has one tenant with a child zone and auto_ptr, who has published www.
func signedPool(t *testing.T) (*server, feed.Tenant, *feed.DNSSEC) {
	s := newServer(t)
	tenant, dnssec := s.tenant(origin, childZone, reverse), s.newSigningKey()
	tenant.AutoPTR = true
	s.feedSigned(dnssec, "start", tenant)
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add "+www))
	return s, tenant, dnssec
}

func (s *server) current(name string) *zone.Zone {
	return s.zones().Zone(dnsname.MustParse(name)).Records()
}

func (s *server) requireAllValid() {
	s.t.Helper()
	for z := range s.zones().Zones() {
		copied := dnstest.Transfer(s.t, z.Records())
		copied.RequireValid(s.t, copied.Set(dns.TypeDNSKEY), s.now().Add(14*day))
	}
}

func (s *server) childDS() int {
	return len(slices.Collect(s.current(origin).Set(dnsname.MustParse(childZone), dns.TypeDS).Records()))
}

// startWithoutOpenBao runs the background work.
func (s *server) startWithoutOpenBao() {
	s.follow(func(string) (*feed.Page, error) { return nil, errInjected })
}

// await moves the clock on by an hour at a time.
func (s *server) await(what string, reached func() bool) {
	s.t.Helper()
	require.Eventually(s.t, func() bool {
		s.advance(time.Hour)
		return reached()
	}, time.Minute, 200*time.Millisecond, what)
}

func TestEveryKindOfChangeIsSignedInItsOwnCommit(t *testing.T) {
	s, tenant, _ := signedPool(t)
	assert.Equal(t, 1, s.childDS())
	assert.Equal(t, "apex", s.send(tenant.Keys[0], origin, "del lab DS"))
	require.Equal(t, "ok", s.sendLeased(tenant.Keys[0], update.Lease{Records: 5}, origin, "add brief A 192.0.2.9"))
	s.restart()
	s.requireAllValid()

	s.advance(time.Minute)
	s.sweeper.Sweep()
	assert.NotContains(t, s.records(reverse), "brief")
	s.restart()
	s.requireAllValid()
	assert.Zero(t, s.logged("RRSIG"))
	for entry, err := range s.store.History(s.zones().Zone(dnsname.MustParse(origin)).ID, dnsname.MustParse(origin)) {
		require.NoError(t, err)
		assert.NotEqual(t, journal.Signing, entry.Cause)
		assert.False(t, slices.ContainsFunc(entry.Added, func(rr zone.RR) bool { return rr.Type == dns.TypeRRSIG }))
	}
}

func TestALargeUpdateIsSignedAheadAndTakesEffectOnce(t *testing.T) {
	s, tenant, _ := signedPool(t)
	var lines []string
	for i := range 200 {
		lines = append(lines, fmt.Sprintf("add h%d.cut A 192.0.2.%d", i, i))
	}
	request, serial := s.request(tenant.Keys[0], dnstest.Update(t, origin, lines...)), s.serial()
	for range 2 {
		require.Equal(t, "ok", s.submit(request, update.Lease{}))
	}
	assert.Equal(t, serial+1, s.serial())
	s.requireAllValid()
	for _, line := range []string{"add cut NS ns.test.", "del cut NS"} {
		require.Equal(t, "ok", s.send(tenant.Keys[0], origin, line))
		s.requireAllValid()
	}
	deep := "add a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a"
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin, deep+" TXT x"))
	assert.Equal(t, "name_size", s.send(tenant.Keys[0], origin, deep+".a TXT x"))
}

func TestAServerThatWasOffForMonthsRenewsBeforeItAnswers(t *testing.T) {
	s, _, _ := signedPool(t)
	serial := s.serial()
	s.advance(200 * day)
	s.restart()
	s.startWithoutOpenBao()
	s.requireAllValid()
	assert.True(t, zone.SerialAfter(s.serial(), serial))
}

func TestRenewalGoesOnWithOpenBaoAway(t *testing.T) {
	s, _, _ := signedPool(t)
	s.restart()
	s.startWithoutOpenBao()
	for range 3 {
		s.advance(14 * day)
		require.Eventually(t, func() bool { return s.Provisioner.Measure()[0].SignaturesEnd.After(s.now().Add(15 * day)) },
			time.Minute, 10*time.Millisecond)
		s.requireAllValid()
	}
}

func TestTurningItOnAndOffMovesTheParentsDSLast(t *testing.T) {
	s := newServer(t)
	tenant := s.tenant(origin, childZone)
	s.feedSigned(nil, "start", tenant)
	dnssec := s.newSigningKey()
	s.feedSigned(dnssec, "")
	assert.False(t, s.current(origin).Signed())
	s.startWithoutOpenBao()
	s.await("the DS", func() bool {
		hasDS := s.childDS() > 0
		assert.True(t, !hasDS || s.current(childZone).Signed())
		return hasDS && s.current(origin).Signed()
	})
	s.requireAllValid()

	s.restart()
	dnssec.Leaving, dnssec.RetiredAt = true, s.now()
	s.feedSigned(dnssec, "")
	s.startWithoutOpenBao()
	s.await("the end of signing", func() bool { return s.current(childZone).Signing() == nil && s.current(origin).Signing() == nil })
	s.restart()
	assert.Zero(t, s.childDS())
	assert.Nil(t, s.current(origin).Signing())
	assert.Empty(t, s.sink().Query().SigningKeysInUse)
}

func TestAnotherOpenBaoNeitherEndsSigningNorRevivesAKey(t *testing.T) {
	s, tenant, first := signedPool(t)
	s.feedSigned(nil, "unknown")
	s.restart()
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add mail A 192.0.2.2"))
	s.requireAllValid()

	second := s.newSigningKey()
	second.RetiredAt = first.Keys[0].CreatedAt
	s.feedSigned(second, "")
	s.feedSigned(first, "unknown")
	s.startWithoutOpenBao()
	s.await("the rollover", func() bool {
		keys := s.current(childZone).Signing().Keys
		return len(keys) == 1 && keys[0].Tag == second.Keys[0].Public.Tag()
	})
	assert.Equal(t, 1, s.childDS())
}

func TestWithoutItsKeyAServerTakesNoUpdateAndLetsItBeRepeated(t *testing.T) {
	s, tenant, dnssec := signedPool(t)
	s.stop()
	s.stop = func() {}
	require.NoError(t, os.Remove(filepath.Join(s.dir, "keys.db")))
	s.restart()
	s.feedSigned(nil, "start", tenant)
	request := s.request(tenant.Keys[0], dnstest.Update(t, origin, "add mail A 192.0.2.2"))
	assert.Equal(t, "store", s.submit(request, update.Lease{}))

	s.feedSigned(dnssec, "")
	assert.Equal(t, "ok", s.submit(request, update.Lease{}))
	assert.Contains(t, s.records(origin), "mail")
	s.requireAllValid()
}
