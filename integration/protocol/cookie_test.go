package protocol_test

import (
	"net"
	"net/netip"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const (
	clientCookie = "2464c4abcf10c957"
	staleCookie  = clientCookie + "010000005cf79f111f8130c3eee29480"
	oldSecret    = "e5e973e5a6b2a43f48e7dc849e37bfcf"
	newSecret    = "445536bcd2513298075a5d379663c962"
)

func withCookie(m *dns.Msg, digits string) *dns.Msg {
	opt := m.SetEdns0(1232, false).IsEdns0()
	opt.Option = append(opt.Option, &dns.EDNS0_COOKIE{Code: dns.EDNS0COOKIE, Cookie: digits})
	return m
}

// cookieOf requires a reply to hold exactly one cookie, which is ours for clientCookie.
func cookieOf(t *testing.T, m *dns.Msg) string {
	t.Helper()
	require.NotNil(t, m.IsEdns0())
	var all []string
	for _, o := range m.IsEdns0().Option {
		if c, ok := o.(*dns.EDNS0_COOKIE); ok {
			all = append(all, c.Cookie)
		}
	}
	require.Regexp(t, "^"+clientCookie+"01000000[0-9a-f]{24}$", strings.Join(all, " "))
	return all[0]
}

var goodCookie = regexp.MustCompile(`; COOKIE: ([0-9a-f]{48}) \(good\)`)

// digCookie returns the cookie that dig gets for one of its own.
func digCookie(t *testing.T, server netip.AddrPort, args ...string) string {
	t.Helper()
	reply := tool.Dig(t, server, append(args, "+cookie", zone, "SOA")...)
	found := goodCookie.FindStringSubmatch(reply.Text)
	require.NotNil(t, found, reply.Text)
	return found[1]
}

// confirm asks with no question whether a cookie is good.
func confirm(t *testing.T, server netip.AddrPort, cookie string, args ...string) string {
	t.Helper()
	return tool.Dig(t, server, append(args, "+header-only", "+nobadcookie", "+cookie="+cookie)...).Status
}

func TestCookies(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{Plugin: []string{"cookies"}})
	server, udp := w.server.Addr(), w.dial(t, "udp")
	w.dial(t, "tcp").apply(t, w.key, text("small", 10), text("big", 2000), text("edge", 1150))

	t.Run("dig gets one that is good from its address alone, on both transports", func(t *testing.T) {
		assert.Equal(t, "NOERROR", confirm(t, server, digCookie(t, server), "+tcp"))
		assert.Equal(t, "NOERROR", confirm(t, server, digCookie(t, server, "+tcp")))
		assert.Equal(t, "BADCOOKIE", confirm(t, server, digCookie(t, server), "-b", "127.0.0.2"))
		assert.Equal(t, "NOERROR", confirm(t, server, clientCookie))
	})
	t.Run("kdig gets one", func(t *testing.T) {
		out, err := exec.CommandContext(t.Context(), stacktest.Tool(t, "kdig", "knot-dnsutils"), "@127.0.0.1",
			"-p", strconv.Itoa(int(server.Port())), "+time=30", "+cookie="+clientCookie, zone, "SOA").CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Regexp(t, `(?is)status: NOERROR.*COOKIE: `+clientCookie+`01000000[0-9a-f]{24}\n`, string(out))
	})
	t.Run("a client without one is answered as before", func(t *testing.T) {
		reply := tool.Dig(t, server, "+nocookie", zone, "SOA")
		assert.Len(t, reply.Answer, 1)
		assert.NotContains(t, reply.Text, "COOKIE")
		assert.Equal(t, "FORMERR", tool.Dig(t, server, "+nocookie", "+header-only").Status)
	})
	t.Run("a stale one gets the answer and a fresh one", func(t *testing.T) {
		m := unpack(t, udp.exchange(t, pack(t, withCookie(question("small"), staleCookie))))
		assert.Len(t, m.Answer, 1)
		assert.Equal(t, "NOERROR", confirm(t, server, cookieOf(t, m)))
	})
	t.Run("a malformed one is a format error, and its update changes nothing", func(t *testing.T) {
		for _, size := range []int{0, 7, 9, 15, 41} {
			bad := strings.Repeat("ab", size)
			requireRcode(t, dns.RcodeFormatError, unpack(t, udp.exchange(t, pack(t, withCookie(question("small"), bad)))))
			requireRcode(t, dns.RcodeFormatError, udp.ask(t, w.key, withCookie(adding(text("never", 10)), bad)))
		}
		requireRcode(t, dns.RcodeNameError, udp.ask(t, w.key, question("never")))
	})
	t.Run("it is in truncated replies and refusals, and under the signature", func(t *testing.T) {
		for label, truncated := range map[string]bool{"small": false, "edge": true, "big": true} {
			raw := udp.exchange(t, pack(t, withCookie(question(label), clientCookie)))
			assert.LessOrEqual(t, len(raw), 1232)
			for _, m := range []*dns.Msg{unpack(t, raw), udp.ask(t, w.key, withCookie(question(label), clientCookie))} {
				assert.Equal(t, truncated, m.Truncated, label)
				cookieOf(t, m)
			}
		}
		refused := udp.ask(t, w.other, withCookie(adding(text("never", 10)), clientCookie))
		requireRcode(t, dns.RcodeRefused, refused)
		cookieOf(t, refused)
	})
	t.Run("it outlives a reload, and is gone when the line is", func(t *testing.T) {
		cookie := digCookie(t, server)
		require.NoError(t, w.server.Reload(t.Context()))
		assert.Equal(t, "NOERROR", confirm(t, server, cookie))

		w.server.Config.Plugin = nil
		require.NoError(t, w.server.Reload(t.Context()))
		assert.NotContains(t, tool.Dig(t, server, "+cookie", zone, "SOA").Text, "COOKIE")
	})
}

func TestASecretIsSharedWithBINDAndRolledByReloading(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "cookie-secret")
	require.NoError(t, stack.WriteFile(file, oldSecret+"\n"))
	w := newWorld(t, stack.CoreDNSConfig{Plugin: []string{`cookies "` + file + `"`}})
	ours := w.server.Addr()
	bind := tool.StartNamed(t, tool.NamedConfig{
		Options: `cookie-algorithm siphash24; cookie-secret "` + oldSecret + `"; require-server-cookie yes;`,
		Body:    `zone "` + zone + `" { type primary; file "zone"; };`,
		Files:   map[string]string{"zone": "@ 60 SOA ns.test. h.test. 1 60 60 60 60\n@ 60 NS ns.test.\n"},
	}).Addr
	atBIND := func(cookie string) string {
		return tool.Dig(t, bind, "+nobadcookie", "+cookie="+cookie, zone, "SOA").Status
	}
	change := func(secrets string) error {
		require.NoError(t, stack.WriteFile(file, secrets))
		return w.server.Reload(t.Context())
	}

	fromBIND := digCookie(t, bind, "+nobadcookie")
	assert.Equal(t, "NOERROR", confirm(t, ours, fromBIND))
	assert.Equal(t, "NOERROR", atBIND(digCookie(t, ours)))

	err := change(newSecret[1:])
	require.ErrorIs(t, err, stack.ErrReloadRefused)
	require.ErrorContains(t, err, "on line 1: put 32 hexadecimal digits")
	assert.Equal(t, "NOERROR", confirm(t, ours, fromBIND))

	require.NoError(t, change(newSecret+"\n"+oldSecret+"\n"))
	rolled := digCookie(t, ours)
	assert.Equal(t, "NOERROR", confirm(t, ours, fromBIND))
	assert.Equal(t, "BADCOOKIE", atBIND(rolled))

	require.NoError(t, change(newSecret+"\n"))
	assert.Equal(t, "NOERROR", confirm(t, ours, rolled))
	assert.Equal(t, "BADCOOKIE", confirm(t, ours, fromBIND))
	assert.NotRegexp(t, oldSecret+"|"+newSecret[1:], w.server.Process.Log())
}

func TestAForwardedQueryCarriesNoCookieOutAndOursBack(t *testing.T) {
	t.Parallel()
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	go func() { // the upstream answers only a query with no options, and adds a cookie of its own
		_ = dns.ActivateAndServe(nil, socket, dns.HandlerFunc(func(w dns.ResponseWriter, r *dns.Msg) {
			m := withCookie(new(dns.Msg).SetReply(r), staleCookie)
			m.Answer = []dns.RR{
				&dns.TXT{Hdr: dns.RR_Header{Name: r.Question[0].Name, Rrtype: dns.TypeTXT, Class: dns.ClassINET}, Txt: []string{"none"}},
			}
			if opt := r.IsEdns0(); opt != nil && len(opt.Option) > 0 {
				m.Answer = nil
			}
			_ = w.WriteMsg(m)
		}))
	}()
	w := newWorld(t, stack.CoreDNSConfig{
		Plugin: []string{"cookies", "fallthrough"}, Block: []string{"forward . " + socket.LocalAddr().String()},
	})

	m := unpack(t, w.dial(t, "udp").exchange(t, pack(t, withCookie(new(dns.Msg).SetQuestion("other.test.", dns.TypeTXT), clientCookie))))
	requireRcode(t, dns.RcodeSuccess, m)
	assert.Len(t, m.Answer, 1, "the upstream saw the client's cookie")
	assert.Equal(t, "NOERROR", confirm(t, w.server.Addr(), cookieOf(t, m)))
}
