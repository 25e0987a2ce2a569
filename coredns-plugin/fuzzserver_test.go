package tenantzone

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	golog "log"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"
	"github.com/coredns/coredns/plugin"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/authority"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/caddyhook"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/guard"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/poller"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store/pebblestore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const (
	ownReverse  = "2.0.192.in-addr.arpa."
	foreignZone = "y.test."
	signedChild = "lab." + dnstest.Origin // only in a signed pool
)

var (
	ownSecret = []byte("the secret of the fuzzed tenant.")
	// The server's clock stands still, so that a saved signature stays good and no lease ends.
	frozenTime = time.Unix(1800000000, 0)
)

// fuzzServer is the real listener, plugin and authority, on a store in memory. It serves two tenants.
type fuzzServer struct {
	*authority.Authority
	udp, tcp, other *dns.Conn
	buf             [dns.MaxMsgSize]byte
	fault           atomic.Pointer[string] // an error from the log, which is where a recovered panic goes
	notes           sync.Map               // the log's lines about the fast path
}

// openBackend is a backend whose data is open already.
type openBackend struct{ *backend }

func (openBackend) Open() error { return nil }
func (openBackend) Activate()   {}
func (openBackend) Close()      {}

var (
	fuzzBackend *backend

	registerFuzzed = sync.OnceFunc(func() {
		dnsserver.Directives = slices.Insert(dnsserver.Directives, slices.Index(dnsserver.Directives, "cache"), "fuzzed")
		plugin.Register("fuzzed", func(c *caddy.Controller) error {
			config := dnsserver.GetConfig(c)
			config.ListenHosts = []string{"127.0.0.1"}
			config.ReadTimeout, config.IdleTimeout = time.Hour, time.Hour
			caddyhook.Protect(c, guard.Guard{Cookies: processSecret()})
			caddyhook.Claim(c, openBackend{fuzzBackend})
			config.AddPlugin(func(plugin.Handler) plugin.Handler { return chainEnd{&handler{backend: fuzzBackend, block: config}} })
			return nil
		})
	})
)

// chainEnd counts the requests that come down the plugin chain.
type chainEnd struct{ *handler }

var chained atomic.Int64

func (h chainEnd) ServeDNS(ctx context.Context, w dns.ResponseWriter, r *dns.Msg) (int, error) {
	chained.Add(1)
	return h.handler.ServeDNS(ctx, w, r)
}

// newFuzzServer starts a Corefile in which ";" is a new line, PORT is where udp and tcp lead, and OTHER where other does.
// With a signing key, the pool is signed.
func newFuzzServer(f testing.TB, corefile string, signingKeys ...feed.SigningKey) *fuzzServer {
	s := &fuzzServer{}
	golog.SetOutput(s)
	f.Cleanup(func() { golog.SetOutput(os.Stderr) })
	s.openAuthority(f, signingKeys)

	fuzzBackend = &backend{Intake: s.Intake, dir: &dataDir{Authority: s.Authority}}
	fuzzBackend.opened.Store(s.Authority)
	registerFuzzed()
	dnsserver.Quiet, caddy.Quiet = true, true
	var instance *caddy.Instance
	var address, otherAddress string
	for try := 0; ; try++ { // a port may be taken for UDP
		address, otherAddress = freeAddress(f), freeAddress(f)
		port := func(address string) string { return strings.TrimPrefix(address, "127.0.0.1:") }
		text := strings.NewReplacer("PORT", port(address), "OTHER", port(otherAddress), ";", "\n").Replace(corefile)
		var err error
		instance, err = caddy.Start(caddy.CaddyfileInput{Contents: []byte(text), ServerTypeName: "dns"})
		if err == nil {
			break
		}
		require.Less(f, try, 10, err)
	}
	f.Cleanup(func() {
		require.Empty(f, instance.ShutdownCallbacks())
		require.NoError(f, instance.Stop())
	})

	dial := func(network, address string) *dns.Conn {
		conn, err := dns.Dial(network, address)
		require.NoError(f, err)
		f.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	s.udp, s.tcp, s.other = dial("udp", address), dial("tcp", address), dial("udp", otherAddress)
	return s
}

func freeAddress(t testing.TB) string {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, probe.Close())
	return probe.Addr().String()
}

func (s *fuzzServer) openAuthority(f testing.TB, signingKeys []feed.SigningKey) {
	records, err := pebblestore.Open(vfs.NewMem(), "/records", log.Errorf)
	require.NoError(f, err)
	cache, err := feedcache.Open(f.TempDir(), false)
	require.NoError(f, err)
	f.Cleanup(func() {
		require.NoError(f, records.Close())
		require.NoError(f, cache.Close())
	})
	s.Authority, err = authority.Open(authority.Config{Store: records, Cache: cache, Log: log, Now: func() time.Time { return frozenTime }})
	require.NoError(f, err)

	tenant := func(secret []byte, zones ...string) feed.Tenant {
		t := feed.Tenant{Zone: dnsname.MustParse(zones[0]), UpdatedAt: frozenTime, AutoPTR: true}
		t.Keys = []feed.Key{{Name: t.Zone, Algorithm: dnsname.MustParse(dns.HmacSHA256), Secret: secret, Transfer: true}}
		for _, name := range zones {
			t.Zones = append(t.Zones, feed.Zone{Name: dnsname.MustParse(name), CreatedAt: frozenTime})
		}
		return t
	}
	spec := dnstest.Spec
	page := &feed.Page{
		Format: 1, Version: "1", Reset: "start", Time: frozenTime,
		Pool: &feed.Pool{Nameservers: spec.Nameservers, Primary: spec.Primary, Hostmaster: spec.Hostmaster, TTL: spec.TTL},
		Tenants: []feed.Tenant{
			tenant(ownSecret, dnstest.Origin, ownReverse), tenant([]byte("another"), foreignZone, "3.0.192.in-addr.arpa."),
		},
	}
	if signingKeys != nil {
		page.DNSSEC = &feed.DNSSEC{Keys: signingKeys}
		page.Tenants[0].Zones = append(page.Tenants[0].Zones, feed.Zone{Name: dnsname.MustParse(signedChild), CreatedAt: frozenTime})
	}
	s.Follow([]string{"default"}, func(string) poller.Source {
		return func(context.Context, feed.Query) (*feed.Page, error) { return page, nil }
	}, time.Hour)
	require.Eventually(f, s.Views.Ready, time.Minute, time.Millisecond)
	s.Stop() // so that no request waits for an early poll
}

// Write takes the log.
func (s *fuzzServer) Write(line []byte) (int, error) {
	if bytes.Contains(line[:min(len(line), 40)], []byte("[ERROR]")) {
		s.fault.Store(new(string(line)))
	}
	if _, note, ok := bytes.Cut(line, []byte("the fast path is ")); ok {
		s.notes.Store(string(note), true)
	}
	return len(line), nil
}

// zones is the current version of the tenant's zones, and then of the other's. A version never changes.
func (s *fuzzServer) zones() (own, others [2]*zone.Zone) {
	find := func(name string) *zone.Zone { return s.Views.Find(dnsname.MustParse(name), views.Asker{}) }
	return [2]*zone.Zone{find(dnstest.Origin), find(ownReverse)}, [2]*zone.Zone{find(foreignZone), find("3.0.192.in-addr.arpa.")}
}

// apply carries out an update of the tenant's, past the sockets.
func (s *fuzzServer) apply(t testing.TB, m *dns.Msg) *refusal.Refusal {
	raw, _ := signRaw(dnstest.Pack(t, m))
	parsed := dnstest.Parse(t, raw)
	sig, err := tsig.Find(parsed)
	require.NoError(t, err)
	request, _ := s.Intake.Authenticate(parsed, sig, netip.IPv6Loopback(), true)
	outcome := make(chan *refusal.Refusal, 1)
	s.Intake.Submit(request, update.Lease{}, func(refused *refusal.Refusal) { outcome <- refused })
	return <-outcome
}

func (s *fuzzServer) send(t testing.TB, conn *dns.Conn, raw []byte) {
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err := conn.Write(raw)
	require.NoError(t, err)
}

// receive requires a reply that parses, and no fault in the log.
func (s *fuzzServer) receive(t testing.TB, conn *dns.Conn) (*dns.Msg, []byte) {
	n, err := conn.Read(s.buf[:])
	if fault := s.fault.Swap(nil); fault != nil {
		t.Fatal(*fault)
	}
	require.NoError(t, err)
	m, raw := new(dns.Msg), slices.Clone(s.buf[:n])
	require.NoError(t, m.Unpack(raw), "%x", raw)
	return m, raw
}

// signRaw appends the tenant's TSIG to any bytes that begin with a header, which the library cannot do.
func signRaw(msg []byte) (signed, mac []byte) {
	const key, classAndTTL, algorithm, noError = "\x01z\x04test\x00", "\x00\xff\x00\x00\x00\x00", "\x0bhmac-sha256\x00", "\x00\x00\x00\x00"
	timers := binary.BigEndian.AppendUint64(nil, uint64(frozenTime.Unix())<<16|300)
	h := hmac.New(sha256.New, ownSecret)
	h.Write(slices.Concat(msg, []byte(key+classAndTTL+algorithm), timers, []byte(noError)))
	mac = h.Sum(nil)
	data := slices.Concat([]byte(algorithm), timers, []byte{0, sha256.Size}, mac, msg[:2], []byte(noError))
	signed = slices.Concat(msg, []byte(key+"\x00\xfa"+classAndTTL), []byte{0, byte(len(data))}, data)
	binary.BigEndian.PutUint16(signed[10:], binary.BigEndian.Uint16(signed[10:])+1)
	return signed, mac
}
