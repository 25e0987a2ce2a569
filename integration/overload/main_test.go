// Package overload_test checks that clients who are slow, stalled or many leave the others served, in bounded memory.
package overload_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

const (
	patience = time.Minute
	mib      = 1 << 20
)

// world has a tenant that misbehaves, and one that must not notice.
type world struct {
	site        *stack.Site
	server      *stack.CoreDNS
	profiler    string
	loud, quiet client
}

func newWorld(t *testing.T, config stack.CoreDNSConfig) *world {
	t.Helper()
	w := &world{site: stacktest.SiteWithoutCA(t, stacktest.SharedHost(t)), profiler: stacktest.Port(t).V4().String()}
	w.loud = client{stacktest.Onboard(t, w.site, "tloud", stack.Fields{"index": 1, "auto_ptr": true}), w.site.DNSPort.V4().String()}
	w.quiet = client{stacktest.Onboard(t, w.site, "tquiet", stack.Fields{"index": 2}), w.loud.server}
	config.Block = append(config.Block, "pprof "+w.profiler)
	w.server = stacktest.CoreDNS(t, w.site, config)
	return w
}

func timeouts(read, idle, write string) []string {
	return []string{"timeouts {", "read " + read, "idle " + idle, "write " + write, "}"}
}

func (w *world) metric(t *testing.T, name string, labels stack.Labels) int {
	t.Helper()
	value, err := w.server.Metric(t.Context(), name, labels)
	require.NoError(t, err)
	return int(value)
}

// heapProfile has the server collect its garbage, and returns what is left as text.
func (w *world) heapProfile(t *testing.T) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+w.profiler+"/debug/pprof/heap?gc=1&debug=1", nil)
	require.NoError(t, err)
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, resp.StatusCode)
	return string(text)
}

// heap is the bytes that the server has in use.
func (w *world) heap(t *testing.T) (bytes int) {
	t.Helper()
	_, rest, _ := strings.Cut(w.heapProfile(t), "# HeapAlloc = ")
	_, err := fmt.Sscan(rest, &bytes)
	require.NoError(t, err)
	return bytes
}

func (w *world) goroutines(t *testing.T) int { return w.metric(t, "go_goroutines", nil) }

// awaitGoroutines waits until the server is back at a count, but for those of a scrape or a poll.
func (w *world) awaitGoroutines(t *testing.T, count int) (now int) {
	t.Helper()
	stacktest.Eventually(t, fmt.Sprint("goroutines to fall to ", count), func() error {
		if now = w.goroutines(t); now > count+4 {
			return fmt.Errorf("there are %d", now)
		}
		return nil
	})
	return now
}

// requireServed has the quiet tenant update, query and transfer, over each transport.
func (w *world) requireServed(t *testing.T, label string) {
	t.Helper()
	for _, network := range []string{"udp", "tcp"} {
		require.NoError(t, w.quiet.publish(network, text(network+"."+w.quiet.Zone, label)), network)
	}
	require.NoError(t, w.quiet.transfer(new(dns.Msg).SetAxfr(w.quiet.Zone)))
}

// client speaks for one tenant.
type client struct {
	*stack.Tenant
	server string
}

func text(name string, values ...string) dns.RR {
	return &dns.TXT{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeTXT, Class: dns.ClassINET, Ttl: 60}, Txt: values}
}

// bulky is a record of about 50 KB.
func bulky(name string) dns.RR {
	return text(name, slices.Repeat([]string{strings.Repeat("x", 255)}, 200)...)
}

func (c client) sign(m *dns.Msg) *dns.Msg {
	return m.Copy().SetTsig(c.Key.Name, dns.HmacSHA256, 300, time.Now().Unix())
}

func (c client) signedBytes(t *testing.T, m *dns.Msg) []byte {
	t.Helper()
	raw, _, err := dns.TsigGenerate(c.sign(m), c.Key.Secret, "", false)
	require.NoError(t, err)
	return raw
}

func (c client) replacing(rr dns.RR) *dns.Msg {
	m := new(dns.Msg).SetUpdate(c.Zone)
	m.RemoveRRset([]dns.RR{rr})
	m.Insert([]dns.RR{rr})
	return m
}

// exchange requires an rcode. Like any client, it sends a datagram again that gets no reply.
func (c client) exchange(network string, m *dns.Msg, rcode int) (*dns.Msg, error) {
	asker := dns.Client{Net: network, Timeout: patience, TsigSecret: map[string]string{c.Key.Name: c.Key.Secret}}
	if network == "udp" {
		asker.Timeout = time.Second
	}
	for start := time.Now(); ; {
		reply, _, err := asker.Exchange(m.Copy(), c.server)
		if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() && time.Since(start) < patience {
			continue
		}
		switch {
		case reply != nil && reply.Rcode != rcode:
			return nil, fmt.Errorf("%v got %s", m.Question, dns.RcodeToString[reply.Rcode])
		case reply != nil && rcode == dns.RcodeNotAuth: // the library takes it for a bad signature
			return reply, nil
		}
		return reply, err
	}
}

// publish makes a record the only one of its set, and requires that the next query sees that.
func (c client) publish(network string, rr dns.RR) error {
	if _, err := c.exchange(network, c.sign(c.replacing(dns.Copy(rr))), dns.RcodeSuccess); err != nil {
		return err
	}
	reply, err := c.exchange(network, new(dns.Msg).SetQuestion(rr.Header().Name, rr.Header().Rrtype), dns.RcodeSuccess)
	if err == nil && (len(reply.Answer) != 1 || !dns.IsDuplicate(reply.Answer[0], rr)) {
		return fmt.Errorf("%.200v is not what was published", reply.Answer)
	}
	return err
}

func (c client) transfer(m *dns.Msg) error {
	transfer := dns.Transfer{DialTimeout: patience, ReadTimeout: patience, TsigSecret: map[string]string{c.Key.Name: c.Key.Secret}}
	messages, err := transfer.In(c.sign(m), c.server)
	if err != nil {
		return err
	}
	for message := range messages {
		err = errors.Join(err, message.Error)
	}
	return err
}

// dial connects from an address that the quiet tenant does not use.
func (w *world) dial(t *testing.T, network string) net.Conn {
	t.Helper()
	from := net.IPv4(127, 0, 0, 2)
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: from}}
	if network == "udp" {
		dialer.LocalAddr = &net.UDPAddr{IP: from}
	}
	conn, err := dialer.DialContext(t.Context(), network, w.loud.server)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}
