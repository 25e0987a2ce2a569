// Package coretest gives the tests of the core's parts what they rest on: a committer on a store in memory, and zones in it.
package coretest

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/commit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/pebblestore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Pool is where CreateZones puts zones.
const Pool = "default"

// Start is the time of every commit and every grant.
var Start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// Now is a clock that stands at Start.
func Now() time.Time { return Start }

// Log is a serverlog.Logger that keeps its lines.
type Log struct {
	mu    sync.Mutex
	lines []string
}

func (l *Log) InfoLines(lines []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, strings.TrimSuffix(string(lines), "\n"))
}

func (l *Log) Infof(format string, args ...any)    { l.InfoLines(fmt.Appendf(nil, format, args...)) }
func (l *Log) Warningf(format string, args ...any) { l.Infof(format, args...) }
func (l *Log) Errorf(format string, args ...any)   { l.Infof(format, args...) }

// Count says how often a text has been logged.
func (l *Log) Count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(strings.Join(l.lines, "\n"), text)
}

// Store returns a real, empty store in memory.
func Store(t testing.TB) store.Store {
	s, err := pebblestore.Open(vfs.NewMem(), "/records", t.Logf)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// Committer opens a store.
func Committer(t testing.TB, s store.Store) *commit.Committer {
	c, err := commit.Open(s, &Log{}, Now)
	require.NoError(t, err)
	return c
}

// Commit stores what fill puts in a batch.
func Commit(t testing.TB, c *commit.Committer, fill func(*commit.Batch)) {
	require.NoError(t, c.Exclusively(func(commitBatch func(*commit.Batch) error) error {
		var b commit.Batch
		fill(&b)
		return commitBatch(&b)
	}))
}

// CreateZones gives empty zones to the tenant that owns the first, and returns that one.
func CreateZones(t testing.TB, c *commit.Committer, names ...string) *zoneset.Zone {
	tenant := dnsname.MustParse(names[0])
	Commit(t, c, func(b *commit.Batch) {
		for _, text := range names {
			info := store.Info{ID: store.ID(rand.Uint64()), Pool: Pool, Name: dnsname.MustParse(text), Tenant: tenant, GrantedAt: Start}
			b.Create(info, zone.New(info.Name, dnstest.Spec.Head(1)), nil)
		}
	})
	return c.Zones.Pool(Pool).Index().Zone(tenant)
}

// Put returns the edit that adds zone-file lines to a zone, as the batch has it.
func Put(t testing.TB, b *commit.Batch, z *zoneset.Zone, lines ...string) commit.Edit {
	return commit.Edit{Zone: z, Result: dnstest.Put(t, b.Current(z), lines...)}
}

// Secret is that of every key that Tenant makes.
const Secret = "the secret"

// Tenant is the feed's entry for the tenant of CreateZones. Its one key is named as its own zone is.
func Tenant(names ...string) *feedcache.Tenant {
	t := feed.Tenant{Zone: dnsname.MustParse(names[0])}
	for _, text := range names {
		t.Zones = append(t.Zones, feed.Zone{Name: dnsname.MustParse(text), CreatedAt: Start})
	}
	t.Keys = []feed.Key{{Name: t.Zone, Algorithm: dnsname.MustParse(dns.HmacSHA256), Secret: []byte(Secret), Transfer: true}}
	return &feedcache.Tenant{Tenant: t, Listed: true}
}

// Changed is what a page that lists these tenants changes in the saved feed.
func Changed(tenants ...*feedcache.Tenant) feedcache.Pool {
	changed := feedcache.Pool{Tenants: map[dnsname.Name]*feedcache.Tenant{}, Keys: feedcache.Keys{}}
	for _, t := range tenants {
		changed.Tenants[t.Zone] = t
		for _, key := range t.Keys {
			changed.Keys.Set(t.Zone, key.Name, &feedcache.Key{Spec: key})
		}
	}
	return changed
}

// Sign signs a message at Start, and returns it as the sockets would pass it on.
func Sign(t testing.TB, m *dns.Msg, keyName, secret string) (*wire.Message, *tsig.Signature) {
	m.SetTsig(keyName, dns.HmacSHA256, 300, Start.Unix())
	raw, _, err := dns.TsigGenerate(m, base64.StdEncoding.EncodeToString([]byte(secret)), "", false)
	require.NoError(t, err)
	parsed := dnstest.Parse(t, raw)
	sig, err := tsig.Find(parsed)
	require.NoError(t, err)
	return parsed, sig
}
