package authority

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/backup"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/quota"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/restore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// backUp returns copies that have been through their files.
func (s *server) backUp() []restore.Copy {
	_, copies := s.Restorer.Snapshot()
	for i, c := range copies {
		z, err := backup.ReadZone(string(backup.WriteZone(c.Zone)), c.Info.Name)
		require.NoError(s.t, err)
		copies[i].Zone = z
	}
	return copies
}

// restore describes the zones that changed or were refused.
func (s *server) restore(copies []restore.Copy, o restore.Options) string {
	var lines []string
	for _, o := range s.Restorer.Restore(copies, o) {
		if o.Refused != "" {
			lines = append(lines, fmt.Sprint(o.Zone, " ", o.Refused))
		} else if o.From != o.To {
			lines = append(lines, fmt.Sprintf("%s +%d -%d", o.Zone, o.Added, o.Removed))
		}
	}
	return strings.Join(lines, "; ")
}

func only(zone string, copies []restore.Copy) []restore.Copy {
	for _, c := range copies {
		if c.Info.Name == dnsname.MustParse(zone) {
			return []restore.Copy{c}
		}
	}
	return nil
}

func TestARestoreIsOneJournalledChangeAndCanBeRepeated(t *testing.T) {
	s, tenant := populated(t)
	key, copies := tenant.Keys[0], only(origin, s.backUp())
	require.Equal(t, "ok", s.send(key, origin, "del www", "add www CNAME a", "add a TXT a"))
	changed, serial := s.records(origin), s.serial()

	assert.Equal(t, "z.test. +1 -2", s.restore(copies, restore.Options{DryRun: true}))
	s.failStore.Store(true)
	assert.Contains(t, s.restore(copies, restore.Options{}), "cannot write to its store")
	s.failStore.Store(false)
	require.Equal(t, changed, s.records(origin))

	assert.Equal(t, "z.test. +1 -2", s.restore(copies, restore.Options{SerialGap: 1000}))
	s.restart()
	assert.Empty(t, s.restore(copies, restore.Options{SerialGap: 1000}))
	assert.Equal(t, www, s.records(origin))
	assert.Equal(t, serial+1, s.serial(), "a store that was not lost needs no gap")
	assert.Contains(t, strings.Join(s.history(key), "\n"), fmt.Sprintf("by=restore NOERROR serial %d (+1 -2)", serial+1))
}

func TestARestoreIntoANewStoreEndsAboveTheLostSerials(t *testing.T) {
	lost, tenant := pointing(t)
	for i := range 5 {
		require.Equal(t, "ok", lost.send(tenant.Keys[0], origin, "del www", fmt.Sprint("add www A 192.0.2.", 5-i)))
	}
	copies := lost.backUp()

	s := newServer(t)
	s.feed("start", tenant)
	require.Less(t, s.serial(), lost.serial())
	assert.NotContains(t, s.restore(copies, restore.Options{SerialGap: 1000}), "adopt")
	s.restart()
	assert.Empty(t, s.restore(copies, restore.Options{SerialGap: 1000}))
	for _, zone := range []string{origin, reverse, reverse6} {
		assert.Equal(t, lost.records(zone), s.records(zone))
		assert.Equal(t, lost.serialOf(zone)+1001, s.serialOf(zone))
	}
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "del www"))
	assert.Empty(t, s.pointers(reverse), "the PTR is still a derived one")
}

func TestARestoreIntoAnOldCopyOfTheStoreAlsoStepsOverLostSerials(t *testing.T) {
	s, tenant := populated(t)
	old := s.fs.CrashClone(vfs.CrashCloneCfg{})
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add a TXT a"))
	copies, serial := only(origin, s.backUp()), s.serial()
	s.fs = old
	s.restart()
	assert.Equal(t, "z.test. +1 -0", s.restore(copies, restore.Options{SerialGap: 1000}))
	assert.Empty(t, s.restore(copies, restore.Options{SerialGap: 1000}))
	assert.Equal(t, serial+1001, s.serial())
}

func TestRecordsGoBackOnlyToTheirOwnTenant(t *testing.T) {
	s, tenant := populated(t)
	require.Equal(t, "ok", s.send(tenant.Keys[0], reverse, "add 1 PTR www.z.test."))
	copies := s.backUp()
	s.feed("", s.deletion())
	assert.Contains(t, s.restore(only(origin, copies), restore.Options{Adopt: true}), "does not have this zone")

	s.feed("", s.tenant(origin), s.tenant("other.test.", reverse))
	assert.Contains(t, s.restore(copies, restore.Options{}), "add -adopt")
	assert.Empty(t, s.records(origin))
	assert.Contains(t, s.restore(copies, restore.Options{Adopt: true}), "now belongs to that of other.test.")
	assert.Equal(t, www, s.records(origin))
	assert.Empty(t, s.records(reverse))
}

func TestDerivedPTRsFollowWhateverIsRestored(t *testing.T) {
	s, tenant := pointing(t)
	key := tenant.Keys[0]
	require.Equal(t, "ok", s.send(key, origin, "add a A 192.0.2.1"))
	require.Equal(t, "ok", s.send(key, reverse, "add 9 PTR own.z.test."))
	copies := s.backUp()
	require.Equal(t, "ok", s.send(key, origin, "del a", "add b A 192.0.2.2"))

	s.restore(only(reverse, copies), restore.Options{})
	assert.Equal(t, "2 60 PTR b; 9 60 PTR own", s.pointers(reverse))
	outcomes := strings.Split(s.restore(only(origin, copies), restore.Options{}), "; ")
	assert.ElementsMatch(t, []string{reverse + " +1 -1", "z.test. +1 -1"}, outcomes)
	assert.Equal(t, "1 60 PTR a; 9 60 PTR own", s.pointers(reverse))

	tenant.AutoPTR = false
	s.feed("", tenant)
	s.restore(copies, restore.Options{})
	assert.Equal(t, "9 60 PTR own", s.pointers(reverse))
}

func TestDelegationsToOwnZonesStayTheServers(t *testing.T) {
	s, tenant := populated(t)
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add new CNAME www", "add own NS far.test."))
	s.give(&tenant, "old.z.test.")
	copies := only(origin, s.backUp())
	s.takeLast(&tenant)
	s.give(&tenant, "new.z.test.")
	s.restore(copies, restore.Options{})
	assert.Equal(t, "new 300 NS ns.test.; own 60 NS far.test.; "+www, s.records(origin))
}

func TestLeasesEndWhenTheyWouldHaveUnlessExtended(t *testing.T) {
	s, tenant := populated(t)
	require.Equal(t, "ok", s.sendLeased(tenant.Keys[0], minute, origin, "add a TXT a"))
	copies := only(origin, s.backUp())
	const both = `a 60 TXT "a"; ` + www
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "del a"))
	s.restore(copies, restore.Options{})
	assert.Equal(t, both, s.after(59*time.Second))
	assert.Equal(t, www, s.after(2*time.Second))

	assert.Equal(t, 1, s.Restorer.Restore(copies, restore.Options{})[0].Lapsed)
	assert.Equal(t, www, s.records(origin))
	s.restore(copies, restore.Options{ExtendLeases: time.Hour})
	assert.Equal(t, both, s.after(time.Hour-time.Second))
	assert.Equal(t, www, s.after(2*time.Second))
}

func TestADeletedTenantsRecordsMergeIntoItsNextLifeForSevenDays(t *testing.T) {
	s, tenant := populated(t)
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add www TXT old", "add a TXT old", "add b CNAME www"))
	s.feed("", s.deletion())
	s.advance(zoneset.Retention - time.Minute)
	s.restart()
	s.sink().Polled(nil)
	tenant = s.tenant(origin)
	s.feed("", tenant)
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add www TXT new", "add a CNAME www", "add c TXT new"))

	var copies []restore.Copy
	for _, info := range s.Restorer.Deleted() {
		z, err := s.store.Records(info)
		require.NoError(t, err)
		copies = append(copies, restore.Copy{Info: info, Zone: z})
	}
	for _, added := range []int{2, 0} {
		o := s.Restorer.Restore(only(origin, copies), restore.Options{Merge: true, Adopt: true})[0]
		assert.Equal(t, []int{added, 0, 2}, []int{o.Added, o.Removed, o.Kept})
	}
	assert.Equal(t, `a 60 CNAME www; b 60 CNAME www; c 60 TXT "new"; `+www+`; www 60 TXT "new"`, s.records(origin))
	s.advance(2 * time.Minute)
	s.sink().Polled(nil)
	assert.Empty(t, s.Restorer.Deleted())
}

func TestASnapshotNeverHoldsHalfACommit(t *testing.T) {
	s, tenant := pointing(t)
	var writer sync.WaitGroup
	defer writer.Wait()
	const updates = 200
	writer.Go(func() {
		for i := range updates {
			assert.Equal(t, "ok", s.send(tenant.Keys[0], origin, fmt.Sprintf("add h%d A 192.0.2.%[1]d", i)))
		}
	})
	for addresses := 0; addresses < updates && !t.Failed(); {
		_, copies := s.Restorer.Snapshot()
		addresses = only(origin, copies)[0].Zone.Usage().Records
		require.Equal(t, addresses, only(reverse, copies)[0].Zone.Usage().Records)
	}
}

func TestARestoreIsHeldToTheServersLimitsButNotTheTenants(t *testing.T) {
	s, tenant := populated(t)
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add a TXT a"))
	copies := only(origin, s.backUp())
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "del a"))
	tenant.MaxRecords = 1
	s.feed("", tenant)
	assert.Equal(t, "z.test. +1 -0", s.restore(copies, restore.Options{}))

	edit, filler := copies[0].Zone.Edit(), zone.Record{Data: strings.Repeat("x", 60_000)}
	for i := range quota.MaxZoneBytes/len(filler.Data) + 1 {
		edit.At(dnsname.MustParse(fmt.Sprint(i, ".", origin))).Put(dns.TypeNULL, 1, filler)
	}
	copies[0].Zone = edit.Finish().After
	assert.Contains(t, s.restore(copies, restore.Options{}), "a zone holds at most")
}
