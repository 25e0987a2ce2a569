package authority

import (
	"archive/zip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/backup"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/restore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/pebblestore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// testdata/format1-data-dir.zip is a data_dir as v0.1.0 left it at a loss of power, with the last update only in Pebble's
// log. testdata/format1-backup is a backup of the same moment. Neither ever changes: a new format gets new ones.
var format1Time = time.Date(2030, 1, 9, 0, 0, 1, 0, time.UTC)

const (
	format1Serial  = 1894147204
	format1Records = `a\.b 60 TYPE65280 \# 2 00ff; ` + www + "; child 300 NS ns.test."
)

func format1Key(name, secret string) feed.Key {
	return feed.Key{Name: dnsname.MustParse(name), Algorithm: dnsname.MustParse(dns.HmacSHA256), Secret: []byte("secret of " + secret)}
}

func openFormat1(t *testing.T) *server { return openDataDir(t, "testdata/format1-data-dir.zip") }

func openDataDir(t *testing.T, fixture string) *server {
	archive, err := zip.OpenReader(fixture)
	require.NoError(t, err)
	defer archive.Close()
	s := &server{t: t, dir: t.TempDir()}
	s.clock.Store(format1Time.UnixNano())
	require.NoError(t, os.CopyFS(s.dir, archive))
	cache, err := feedcache.Open(s.dir, true)
	require.NoError(t, err)
	records, err := pebblestore.Open(vfs.Default, filepath.Join(s.dir, "records"), t.Errorf)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(records.Close(), cache.Close())) })
	s.Authority, err = Open(Config{Store: records, Cache: cache, Log: &s.log, Now: s.now})
	require.NoError(t, err)
	s.store, s.cache = records, cache
	s.Provisioner.Serve([]string{"default"})
	return s
}

// requireFormat1Records also lets the lease end, which shows that it and the mark of the derived PTR were kept.
func (s *server) requireFormat1Records() {
	require.Equal(s.t, format1Records+"; leased 60 A 192.0.2.2", s.after(9*time.Minute))
	require.Equal(s.t, "1 60 PTR www; 2 60 PTR leased; 9 60 PTR own", s.pointers(reverse))
	require.Equal(s.t, format1Records, s.after(time.Minute))
	require.Equal(s.t, "1 60 PTR www; 9 60 PTR own", s.pointers(reverse))
}

func TestRecordsOfTheFirstReleaseOpen(t *testing.T) {
	s, key := openFormat1(t), format1Key(origin, origin)
	require.EqualValues(t, format1Serial, s.serial())
	s.requireFormat1Records()
	assert.Subset(t, s.history(key), []string{
		"zone=z.test. by=zones NOERROR serial 1894147202 (+1 -0): add child.z.test. 300 NS ns.test.",
		"zone=z.test. key=z.test. from=192.0.2.200 NOERROR serial 1894147204 (+1 -0): add leased.z.test. 60 A 192.0.2.2",
	})
	assert.Equal(t, "apex", s.send(key, origin, "del child"))

	catalog := strings.Join(dnstest.Dump(s.zones().Catalog.Records()), "\n")
	assert.Contains(t, catalog, "PTR orphan.test.")
	assert.Equal(t, 4, strings.Count(catalog, " PTR "))

	deleted := s.Restorer.Deleted()
	require.Len(t, deleted, 1)
	kept, err := s.store.Records(deleted[0])
	require.NoError(t, err)
	assert.Equal(t, []string{`kept.deleted.test. 60 TXT "kept"`}, dnstest.Dump(kept))
	assert.Equal(t, "gone", s.records("deleted.test."))
	lastSerial, _ := s.zones().LastSerial(dnsname.MustParse("purged.test."))
	assert.EqualValues(t, 1893456002, lastSerial)
}

func TestTheSavedFeedOfTheFirstReleaseOpens(t *testing.T) {
	s := openFormat1(t)
	assert.Equal(t, "v8", s.version())
	s.feed("")
	assert.NotEmpty(t, s.version(), "no full listing is due")
	assert.Equal(t, 1, s.Provisioner.Measure()[0].Orphans)

	whole, own := format1Key("whole.", "whole."), format1Key("own.", "own.")
	assert.Equal(t, "ok", s.fetch(whole, catalogZone, client))
	assert.Equal(t, "source", s.fetch(whole, catalogZone, client.Next()))
	assert.Equal(t, "ok", s.fetch(own, origin, client))
	assert.Equal(t, "foreign_zone", s.fetch(own, "orphan.test.", client))

	scoped, rotated := format1Key("scoped.", "scoped."), format1Key(origin, "old")
	assert.Equal(t, "transfer", s.fetch(scoped, origin, client))
	assert.Equal(t, "scope", s.send(scoped, origin, "add t A 192.0.2.3"))
	assert.Equal(t, "scope", s.send(scoped, origin, "add t.t TXT t"))
	assert.Equal(t, "ok", s.send(scoped, origin, "add t TXT t"))
	assert.Equal(t, "ok", s.send(rotated, origin, "del leased"))
	assert.Equal(t, format1Records, s.after(2*time.Hour))
	assert.Equal(t, "notauth", s.send(scoped, origin, "del t"))
	assert.Equal(t, "notauth", s.send(rotated, origin, "del t"))

	policy := s.savedFeed().Tenants[dnsname.MustParse(origin)]
	assert.Equal(t, "[192.0.2.0/24] 20 1000 true",
		fmt.Sprint(policy.AllowUpdateFrom, policy.MaxRecords, policy.MaxUpdateRate, policy.AutoPTR))
}

// testdata/format1-guards.zip is the first fixture after a start, an update and the deletion of a key. That adds an
// identity, a receipt, a mark and a revoked secret, which format 1 has room for.
func TestWhatGuardsAgainstReplaysAndRestoresOpens(t *testing.T) {
	s, key := openDataDir(t, "testdata/format1-guards.zip"), format1Key(origin, origin)
	require.True(t, s.Views.Ready())
	assert.Equal(t, s.committer.Lineage.Mark().Position, s.savedFeed().State.Mark.Position)
	assert.NotEmpty(t, s.committer.Lineage.Mark().Store)
	assert.Equal(t, "replay", s.deliver(s.fixedUpdate(key)))

	tenant := s.savedFeed().Tenants[key.Name].Tenant
	scoped := format1Key("scoped.", "scoped.")
	s.feed(feed.UnknownHistory, withKeys(tenant, key, scoped))
	assert.Equal(t, "notauth", s.send(scoped, origin))
	assert.Equal(t, "ok", s.send(key, origin))
}

// fixedUpdate has the same bytes whenever it is made at the same time.
func (s *server) fixedUpdate(key feed.Key) *wire.Message {
	m := dnstest.Update(s.t, origin, "add once TXT once")
	m.Id = 1
	signed, _ := s.admit(key, m)
	return signed
}

func TestABackupOfTheFirstReleaseRestores(t *testing.T) {
	const dir = "testdata/format1-backup"
	manifest, err := backup.Open(dir)
	require.NoError(t, err)
	s := newServer(t)
	s.clock.Store(format1Time.UnixNano())
	tenant := feed.Tenant{Zone: dnsname.MustParse(origin), AutoPTR: true}
	var copies []restore.Copy
	for _, entry := range manifest.Zones {
		text, err := entry.Text(dir)
		require.NoError(t, err)
		z, err := backup.ReadZone(string(text), entry.Name)
		require.NoError(t, err)
		if entry.Tenant == tenant.Zone {
			copies = append(copies, restore.Copy{Info: entry.Info, Zone: z})
			tenant.Zones = append(tenant.Zones, feed.Zone{Name: entry.Name, CreatedAt: entry.GrantedAt})
		}
	}
	s.feed("start", tenant)
	s.restore(copies, restore.Options{SerialGap: 100})
	assert.EqualValues(t, format1Serial+101, s.serial())
	s.requireFormat1Records()
}
