package etcdstore

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/storetest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

var record = flag.String("record", "", "write what this release stores to a new fixture of this name")

var fixtureMark = store.FeedMark{Version: "v", Time: time.Unix(5, 0).UTC(), PoolTime: time.Unix(4, 0).UTC()}

// fixtureExtras is what format 2 added. The receipt never expires.
var fixtureExtras = store.Batch{Receipts: []store.Receipt{storetest.Receipt(1<<40, 5)}, Meta: map[string]string{"key": "value"}}

func contents(t *testing.T, etcd *clientv3.Client) map[string][]byte {
	reply, err := etcd.Get(t.Context(), "/p/", clientv3.WithPrefix())
	require.NoError(t, err)
	all := map[string][]byte{}
	for _, kv := range reply.Kvs {
		all[string(kv.Key)] = kv.Value
	}
	return all
}

// recordFixture leaves a checkpoint in parts, and two commits after it.
func recordFixture(t *testing.T, etcd *clientv3.Client) {
	s := open(t, etcd, "/p", vfs.NewMem()).current()
	f := storetest.NewFixture(t, s)
	put(f, "@ TXT apex", "a A 192.0.2.1")
	_, err := etcd.Delete(t.Context(), "/p/", clientv3.WithPrefix())
	require.NoError(t, err)
	s.current()
	edit := f.Zone.Edit()
	edit.At(dnstest.Name("a")).Clear()
	edit.At(dnstest.Name("b")).Put(1, 30, zone.Record{Data: "\xc0\x00\x02\x02", Expires: 99, Derived: true})
	require.NoError(t, f.Commit(edit.Finish()))
	f.Info.Feed = &fixtureMark
	last := fixtureExtras
	last.Changes = []store.Change{{ID: f.Info.ID, Info: &f.Info}}
	require.NoError(t, s.Commit(last))

	text, err := json.MarshalIndent(contents(t, etcd), "", " ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(*record, append(text, '\n'), 0o600))
}

func fixture(t testing.TB, version int) (keys map[string][]byte) {
	text, err := os.ReadFile(fmt.Sprintf("testdata/format%d.json", version))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &keys))
	return keys
}

func TestWhatEachFormatStoredOpensWholeAndANewerFormatIsLeftAlone(t *testing.T) {
	if *record != "" {
		recordFixture(t, startEtcd(t))
		return
	}
	for version := 1; version <= format; version++ {
		t.Run(fmt.Sprint(version), func(t *testing.T) { testFixture(t, version) })
	}
}

func testFixture(t *testing.T, version int) {
	etcd := startEtcd(t)
	for key, value := range fixture(t, version) {
		_, err := etcd.Put(t.Context(), key, string(value))
		require.NoError(t, err)
	}
	s := open(t, etcd, "/p", vfs.NewMem()).current()
	var loaded int
	require.NoError(t, s.Load(func(info store.Info, z *zone.Zone) {
		loaded++
		want := store.Info{ID: 7, Pool: "p", Name: z.Apex(), Tenant: z.Apex(), GrantedAt: time.Unix(1, 2).UTC(), Feed: &fixtureMark}
		assert.Equal(t, want, info)
		assert.Equal(t, dnstest.Spec.Head(3), z.Head())
		assert.Equal(t, []string{`@ 60 TXT "apex"`, "b 30 A 192.0.2.2"}, dnstest.Dump(z))
		for r := range z.Set(dnstest.Name("b"), 1).Records() {
			assert.True(t, r.Expires == 99 && r.Derived)
		}
		var serials []uint32
		for e, err := range s.Journal(info.ID, info.Name) {
			require.NoError(t, err)
			serials = append(serials, e.To)
		}
		assert.Equal(t, []uint32{3, 2}, serials)
	}))
	assert.Equal(t, 1, loaded)
	if version == 1 {
		require.NoError(t, s.Commit(fixtureExtras), "the log goes on in the new format")
		s = open(t, etcd, "/p", vfs.NewMem()).current()
	}
	assert.True(t, storetest.HasReceipt(t, s, fixtureExtras.Receipts[0]))
	meta, err := s.Meta()
	require.NoError(t, err)
	assert.Equal(t, fixtureExtras.Meta, meta)
	require.NoError(t, s.Close())

	newer := strings.Replace(string(contents(t, etcd)["/p/head"]), fmt.Sprint(`"format":`, format), fmt.Sprint(`"format":`, format+1), 1)
	_, err = etcd.Put(t.Context(), "/p/head", newer)
	require.NoError(t, err)
	_, err = etcd.Delete(t.Context(), "/p/turn")
	require.NoError(t, err)
	before := contents(t, etcd)
	s = open(t, etcd, "/p", vfs.NewMem())
	s.requireDown(errNewer)
	assert.Equal(t, before, contents(t, etcd))
}

func FuzzWhatIsReadFromEtcdIsRefusedOrUsable(f *testing.F) {
	for _, value := range fixture(f, format) {
		f.Add(value)
		if e, err := parseEntry(value); err == nil {
			f.Add(e.body)
		}
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		if e, err := parseEntry(value); err == nil {
			again, err := parseEntry([]byte(e.value()))
			require.NoError(t, err)
			require.Equal(t, e.position, again.position)
		}
		batch, _ := parseBody(value)
		for _, c := range batch.Changes {
			body, err := appendChange(nil, c)
			require.NoError(t, err)
			again, err := parseBody(body)
			require.NoError(t, err)
			require.Equal(t, c.Writes, again.Changes[0].Writes)
			require.Equal(t, c.Journal, again.Changes[0].Journal)
			if c.Zone != nil {
				z := c.Zone.With(c.Zone.Head(), c.Writes)
				require.Equal(t, z.Head().Serial(), c.Zone.Head().Serial())
			}
		}
	})
}
