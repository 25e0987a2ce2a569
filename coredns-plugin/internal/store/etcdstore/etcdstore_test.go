package etcdstore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/lineage"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/pebblestore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/storetest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// startEtcd runs one member with etcd's default limits.
func startEtcd(t *testing.T) *clientv3.Client {
	config, anyPort := embed.NewConfig(), []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config.Dir, config.ZapLoggerBuilder, config.EnableGRPCGateway = t.TempDir(), embed.NewZapLoggerBuilder(zap.NewNop()), false
	config.ListenClientUrls, config.AdvertiseClientUrls, config.ListenPeerUrls, config.AdvertisePeerUrls = anyPort, anyPort, anyPort,
		anyPort
	config.InitialCluster, config.TickMs, config.UnsafeNoFsync = config.InitialClusterFromName(config.Name), 10, true
	member, err := embed.StartEtcd(config)
	require.NoError(t, err)
	t.Cleanup(member.Close)
	<-member.Server.ReadyNotify()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{"http://" + member.Clients[0].Addr().String()}, Logger: zap.NewNop()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

type testLog struct{ *testing.T }

func (l testLog) Infof(format string, args ...any)  { l.Logf(format, args...) }
func (l testLog) Errorf(format string, args ...any) { l.Logf(format, args...) }

// server is a Store with what it has loaded and taken in.
type server struct {
	*Store
	t     *testing.T
	zones map[store.ID]*zone.Zone
}

func open(t *testing.T, etcd *clientv3.Client, prefix string, fs vfs.FS) *server {
	local, err := pebblestore.Open(fs, "/records", t.Logf)
	require.NoError(t, err)
	shared, err := Open(Config{Endpoints: etcd.Endpoints()[0], Prefix: prefix}, local, testLog{t})
	require.NoError(t, err)
	t.Cleanup(func() { _ = shared.Close() })
	s := &server{shared, t, map[store.ID]*zone.Zone{}}
	require.NoError(t, s.Load(func(info store.Info, z *zone.Zone) { s.zones[info.ID] = z }))
	return s
}

func (s *server) catchUp() {
	require.NoError(s.t, s.CatchUp(func(batch store.Batch) {
		for _, c := range batch.Changes {
			if c.Zone == nil {
				continue
			}
			if c.Whole || s.zones[c.ID] == nil {
				s.zones[c.ID] = c.Zone
			}
			s.zones[c.ID] = s.zones[c.ID].With(c.Zone.Head(), c.Writes)
		}
	}))
}

// current returns once the server has every commit that was made before.
func (s *server) current() *server {
	require.Eventually(s.t, func() bool {
		s.catchUp()
		return s.Commit(store.Batch{}) == nil
	}, time.Minute, time.Millisecond)
	return s
}

func (s *server) requireDown(why error) {
	require.Eventually(s.t, func() bool {
		return errors.Is(s.replica.snapshot().down, why)
	}, time.Minute, time.Millisecond)
	require.ErrorIs(s.t, s.Commit(store.Batch{}), store.ErrDown)
}

func put(f *storetest.Fixture, lines ...string) {
	require.NoError(f.T, f.Commit(dnstest.Put(f.T, f.Zone, lines...)))
}

func big(name string) string {
	return fmt.Sprintf(`%s TYPE65280 \# 50000 %s`, name, strings.Repeat("ab", 50000))
}

// Each restart loses the whole local copy, so that all must come from etcd.
func TestItKeepsTheContract(t *testing.T) {
	etcd := startEtcd(t)
	storetest.Run(t, func(t *testing.T) func() store.Store {
		prefix := "/" + rand.Text()
		return func() store.Store { return open(t, etcd, prefix, vfs.NewMem()).current().Store }
	})
}

func TestACommitGoesInOnlyOnTheNewestState(t *testing.T) {
	etcd := startEtcd(t)
	a, b := open(t, etcd, "/p", vfs.NewMem()).current(), open(t, etcd, "/p", vfs.NewMem()).current()
	f := storetest.NewFixture(t, a)
	b.current()
	stale := &storetest.Fixture{T: t, Store: b, Info: f.Info, Zone: b.zones[f.Info.ID]}
	put(f, "a TXT first")

	require.ErrorIs(t, b.Commit(store.Batch{}), store.ErrBehind, "nor is a read confirmed")
	require.ErrorIs(t, stale.Commit(dnstest.Put(t, stale.Zone, "b TXT lost")), store.ErrBehind)
	b.catchUp()
	assert.Equal(t, []string{`a 60 TXT "first"`}, dnstest.Dump(b.zones[f.Info.ID]), "ErrBehind comes with the news")
	put(f, "c TXT after") // although b holds the turn, and never uses it
	assert.Equal(t, dnstest.Dump(f.Zone), dnstest.Dump(b.current().zones[f.Info.ID]))
}

func TestTheLogIsTrimmedAndALateServerLoadsTheCheckpoint(t *testing.T) {
	etcd, disk := startEtcd(t), vfs.NewMem()
	a, away := open(t, etcd, "/p", vfs.NewMem()).current(), open(t, etcd, "/p", disk)
	f := storetest.NewFixture(t, a)
	put(f, "gone TXT soon")
	shortLived := store.Info{ID: 8, Pool: "p", Name: f.Info.Name, Tenant: f.Info.Tenant}
	creation := store.Change{ID: 8, Info: new(shortLived), Zone: dnstest.Zone(t)}
	require.NoError(t, a.Commit(store.Batch{Changes: []store.Change{creation}, Meta: lineage.New(nil).Next()}))
	require.NoError(t, away.current().Close())

	shortLived.DeletedAt, shortLived.Purged, shortLived.Forgotten = time.Unix(9, 0), true, true
	require.NoError(t, a.Commit(store.Batch{Changes: []store.Change{{ID: 8, Info: &shortLived}}}))
	edit := f.Zone.Edit()
	edit.At(dnstest.Name("gone")).Clear()
	require.NoError(t, f.Commit(edit.Finish()))
	count := func(dir string) int64 {
		reply, err := etcd.Get(t.Context(), "/p"+dir, clientv3.WithPrefix(), clientv3.WithCountOnly())
		require.NoError(t, err)
		return reply.Count
	}
	for round := 0; count(numbered("/log/", 4)) > 0; round++ {
		require.Less(t, round, 50, "the log is never trimmed")
		var lines []string
		for i := range 20 { // more than etcd takes in a request
			lines = append(lines, big(fmt.Sprint("h", i)))
		}
		edit := dnstest.Put(t, f.Zone, lines...).Reopen()
		for i := range 20 {
			edit.At(dnstest.Name(fmt.Sprint("h", i))).Put(65280, uint32(round), zone.Record{Data: strings.Repeat("\xab", 50000)})
		}
		require.NoError(t, f.Commit(edit.Finish()))
	}
	for _, late := range []*server{open(t, etcd, "/p", disk), open(t, etcd, "/p", vfs.NewMem())} {
		stored, err := late.current().Records(f.Info)
		require.NoError(t, err)
		assert.True(t, stored.Head() == f.Zone.Head() && stored.Usage() == f.Zone.Usage() && stored.Node(dnstest.Name("gone")) == "")
		_, err = late.Records(shortLived)
		assert.Error(t, err, "a zone that the checkpoint lacks is gone")
	}
}

func TestRecordsMoveToEtcdAndAreNeverWrittenOver(t *testing.T) {
	etcd := startEtcd(t)
	alone := func(line string) (vfs.FS, *storetest.Fixture) {
		disk := vfs.NewMem()
		local, err := pebblestore.Open(disk, "/records", t.Logf)
		require.NoError(t, err)
		f := storetest.NewFixture(t, local)
		put(f, line)
		require.NoError(t, local.Close())
		return disk, f
	}
	disk, f := alone("a TXT moved")
	first := open(t, etcd, "/p", disk).current()
	second := open(t, etcd, "/p", vfs.NewMem()).current()
	assert.Equal(t, f.Zone.Head(), second.zones[f.Info.ID].Head())
	assert.Equal(t, dnstest.Dump(f.Zone), dnstest.Dump(second.zones[f.Info.ID]))

	otherDisk, other := alone("b TXT another")
	foreign := open(t, etcd, "/p", otherDisk)
	foreign.requireDown(errForeign)
	foreign.catchUp()
	assert.Equal(t, dnstest.Dump(other.Zone), dnstest.Dump(foreign.zones[f.Info.ID]))
	require.NoError(t, foreign.Close())

	// As after etcd was restored from a snapshot.
	head, err := etcd.Get(t.Context(), "/p/head")
	require.NoError(t, err)
	require.NoError(t, second.Close())
	f.Store = first
	put(f, "c TXT later")
	_, err = etcd.Put(t.Context(), "/p/head", string(head.Kvs[0].Value))
	require.NoError(t, err)
	first.requireDown(errDiverged)

	_, err = etcd.Delete(t.Context(), "/p/", clientv3.WithPrefix())
	require.NoError(t, err)
	first.current()
	assert.Equal(t, dnstest.Dump(f.Zone), dnstest.Dump(open(t, etcd, "/p", vfs.NewMem()).current().zones[f.Info.ID]))
}
