// Package differential_test sends the same updates and queries to BIND 9 and to bin/coredns, and compares what they do.
package differential_test

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

const (
	origin   = "t." + stack.Domain + "."
	bindName = "BIND"
)

// bindOptions turns off BIND's limits and its checks of a zone's sense, which are policy and no part of RFC 2136.
const bindOptions = `
    minimal-responses yes;
    max-records-per-type 0;
    max-types-per-name 0;
    check-names primary ignore;
    check-integrity no;
    check-mx ignore;
`

// pair is the two servers, with the same zone and key.
type pair struct{ ours, bind *server }

func newPair(t *testing.T) pair {
	t.Helper()
	stacktest.Tool(t, "named", "bind9")
	site := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	key := stacktest.Onboard(t, site, "t", stack.Fields{"max_update_rate": 0}).Key
	ours := &server{t: t, name: "Tenantzone", key: key, addr: stacktest.CoreDNS(t, site, stack.CoreDNSConfig{Refresh: time.Minute}).Addr()}

	var file string
	head := ours.transfer()
	for _, rr := range append([]dns.RR{head.soa}, head.records...) {
		file += rr.String() + "\n"
	}
	named := tool.StartNamed(t, tool.NamedConfig{
		Options: bindOptions,
		Body: fmt.Sprintf(`%s zone %q { type primary; file "zone"; allow-update { key %[3]q; }; allow-transfer { key %[3]q; }; };`,
			key.File, origin, key.Name),
		Files: map[string]string{"zone": file},
	})
	return pair{ours, &server{t: t, name: bindName, key: key, addr: named.Addr}}
}

func (p pair) both() []*server { return []*server{p.ours, p.bind} }

// server is a client of one server. It keeps one TCP connection, since a long run would use up the machine's ports.
type server struct {
	t    *testing.T
	name string
	key  stack.Key
	addr netip.AddrPort

	conn     *dns.Conn
	lastUsed time.Time
}

// maxIdle is well short of the time after which either server closes a connection.
const maxIdle = 2 * time.Second

func (s *server) send(raw []byte) {
	if time.Since(s.lastUsed) > maxIdle {
		conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.addr.String())
		require.NoError(s.t, err, s.name)
		s.t.Cleanup(func() { _ = conn.Close() })
		s.conn = &dns.Conn{Conn: conn}
	}
	s.lastUsed = time.Now()
	require.NoError(s.t, s.conn.SetDeadline(s.lastUsed.Add(time.Minute)))
	_, err := s.conn.Write(raw)
	require.NoError(s.t, err, s.name)
}

func (s *server) sendSigned(m *dns.Msg) {
	signed := *m
	s.key.Sign(&signed)
	raw, _, err := dns.TsigGenerate(&signed, s.key.Secret, "", false)
	require.NoError(s.t, err)
	s.send(raw)
}

func (s *server) receive() *dns.Msg {
	raw, err := s.conn.ReadMsgHeader(nil)
	require.NoError(s.t, err, s.name)
	reply := new(dns.Msg)
	require.NoError(s.t, reply.Unpack(raw), s.name)
	return reply
}

// update returns the name of the reply's rcode.
func (s *server) update(m *dns.Msg) string {
	s.sendSigned(m)
	return dns.RcodeToString[s.receive().Rcode]
}

func (s *server) query(name string, qtype uint16) *dns.Msg {
	m := new(dns.Msg).SetQuestion(name, qtype)
	m.RecursionDesired = false
	raw, err := m.Pack()
	require.NoError(s.t, err)
	s.send(raw)
	reply := s.receive()
	if s.name == bindName {
		allowTopBitTTL(slices.Concat(reply.Answer, reply.Ns, reply.Extra))
	}
	return reply
}

// snapshot is a zone as a transfer gave it.
type snapshot struct {
	soa     *dns.SOA
	records []dns.RR // all but the SOA
	// lines is what is compared, and verbatim is the names and TTLs as BIND sent them. Both are sorted.
	lines, verbatim []string
}

func (s *server) transfer() snapshot {
	s.sendSigned(new(dns.Msg).SetAxfr(origin))
	var all []dns.RR
	for len(all) < 2 || all[len(all)-1].Header().Rrtype != dns.TypeSOA {
		reply := s.receive()
		require.NotEmpty(s.t, reply.Answer, "%s answered a transfer with %v", s.name, reply)
		all = append(all, reply.Answer...)
	}
	soa, ok := all[0].(*dns.SOA)
	require.True(s.t, ok, "%s began a transfer with %v", s.name, all[0])
	z := snapshot{soa: soa, records: all[1 : len(all)-1]}
	if s.name == bindName {
		for _, rr := range z.records {
			z.verbatim = append(z.verbatim, fmt.Sprint(rr.Header().Name, " ", rr.Header().Rrtype, " ", rr.Header().Ttl))
			if name := nameInData(rr); name != nil {
				z.verbatim = append(z.verbatim, rr.Header().Name+" "+*name)
			}
		}
		slices.Sort(z.verbatim)
		allowTopBitTTL(z.records)
	}
	z.lines = sorted(all[1:])
	return z
}
