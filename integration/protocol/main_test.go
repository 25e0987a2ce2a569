// Package protocol_test checks bin/coredns on the wire: signatures, sizes, transports and damaged packets.
package protocol_test

import (
	"fmt"
	"net"
	"net/netip"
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
	zone     = "tdemo." + stack.Domain + "."
	patience = time.Minute
)

// world is a DNS server with two tenants.
type world struct {
	site       *stack.Site
	server     *stack.CoreDNS
	demo       *stack.Tenant
	key, other signer
}

func newWorld(t *testing.T, config stack.CoreDNSConfig) *world {
	t.Helper()
	w := &world{site: stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))}
	w.demo = stacktest.Onboard(t, w.site, "tdemo", stack.Fields{"max_update_rate": 0})
	w.key, w.other = newSigner(t, w.demo.Key), newSigner(t, stacktest.Onboard(t, w.site, "tother", nil).Key)
	// A busy machine must not make a client look idle.
	config.Block = append(config.Block, patientTimeouts...)
	w.server = stacktest.CoreDNS(t, w.site, config)
	return w
}

var patientTimeouts = []string{"timeouts {", "read 10m", "write 10m", "idle 10m", "}"}

// client is one socket. It frames messages, and reads nothing into them.
type client struct{ *dns.Conn }

func (w *world) dial(t *testing.T, network string) client {
	t.Helper()
	return dial(t, new(net.Dialer), network, w.server.Addr())
}

func dial(t *testing.T, dialer *net.Dialer, network string, server netip.AddrPort) client {
	t.Helper()
	conn, err := dialer.DialContext(t.Context(), network, server.String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return client{&dns.Conn{Conn: conn}}
}

// from dials from another loopback address.
func from(address string) *net.Dialer {
	return &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(address)}}
}

func (c client) send(t *testing.T, raw []byte) {
	t.Helper()
	require.NoError(t, c.SetWriteDeadline(time.Now().Add(patience)))
	_, err := c.Write(raw)
	require.NoError(t, err)
}

func (c client) receive(t *testing.T) []byte {
	t.Helper()
	require.NoError(t, c.SetReadDeadline(time.Now().Add(patience)))
	buf := make([]byte, dns.MaxMsgSize)
	n, err := c.Read(buf)
	require.NoError(t, err)
	return buf[:n]
}

func (c client) exchange(t *testing.T, raw []byte) []byte {
	t.Helper()
	c.send(t, raw)
	return c.receive(t)
}

// ask signs m, and requires a signed reply.
func (c client) ask(t *testing.T, key signer, m *dns.Msg) *dns.Msg {
	t.Helper()
	raw, v := key.sign(t, pack(t, m))
	return v.verify(t, c.exchange(t, raw))
}

func (c client) apply(t *testing.T, key signer, records ...dns.RR) {
	t.Helper()
	requireRcode(t, dns.RcodeSuccess, c.ask(t, key, adding(records...)))
}

// transfer returns a zone's records, with the SOA at both ends, and requires every message to be signed.
func (c client) transfer(t *testing.T, key signer, apex string) (records []string, messages int) {
	t.Helper()
	raw, v := key.sign(t, pack(t, new(dns.Msg).SetAxfr(apex)))
	c.send(t, raw)
	for len(records) < 2 || records[0] != records[len(records)-1] {
		m := v.verify(t, c.receive(t))
		requireRcode(t, dns.RcodeSuccess, m)
		require.False(t, m.Truncated)
		records, messages = append(records, lines(m.Answer)...), messages+1
	}
	return records, messages
}

func lines(records []dns.RR) (text []string) {
	for _, rr := range records {
		text = append(text, rr.String())
	}
	return text
}

func requireRcode(t *testing.T, want int, m *dns.Msg) {
	t.Helper()
	require.Equal(t, dns.RcodeToString[want], dns.RcodeToString[m.Rcode])
}

func pack(t *testing.T, m *dns.Msg) []byte {
	t.Helper()
	raw, err := m.Pack()
	require.NoError(t, err)
	return raw
}

func unpack(t *testing.T, raw []byte) *dns.Msg {
	t.Helper()
	m := new(dns.Msg)
	require.NoError(t, m.Unpack(raw), "%x", raw)
	return m
}

func question(label string) *dns.Msg { return new(dns.Msg).SetQuestion(label+"."+zone, dns.TypeTXT) }

func adding(records ...dns.RR) *dns.Msg {
	m := new(dns.Msg).SetUpdate(zone)
	m.Insert(records)
	return m
}

// text is a TXT record whose data takes size bytes.
func text(label string, size int) dns.RR {
	rr := &dns.TXT{Hdr: dns.RR_Header{Name: fmt.Sprintf("%s.%s", label, zone), Rrtype: dns.TypeTXT, Class: dns.ClassINET, Ttl: 60}}
	for ; size > 0; size -= 256 {
		rr.Txt = append(rr.Txt, strings.Repeat("x", min(size, 256)-1))
	}
	return rr
}

// longLabels is some labels that take size bytes of a name, for a size from 194 to 256.
func longLabels(size int) string {
	return strings.Repeat(strings.Repeat("a", 63)+".", 3) + strings.Repeat("b", size-193)
}
