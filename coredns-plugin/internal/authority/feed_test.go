package authority

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func TestAnEmptyOpenBaoDeletesNothing(t *testing.T) {
	s, tenant := populated(t)
	empty := s.page(feed.UnknownHistory)
	empty.Pool = nil
	require.NoError(t, s.take(empty))
	s.restart()

	assert.Equal(t, www, s.records(origin))
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add a TXT a"))
	sink := s.sink()
	sink.Polled(nil)
	sink.Polled(nil)
	assert.Equal(t, 1, s.logged("2 orphan zones"))
	assert.Equal(t, 1, s.logged("rebuilt or restored"))
}

func TestAnOrphanIsAdoptedDeletedOrReplaced(t *testing.T) {
	orphaned := func() (*server, feed.Key) {
		s, tenant := populated(t)
		require.Equal(t, "ok", s.send(tenant.Keys[0], reverse, "add 1 PTR www.z.test."))
		s.feed(feed.UnknownHistory)
		return s, tenant.Keys[0]
	}

	s, old := orphaned()
	again := s.tenant(origin)
	s.feed("", again)
	assert.Equal(t, www, s.records(origin))
	assert.Equal(t, "notauth", s.send(old, origin))
	assert.Equal(t, "ok", s.send(again.Keys[0], reverse), "a zone that is left out stays the tenant's")
	assert.Equal(t, 1, s.Provisioner.Measure()[0].Orphans)

	s, old = orphaned()
	s.feed("", s.deletion())
	assert.Equal(t, "gone", s.records(origin))
	assert.Equal(t, "gone", s.records(reverse))
	assert.Equal(t, "notauth", s.send(old, origin))
	assert.Zero(t, s.Provisioner.Measure()[0].Orphans)

	s, old = orphaned()
	s.feed("", s.tenant("other.test.", reverse))
	assert.Empty(t, s.records(reverse))
	assert.Equal(t, "foreign_zone", s.send(old, reverse))
	assert.Equal(t, "ok", s.send(old, origin))
}

func TestAnotherOpenBaosOldDeletionIsNotOurs(t *testing.T) {
	s, tenant := populated(t)
	elsewhere := s.deletion()
	s.feed("")
	s.feed(feed.UnknownHistory, elsewhere)
	s.restart()
	s.feed("", elsewhere)
	assert.Equal(t, www, s.records(origin))
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin))
}

func TestANamesakeKeyOfAnotherDomainLeavesTheOrphansKeyInForce(t *testing.T) {
	s, tenant := populated(t)
	namesake := s.tenant("z.elsewhere.")
	namesake.Keys[0].Name = tenant.Keys[0].Name
	s.feed(feed.UnknownHistory, namesake)
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin))
	assert.Equal(t, "foreign_zone", s.send(namesake.Keys[0], origin))
}

// remade is the tenant as the feed shows it when it was deleted and made again between two polls.
func (s *server) remade() feed.Tenant {
	deletedAt := s.deletion().DeletedAt
	tenant := s.tenant(origin)
	tenant.DeletedAt = deletedAt
	return tenant
}

func TestATenantMadeAgainInheritsOnlyAHigherSerial(t *testing.T) {
	s, old := populated(t)
	serial := s.serial()
	inFlight := s.request(old.Keys[0], new(dns.Msg).SetUpdate(origin))

	again := s.remade()
	s.feed("", again)
	assert.Empty(t, s.records(origin))
	assert.Equal(t, "gone", s.records(reverse))
	assert.True(t, zone.SerialAfter(s.serial(), serial))
	assert.Equal(t, "foreign_zone", s.submit(inFlight, update.Lease{}))

	require.Equal(t, "ok", s.send(again.Keys[0], origin, "add "+www))
	s.feed("start", again)
	assert.Equal(t, www, s.records(origin), "the same notice deletes only once")
}

func TestASerialOutlastsThePurgeAndAClockThatStepsBack(t *testing.T) {
	s, _ := populated(t)
	serial := s.serial()
	s.feed("", s.deletion())
	s.advance(zoneset.Retention - time.Minute)
	s.sink().Polled(nil)
	s.restart()
	assert.Len(t, s.Restorer.Deleted(), 2)

	s.advance(2 * time.Minute)
	s.sink().Polled(nil)
	s.restart()
	assert.Empty(t, s.Restorer.Deleted())

	s.advance(-2 * zoneset.Retention)
	s.feed("", s.tenant(origin))
	assert.Equal(t, serial+1, s.serial())
}

func TestOnlyAnExplicitDeletionTakesAZone(t *testing.T) {
	s, tenant := populated(t)
	tenant.Zones = tenant.Zones[:1]
	s.feed("", tenant)
	assert.Empty(t, s.records(reverse))

	tenant.DeletedZones = []feed.DeletedZone{{Name: dnsname.MustParse(reverse), DeletedAt: s.advance(time.Second)}}
	s.feed("", tenant)
	assert.Equal(t, "gone", s.records(reverse))
	assert.Equal(t, www, s.records(origin))
}

func TestALateNoticeLeavesTheZonesNewOwnerAlone(t *testing.T) {
	s, _ := populated(t)
	notice, heir := s.deletion(), s.tenant("heir.test.", reverse)
	s.feed("", heir, notice)
	assert.Equal(t, "ok", s.send(heir.Keys[0], reverse))
	assert.Equal(t, "gone", s.records(origin))
}

func TestAPageThatCannotBeStoredCrossesNoTenants(t *testing.T) {
	for _, fault := range []string{"store", "cache"} {
		s, old := populated(t)
		fail := map[string]*atomic.Bool{"store": &s.failStore, "cache": &s.failCache}[fault]
		version, again := s.version(), s.remade()
		page := s.page("", again)

		fail.Store(true)
		require.ErrorIs(t, s.take(page), errInjected)
		assert.Equal(t, version, s.version(), fault)
		assert.Equal(t, "notauth", s.send(old.Keys[0], origin), fault)
		fail.Store(false)
		if fault == "store" {
			assert.Equal(t, "foreign_zone", s.send(again.Keys[0], origin), "the old tenant's records are still there")
		} else {
			s.restart()
			assert.Equal(t, "foreign_zone", s.send(old.Keys[0], origin), "the new tenant's zone is already there")
		}

		require.NoError(t, s.take(page))
		assert.Equal(t, "ok", s.send(again.Keys[0], origin), fault)
		assert.Empty(t, s.records(origin), fault)
	}
}

func TestTheApexFollowsThePool(t *testing.T) {
	s, _ := populated(t)
	serial := s.serial()
	page := s.page("")
	page.Pool.Nameservers = []dnsname.Name{dnsname.MustParse("new.test")}
	require.NoError(t, s.take(page))
	s.restart()
	require.NoError(t, s.take(page))

	z := s.Views.Find(dnsname.MustParse(origin), views.Asker{})
	assert.Equal(t, "\x03new\x04test\x00", z.Set(z.Apex(), dns.TypeNS).First())
	assert.Equal(t, serial+1, z.Head().Serial())
	assert.Equal(t, www, s.records(origin))
}

func TestWhatWasNotKeptIsListedAgain(t *testing.T) {
	for why, lose := range map[string]func(*server){
		"persist_keys off": func(s *server) { s.persistKeys = false },
		"keys.db removed":  func(s *server) { require.NoError(t, os.Remove(filepath.Join(s.dir, "keys.db"))) },
	} {
		s, tenant := populated(t)
		lose(s)
		s.restart()
		s.restart()
		require.NotEqual(t, "ok", s.send(tenant.Keys[0], origin), why)

		idle, listing := s.page(""), s.page("start", tenant)
		s.follow(func(version string) (*feed.Page, error) {
			return map[bool]*feed.Page{true: listing, false: idle}[version == ""], nil
		})
		assert.Eventually(t, func() bool { return s.send(tenant.Keys[0], origin) == "ok" }, time.Minute, time.Millisecond, why)
	}
}

func TestSecretsAreOnlyInTheirOwnFile(t *testing.T) {
	s, _ := populated(t)
	var holders []string
	files, err := os.ReadDir(s.dir)
	require.NoError(t, err)
	for _, f := range files {
		content, err := os.ReadFile(filepath.Join(s.dir, f.Name()))
		require.NoError(t, err)
		if bytes.Contains(content, []byte(`"secret"`)) {
			holders = append(holders, f.Name())
		}
	}
	assert.Equal(t, []string{"keys.db"}, holders)
}

func TestAHangingOpenBaoHoldsUpNoKnownKey(t *testing.T) {
	s, tenant := populated(t)
	hang := make(chan struct{})
	defer close(hang)
	s.follow(func(string) (*feed.Page, error) { <-hang; return nil, errInjected })
	assert.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add a TXT a"))
	assert.Equal(t, "notauth", s.send(s.key("unknown."), origin))
}

func TestALastingFaultIsLoggedOnce(t *testing.T) {
	s := newServer(t)
	sink := s.sink()
	for _, err := range slices.Concat(slices.Repeat([]error{errInjected}, 5), []error{nil, nil}) {
		sink.Polled(err)
	}
	assert.Equal(t, 1, s.logged("cannot follow the feed"))
	assert.Equal(t, 1, s.logged("following the feed again"))
}
