package e2e_test

import (
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	tap "github.com/dnstap/golang-dnstap"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tenantzone/tenantzone/integration/internal/collector"
	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// observed is what some queries got, and what acl, log and dnstap made of them, without ports and times.
type observed struct {
	replies, lines, messages []string
	allowed, blocked         float64
}

// tapLog is a collector's messages as text.
type tapLog struct {
	mu       sync.Mutex
	messages []string
}

func (l *tapLog) take(frame []byte) {
	var decoded tap.Dnstap
	err := proto.Unmarshal(frame, &decoded)
	m := decoded.GetMessage()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.messages = append(l.messages, fmt.Sprintf("%v %s %s %s %s %s %x %x %x", err, decoded.GetIdentity(), decoded.GetVersion(),
		m.GetType(), m.GetSocketFamily(), m.GetSocketProtocol(), m.GetQueryAddress(), m.GetQueryMessage(), m.GetResponseMessage()))
}

func (l *tapLog) since(start int) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(slices.Values(l.messages[start:]))
}

var queryLine = regexp.MustCompile(`(?m)^\[INFO\] (\S+):\d+ (- \d+ ".*) [\d.]+s$`)

func queryLines(log string) (lines []string) {
	for _, parts := range queryLine.FindAllStringSubmatch(log, -1) {
		lines = append(lines, parts[1]+" "+parts[2])
	}
	slices.Sort(lines)
	return lines
}

func (w *world) askFrom(t *testing.T, network, source string, query *dns.Msg) *dns.Msg {
	t.Helper()
	ip, server := net.ParseIP(source), w.server.Addr()
	if ip.To4() == nil {
		server = w.server.Config.Port.V6()
	}
	dialer := &net.Dialer{LocalAddr: &net.UDPAddr{IP: ip}}
	if network == "tcp" {
		dialer.LocalAddr = &net.TCPAddr{IP: ip}
	}
	reply, _, err := (&dns.Client{Net: network, Dialer: dialer, Timeout: time.Minute}).Exchange(query, server.String())
	require.NoError(t, err)
	return reply
}

func (w *world) aclCounts(t *testing.T) (allowed, blocked float64) {
	allowed, err := w.server.Metric(t.Context(), "coredns_acl_allowed_requests_total", nil)
	require.NoError(t, err)
	blocked, err = w.server.Metric(t.Context(), "coredns_acl_blocked_requests_total", nil)
	require.NoError(t, err)
	return allowed, blocked
}

// observe asks the same questions from each source, by UDP and by TCP.
func (w *world) observe(t *testing.T, taps *tapLog) (o observed) {
	sources := []string{"127.0.0.1", "127.0.0.3"}
	if port.HasIPv6() {
		sources = append(sources, "::1")
	}
	logStart, tapStart := len(w.server.Process.Log()), len(taps.since(0))
	allowedBefore, blockedBefore := w.aclCounts(t)
	for _, network := range []string{"udp", "tcp"} {
		for _, source := range sources {
			for i, label := range []string{"api", "API", "absent", `two\010lines\"`} {
				query := new(dns.Msg).SetQuestion(label+"."+demoZone, dns.TypeA)
				query.Id = uint16(i)
				if i%2 == 1 {
					query.SetEdns0(4096, true)
				}
				o.replies = append(o.replies, w.askFrom(t, network, source, query).String())
			}
		}
	}
	stacktest.Eventually(t, "the plugins to catch up", func() error {
		o.lines, o.messages = queryLines(w.server.Process.Log()[logStart:]), taps.since(tapStart)
		allowed, blocked := w.aclCounts(t)
		o.allowed, o.blocked = allowed-allowedBefore, blocked-blockedBefore
		if asked := len(o.replies); len(o.lines) != asked || len(o.messages) != 2*asked || int(o.allowed+o.blocked) != asked {
			return fmt.Errorf("%d queries made %+v", asked, o)
		}
		return nil
	})
	return o
}

func TestACLLogAndDnstapWorkAlikeOnBothPathsAndFollowAReload(t *testing.T) {
	t.Parallel()
	var taps tapLog
	socket := filepath.Join(stacktest.SharedDir(t), "both-paths.tap")
	listener, err := collector.Listen(socket, taps.take)
	require.NoError(t, err)
	defer listener.Close()
	w := newWorld(t, stack.CoreDNSConfig{})
	w.publishes(t, w.demo, "api")

	var earlier observed
	for _, policy := range []string{"block net 127.0.0.3", "allow net 127.0.0.3\nblock type A"} {
		by := map[string]observed{}
		for _, fastPath := range []string{"on", "off"} {
			w.server.Config.Block = []string{"log", "dnstap " + socket + " full", "acl {", policy, "}"}
			w.server.Config.Plugin = []string{"fast_path " + fastPath}
			require.NoError(t, w.server.Reload(t.Context()))
			by[fastPath] = w.observe(t, &taps)
		}
		require.Equal(t, by["off"], by["on"], policy)
		assert.Positive(t, by["on"].allowed)
		assert.Positive(t, by["on"].blocked)
		assert.NotEqual(t, earlier.replies, by["on"].replies)
		earlier = by["on"]
	}
	assert.NotContains(t, w.server.Process.Log(), "the fast path is off")
}

func TestAQueryJustBeforeAStopIsLogged(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.CoreDNSConfig{Block: []string{"log"}})
	w.askFrom(t, "udp", "127.0.0.1", new(dns.Msg).SetQuestion("last."+demoZone, dns.TypeA))
	w.server.Process.Stop()
	assert.Contains(t, strings.Join(queryLines(w.server.Process.Log()), "\n"), "A IN last."+demoZone)
}
