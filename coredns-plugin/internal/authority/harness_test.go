package authority

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/coretest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/keyring"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/poller"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/provision"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/pebblestore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const (
	origin  = dnstest.Origin
	reverse = "2.0.192.in-addr.arpa."

	catalogZone = "default.test.catalog.invalid."
)

var (
	errInjected = errors.New("injected")
	client      = netip.MustParseAddr("192.0.2.200")
)

// server is an Authority on the real store and cache, with a clock, a feed and faults that the test controls.
type server struct {
	*Authority
	t           *testing.T
	dir         string
	fs          *vfs.MemFS
	persistKeys bool
	// wrapStore, if set, gives the next start another store around the real one.
	wrapStore func(store.Store) store.Store
	// wrapCache is the same for the saved feed.
	wrapCache func(provision.Cache) provision.Cache
	store     store.Store
	cache     *feedcache.Cache
	stop      func()

	clock                atomic.Int64 // Unix nanoseconds
	failStore, failCache atomic.Bool
	beforeSave           func()
	pages                int

	log coretest.Log
}

type faultyStore struct {
	store.Store
	fail *atomic.Bool
}

func (s faultyStore) Commit(batch store.Batch) error {
	if s.fail.Load() {
		return errInjected
	}
	return s.Store.Commit(batch)
}

type faultyCache struct {
	provision.Cache
	fail   *atomic.Bool
	before *func()
}

func (c faultyCache) Save(pool string, changed feedcache.Pool) error {
	if *c.before != nil {
		(*c.before)()
	}
	if c.fail.Load() {
		return errInjected
	}
	return c.Cache.Save(pool, changed)
}

func newServer(t *testing.T) *server {
	s := &server{t: t, dir: t.TempDir(), fs: vfs.NewCrashableMem(), persistKeys: true, stop: func() {}}
	s.clock.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	s.restart()
	t.Cleanup(func() { s.stop() })
	return s
}

// restart cuts the power, and starts again with OpenBao away.
func (s *server) restart() {
	s.fs = s.fs.CrashClone(vfs.CrashCloneCfg{})
	s.startOn(s.fs)
}

func (s *server) startOn(fs vfs.FS) {
	s.stop()
	records, err := pebblestore.Open(fs, "/records", s.t.Logf)
	require.NoError(s.t, err)
	cache, err := feedcache.Open(s.dir, s.persistKeys)
	require.NoError(s.t, err)
	s.store, s.cache = faultyStore{records, &s.failStore}, cache
	if s.wrapStore != nil {
		s.store = s.wrapStore(s.store)
	}
	var saved provision.Cache = faultyCache{cache, &s.failCache, &s.beforeSave}
	if s.wrapCache != nil {
		saved = s.wrapCache(saved)
	}
	a, err := Open(Config{Store: s.store, Cache: saved, Log: &s.log, Now: s.now})
	require.NoError(s.t, err)
	s.Authority = a
	s.stop = func() {
		a.Stop()
		require.NoError(s.t, errors.Join(records.Close(), cache.Close()))
	}
	a.Provisioner.Serve([]string{"default"})
}

// follow polls source, at start and then only early.
func (s *server) follow(source func(version string) (*feed.Page, error)) {
	s.Follow([]string{"default"}, func(string) poller.Source {
		return func(_ context.Context, q feed.Query) (*feed.Page, error) { return source(q.Version) }
	}, time.Hour)
}

func (s *server) now() time.Time { return time.Unix(0, s.clock.Load()).UTC() }

func (s *server) advance(d time.Duration) time.Time {
	s.clock.Add(int64(d))
	return s.now()
}

func (s *server) logged(text string) int { return s.log.Count(text) }

// tenant is a new life of the tenant that owns the first zone, with a key of that name.
func (s *server) tenant(zones ...string) feed.Tenant {
	at := s.advance(time.Millisecond)
	t := feed.Tenant{Zone: dnsname.MustParse(zones[0]), UpdatedAt: at}
	for _, z := range zones {
		t.Zones = append(t.Zones, feed.Zone{Name: dnsname.MustParse(z), CreatedAt: at})
	}
	t.Keys = []feed.Key{s.key(zones[0])}
	return t
}

func (s *server) key(name string) feed.Key {
	return feed.Key{
		Name: dnsname.MustParse(name), Algorithm: dnsname.MustParse(dns.HmacSHA256),
		Secret: []byte(s.advance(time.Nanosecond).String()), Transfer: true,
	}
}

func (s *server) deletion() feed.Tenant {
	return feed.Tenant{Zone: dnsname.MustParse(origin), DeletedAt: s.advance(time.Millisecond)}
}

func (s *server) page(reset feed.Reset, tenants ...feed.Tenant) *feed.Page {
	s.pages++
	spec := dnstest.Spec
	return &feed.Page{
		Format: 1, Version: fmt.Sprint("v", s.pages), Reset: reset, Time: s.advance(time.Millisecond), Tenants: tenants,
		Pool: &feed.Pool{
			Nameservers: spec.Nameservers, Primary: spec.Primary, Hostmaster: spec.Hostmaster, TTL: spec.TTL,
			CatalogZone: dnsname.MustParse(catalogZone),
		},
	}
}

func (s *server) sink() poller.Sink { return s.Provisioner.Sink("default") }

func (s *server) version() string { return s.sink().Query().Version }

func (s *server) savedFeed() *feedcache.Pool {
	saved, err := s.cache.Load()
	require.NoError(s.t, err)
	return saved["default"]
}

func (s *server) zones() *zoneset.Index { return s.committer.Zones.Pool("default").Index() }

func (s *server) take(page *feed.Page) error {
	_, err := s.sink().Apply(page)
	return err
}

func (s *server) feed(reset feed.Reset, tenants ...feed.Tenant) {
	require.NoError(s.t, s.take(s.page(reset, tenants...)))
}

// request signs m with k, and returns it as the server has authenticated it.
func (s *server) request(k feed.Key, m *dns.Msg) *dnsrequest.Request {
	m.SetTsig(k.Name.String(), k.Algorithm.String(), 300, s.now().Unix())
	raw, _, err := dns.TsigGenerate(m, base64.StdEncoding.EncodeToString(k.Secret), "", false)
	require.NoError(s.t, err)
	return s.authenticate(dnstest.Parse(s.t, raw))
}

func (s *server) authenticate(m *wire.Message) *dnsrequest.Request {
	sig, err := tsig.Find(m)
	require.NoError(s.t, err)
	request, _ := s.Intake.Authenticate(m, sig, client, true)
	return request
}

// admit is request for a test that needs only the message and the key, which is nil if the signature is refused.
func (s *server) admit(k feed.Key, m *dns.Msg) (*wire.Message, *keyring.Key) {
	request := s.request(k, m)
	return request.Message, request.Key
}

// submit returns "ok", "notauth", or the name of the rule that refused the update.
func (s *server) submit(request *dnsrequest.Request, lease update.Lease) string {
	if request.Key == nil {
		return "notauth"
	}
	outcome := make(chan *refusal.Refusal, 1)
	s.Intake.Submit(request, lease, func(refused *refusal.Refusal) { outcome <- refused })
	if refused := <-outcome; refused != nil {
		return refused.Rule.Name
	}
	return "ok"
}

// send signs and submits an update.
func (s *server) send(k feed.Key, zone string, lines ...string) string {
	return s.sendLeased(k, update.Lease{}, zone, lines...)
}

func (s *server) sendLeased(k feed.Key, lease update.Lease, zone string, lines ...string) string {
	return s.submit(s.request(k, dnstest.Update(s.t, zone, lines...)), lease)
}

// records is a zone's content, or "gone".
func (s *server) records(zone string) string {
	z := s.Views.Find(dnsname.MustParse(zone), views.Asker{})
	if z == nil {
		return "gone"
	}
	return strings.Join(dnstest.Dump(z), "; ")
}

func (s *server) serial() uint32 { return s.serialOf(origin) }

func (s *server) serialOf(zone string) uint32 {
	return s.Views.Find(dnsname.MustParse(zone), views.Asker{}).Head().Serial()
}

const www = "www 60 A 192.0.2.1"

// populated is a server with one tenant, who has published www.
func populated(t *testing.T) (*server, feed.Tenant) {
	s := newServer(t)
	tenant := s.tenant(origin, reverse)
	s.feed("start", tenant)
	require.Equal(t, "ok", s.send(tenant.Keys[0], origin, "add "+www))
	return s, tenant
}
