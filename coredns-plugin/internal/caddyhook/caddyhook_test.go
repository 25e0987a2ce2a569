package caddyhook

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"
	"github.com/coredns/coredns/plugin"
	_ "github.com/coredns/coredns/plugin/bind"
	_ "github.com/coredns/coredns/plugin/tsig"
	_ "github.com/coredns/coredns/plugin/view"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// counting is a Backend that counts how many are open.
type counting struct{}

var openBackends atomic.Int32

func (counting) Open() error { openBackends.Add(1); return nil }
func (counting) Activate()   {}
func (counting) Close()      { openBackends.Add(-1) }

func (counting) Find(dnsname.Name, uint16, netip.Addr) *zone.Zone { return nil }

func (counting) Submit(_ *dnsrequest.Request, _ update.Lease, done func(*refusal.Refusal)) {
	done(refusal.Unsigned.Because("it is not signed"))
}

func (counting) Authenticate(m *wire.Message, _ *tsig.Signature, source netip.Addr, _ bool) (*dnsrequest.Request, bool) {
	return &dnsrequest.Request{Message: m, Source: source}, true
}

// The tests' directives: "own" claims a block, "say WORD" answers with that word, and "fail" fails late in a start.
func TestMain(m *testing.M) {
	dnsserver.Quiet, caddy.Quiet = true, true
	dnsserver.Directives = []string{"bind", "tsig", "own", "say", "view", "fail"}
	plugin.Register("own", func(c *caddy.Controller) error { Claim(c, counting{}); return nil })
	plugin.Register("fail", func(c *caddy.Controller) error {
		c.OnStartup(func() error { return errors.New("late failure") })
		return nil
	})
	plugin.Register("say", func(c *caddy.Controller) error {
		c.Next()
		words := c.RemainingArgs()
		dnsserver.GetConfig(c).AddPlugin(func(plugin.Handler) plugin.Handler {
			return plugin.HandlerFunc(func(_ context.Context, w dns.ResponseWriter, r *dns.Msg) (int, error) {
				m := new(dns.Msg).SetReply(r)
				m.Answer = []dns.RR{&dns.TXT{Hdr: dns.RR_Header{Name: ".", Rrtype: dns.TypeTXT, Class: dns.ClassINET}, Txt: words}}
				return dns.RcodeSuccess, w.WriteMsg(m)
			})
		})
		return nil
	})
	os.Exit(m.Run())
}

// freePort returns a port that was free for both UDP and TCP.
func freePort(t *testing.T) string {
	for {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		u, udpErr := net.ListenPacket("udp", l.Addr().String())
		require.NoError(t, l.Close())
		if udpErr == nil {
			require.NoError(t, u.Close())
			_, port, _ := net.SplitHostPort(l.Addr().String())
			return port
		}
	}
}

// corefile expands PORT, and ";" for a new line. Blocks that name no address bind to loopback.
func corefile(port string, blocks ...string) caddy.Input {
	for i, b := range blocks {
		if !strings.Contains(b, "bind") {
			blocks[i] = strings.Replace(b, "{", "{;bind 127.0.0.1", 1)
		}
	}
	text := strings.NewReplacer("PORT", port, ";", "\n").Replace(strings.Join(blocks, "\n"))
	return caddy.CaddyfileInput{Contents: []byte(text), ServerTypeName: "dns"}
}

type running struct{ *caddy.Instance }

func start(t *testing.T, mainStays bool, input caddy.Input) *running {
	process.mainStays.Store(mainStays)
	instance, err := caddy.Start(input)
	require.NoError(t, err)
	r := &running{instance}
	t.Cleanup(func() {
		assert.Empty(t, r.ShutdownCallbacks())
		assert.NoError(t, r.Stop())
		assert.Empty(t, process.sockets)
		assert.Zero(t, openBackends.Load())
	})
	return r
}

func (r *running) reload(input caddy.Input) (err error) {
	r.Instance, err = r.Restart(input)
	return err
}

func said(m *dns.Msg) string {
	for _, rr := range m.Answer {
		if txt, ok := rr.(*dns.TXT); ok {
			return txt.Txt[0]
		}
	}
	return dns.RcodeToString[m.Rcode]
}

func ask(t *testing.T, address, name string) string {
	m, err := dns.Exchange(new(dns.Msg).SetQuestion(name, dns.TypeTXT), address)
	require.NoError(t, err)
	return said(m)
}

func TestBlocksThatShareAnAddressAllAnswer(t *testing.T) {
	port, other := freePort(t), freePort(t)
	r := start(t, true, corefile(port,
		"site.test:PORT second.test:PORT {;bind 127.0.0.1 127.0.0.2;say site;}",
		".:PORT {;view v {;expr name() == 'viewed.';};say view;}",
		".:PORT {;own;say tenant;}",
		".:"+other+" {;view w {;expr true;};say stock;}"))
	assert.Len(t, r.Servers(), 1, "only the unrelated block is left to CoreDNS")

	for name, want := range map[string]string{"a.site.test.": "site", "second.test.": "site", "viewed.": "view", "t.": "tenant"} {
		assert.Equal(t, want, ask(t, "127.0.0.1:"+port, name))
	}
	assert.Equal(t, "site", ask(t, "127.0.0.2:"+port, "site.test."))
	assert.Equal(t, "stock", ask(t, "127.0.0.1:"+other, "t."))

	m, err := dns.Exchange(new(dns.Msg).SetUpdate("site.test."), "127.0.0.1:"+port)
	require.NoError(t, err)
	assert.Equal(t, "REFUSED", said(m))
}

func TestWhatWouldSplitTheTrafficStopsTheStart(t *testing.T) {
	port := freePort(t)
	for want, other := range map[string]string{
		"would split the traffic": "site.test:PORT {;bind 0.0.0.0;say site;}",
		"move the tsig plugin":    "site.test:PORT {;tsig {;secret k. AAAA;};}",
		"a block of its own":      "site.test:PORT grpc://site.test:1 {;say site;}",
		"add the tls directive":   "tls://.:1 {;own;}",
		"already defined":         ".:PORT {;say twice;}",
	} {
		_, err := caddy.Start(corefile(port, ".:PORT {;own;}", other))
		assert.ErrorContains(t, err, want)
	}
}

func TestAStockMainIsKeptAliveByAListenerThatAnswersNothing(t *testing.T) {
	port := freePort(t)
	r := start(t, false, corefile(port, ".:PORT {;own;say tenant;}"))
	require.Len(t, r.Servers(), 1)
	assert.Equal(t, "REFUSED", ask(t, r.Servers()[0].LocalAddr().String(), "t."))
	require.NoError(t, r.reload(corefile(port, ".:PORT {;own;say again;}")))
	assert.Equal(t, "again", ask(t, "127.0.0.1:"+port, "t."))
}

func TestAConnectionOutlivesGoodAndFailedReloads(t *testing.T) {
	port, spare := freePort(t), freePort(t)
	r := start(t, true, corefile(port, ".:PORT {;own;say one;}"))
	conn, err := dns.Dial("tcp", "127.0.0.1:"+port)
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	expect := func(want string) {
		t.Helper()
		m, _, err := new(dns.Client).ExchangeWithConn(new(dns.Msg).SetQuestion("t.", dns.TypeTXT), conn)
		require.NoError(t, err)
		assert.Equal(t, want, said(m))
		assert.Len(t, process.sockets, 2)
		assert.EqualValues(t, 1, openBackends.Load())
	}
	expect("one")

	require.Error(t, r.reload(corefile(port, ".:PORT .:"+spare+" {;own;say two;fail;}")))
	expect("one")
	require.Error(t, r.reload(corefile(port, ".:PORT {;own;say two;nonsense;}")))
	expect("one")
	require.NoError(t, r.reload(corefile(port, ".:PORT {;own;say two;}")))
	expect("two")

	require.NoError(t, r.reload(corefile(spare, ".:PORT {;say stock;}")))
	assert.Empty(t, process.sockets)
}
