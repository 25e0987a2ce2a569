package protocol_test

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const burst = 40

func (w *world) udpFrom(t *testing.T, address string) client {
	t.Helper()
	return dial(t, &net.Dialer{LocalAddr: &net.UDPAddr{IP: net.ParseIP(address)}}, "udp", w.server.Addr())
}

// allowance is the most that a rate of 1 lets through since a time. A slow machine raises it, and so fails nothing.
func allowance(since time.Time) int { return 1 + int(time.Since(since)/time.Second) }

func slipped(m *dns.Msg) bool { return m.Truncated || m.Rcode == dns.RcodeBadCookie }

// answered sends a burst to a server that slips every limited response, and counts the others.
func (c client) answered(t *testing.T, request func(i int) []byte) (count int) {
	t.Helper()
	for i := range burst {
		raw := request(i)
		reply := c.exchange(t, raw)
		if m := unpack(t, reply); !slipped(m) {
			count++
		} else {
			require.LessOrEqual(t, len(reply), len(raw)+16, "a slip adds only the server's cookie")
			require.Empty(t, slices.Concat(m.Answer, m.Ns))
		}
	}
	return count
}

func TestRateLimit(t *testing.T) {
	t.Parallel()
	started := time.Now()
	w := newWorld(t,
		stack.CoreDNSConfig{Plugin: []string{"cookies", "rate_limit 1", "rate_limit_slip 1", "rate_limit_exempt 127.0.9.0/25"}})
	records := []dns.RR{text("www", 200), text("*.wild", 200)}
	for _, line := range []string{"child.%s 60 NS ns.test.", "moved.%s 60 DNAME test.", "alias.%s 60 CNAME test."} {
		rr, err := dns.NewRR(fmt.Sprintf(line, zone))
		require.NoError(t, err)
		records = append(records, rr)
	}
	for i := range burst {
		records = append(records, text(fmt.Sprint("host", i), 10))
	}
	w.dial(t, "tcp").apply(t, w.key, records...)
	same := func(int) []byte { return pack(t, question("www")) }
	names := func(format string) func(int) []byte {
		return func(i int) []byte { return pack(t, question(fmt.Sprintf(format, i))) }
	}
	types := func(label string) func(int) []byte {
		return func(i int) []byte { return pack(t, new(dns.Msg).SetQuestion(label+"."+zone, uint16(1000+i))) }
	}

	network := 0
	for name, request := range map[string]func(int) []byte{
		"one answer":               same,
		"one answer in any case":   func(i int) []byte { return pack(t, question([]string{"www", "Www", "wWw", "WWW"}[i%4])) },
		"names that do not exist":  names("no%d"),
		"names under a wildcard":   names("x%d.wild"),
		"names under a delegation": names("x%d.child"),
		"names under a DNAME":      names("x%d.moved"),
		"types that do not exist":  types("www"),
		"types of an alias":        types("alias"),
		"foreign zones":            func(i int) []byte { return pack(t, new(dns.Msg).SetQuestion(fmt.Sprintf("z%d.", i), dns.TypeA)) },
		"malformed requests":       func(i int) []byte { return append(same(i), 0) },
		"stale cookies":            func(int) []byte { return pack(t, withCookie(question("www"), staleCookie)) },
		"unknown keys": func(i int) []byte {
			raw, _, err := dns.TsigGenerate(question("www").SetTsig(fmt.Sprintf("k%d.", i), dns.HmacSHA256, 300, time.Now().Unix()),
				"c2VjcmV0", "", false)
			require.NoError(t, err)
			return raw
		},
	} {
		network++
		t.Run(name+" share one allowance", func(t *testing.T) {
			since := time.Now()
			count := w.udpFrom(t, fmt.Sprintf("127.1.%d.1", network)).answered(t, request)
			assert.Positive(t, count, "another network's burst took this one's allowance")
			count += w.udpFrom(t, fmt.Sprintf("127.1.%d.2", network)).answered(t, request)
			assert.LessOrEqual(t, count, allowance(since))
		})
	}

	t.Run("other answers, exempt networks, TCP, signatures and valid cookies are not limited", func(t *testing.T) {
		udp := w.udpFrom(t, "127.0.2.1")
		cookie := cookieOf(t, unpack(t, udp.exchange(t, pack(t, withCookie(question("www"), clientCookie)))))
		assert.Equal(t, burst, udp.answered(t, func(int) []byte { return pack(t, withCookie(question("www"), cookie)) }))
		assert.Equal(t, burst, udp.answered(t, names("host%d")))
		assert.Equal(t, burst, udp.answered(t, func(i int) []byte {
			raw, _ := w.key.sign(t, same(i))
			return raw
		}))
		assert.Equal(t, burst, w.udpFrom(t, "127.0.9.1").answered(t, same))
		assert.Equal(t, burst, w.dial(t, "tcp").answered(t, same))
	})
	t.Run("dig gets every answer, by TCP or with the cookie that was slipped", func(t *testing.T) {
		for option, retry := range map[string]string{"+nocookie": "Truncated, retrying in TCP mode", "+cookie": "BADCOOKIE, retrying"} {
			stacktest.Eventually(t, "dig to be slipped", func() error {
				reply := tool.Dig(t, w.server.Addr(),
					append([]string{"-b", "127.0.3.1", option}, slices.Repeat([]string{"www." + zone, "TXT"}, 4)...)...)
				require.Len(t, reply.Answer, 4, reply.Text)
				if !strings.Contains(reply.Text, retry) {
					return fmt.Errorf("it never said %q", retry)
				}
				require.Equal(t, option == "+nocookie", strings.Contains(reply.Text, "(TCP)"), reply.Text)
				return nil
			})
		}
	})
	t.Run("the log has a line a minute at most", func(t *testing.T) {
		count := strings.Count(w.server.Process.Log(), "limiting responses to 127.")
		assert.Positive(t, count)
		assert.LessOrEqual(t, count, 1+allowance(started)/60)
	})
}

func TestAReloadTurnsOnALimitThatDropsHalfAndCountsAll(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{})
	udp, request := w.dial(t, "udp"), pack(t, question("www"))
	require.Equal(t, burst, udp.answered(t, func(int) []byte { return request }), "the limit is off by default")

	w.server.Config.Plugin = []string{"rate_limit 1"}
	require.NoError(t, w.server.Reload(t.Context()))
	var whole, short atomic.Int64
	require.NoError(t, udp.SetReadDeadline(time.Time{}))
	go func() {
		for m, err := udp.ReadMsg(); err == nil; m, err = udp.ReadMsg() {
			if m.Truncated {
				short.Add(1)
			} else {
				whole.Add(1)
			}
		}
	}()
	since := time.Now()
	for range burst {
		udp.send(t, request)
	}
	counted := func(action string) int64 {
		count, err := w.server.Metric(t.Context(), "coredns_tenantzone_rate_limited_total", stack.Labels{"action": action})
		require.NoError(t, err)
		return int64(count)
	}
	stacktest.Eventually(t, "every request to be answered, slipped or counted as dropped", func() error {
		if slips, drops := counted("slip"), counted("drop"); slips != short.Load() || whole.Load()+slips+drops != burst {
			return fmt.Errorf("%d answers, %d of %d slips, %d drops", whole.Load(), short.Load(), slips, drops)
		}
		return nil
	})
	assert.LessOrEqual(t, int(whole.Load()), allowance(since))
	assert.Equal(t, (burst-whole.Load())/2, short.Load())
}
