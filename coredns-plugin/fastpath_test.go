package tenantzone

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/coredns/coredns/plugin/acl"
	_ "github.com/coredns/coredns/plugin/dnstap"
	_ "github.com/coredns/coredns/plugin/errors"
	_ "github.com/coredns/coredns/plugin/log"
	_ "github.com/coredns/coredns/plugin/metadata"
	_ "github.com/coredns/coredns/plugin/metrics"
	_ "github.com/coredns/coredns/plugin/rewrite"
	_ "github.com/coredns/coredns/plugin/view"
	"github.com/miekg/dns"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

// bothPaths has the fast path on PORT. On OTHER, metadata, which changes nothing, turns it off.
const bothPaths = `.:PORT {;prometheus 127.0.0.1:0;errors;fuzzed;};.:OTHER {;prometheus 127.0.0.1:0;errors;metadata;fuzzed;}`

// compare requires the same bytes by both paths, and reports whether the fast one answered.
func (s *fuzzServer) compare(t testing.TB, raw []byte) (reply *dns.Msg, fast bool) {
	for {
		before, second := chained.Load(), time.Now().Unix()
		s.send(t, s.udp, raw)
		reply, got := s.receive(t, s.udp)
		fast := chained.Load() == before
		s.send(t, s.other, raw)
		slow, want := s.receive(t, s.other)
		if time.Now().Unix() != second { // cookies and signatures hold the time
			continue
		}
		require.Equal(t, want, got, "request %x\nfast %s\nchain %s", raw, reply, slow)
		return reply, fast
	}
}

type world struct{ *rand.Rand }

func oneOf[T any](w world, all ...T) T { return all[w.IntN(len(all))] }

func (w world) name() string {
	name := dnstest.Origin
	for range oneOf(w, 0, 1, 1, 1, 2, 2, 3) {
		name = oneOf(w, "a", "a", "b", "b", "c", "*", `d\.\000e`, strings.Repeat("l", 63)) + "." + name
	}
	return name
}

// spell changes the case of letters, as resolvers do to make a reply harder to forge.
func (w world) spell(name string) string {
	if w.IntN(2) == 0 {
		return name
	}
	return strings.Map(func(r rune) rune { return oneOf(w, r, []rune(strings.ToUpper(string(r)))[0]) }, name)
}

func (w world) record() string {
	target := w.spell(oneOf(w, w.name(), w.name(), "elsewhere.test.", "."))
	text := strings.Repeat(oneOf(w, "t", "t", `\"`, `\200`), oneOf(w, 0, 5, 200, 255))
	return "add " + w.name() + " " + oneOf(w,
		fmt.Sprint("A 198.51.100.", w.IntN(256)), fmt.Sprint("A 198.51.100.", w.IntN(256)), fmt.Sprint("AAAA 2001:db8::", w.IntN(99)),
		"AAAA ::ffff:198.51.100.1", "CNAME "+target, "DNAME "+target, "NS "+target, "PTR "+target, "MX 1 "+target, "SRV 1 2 3 "+target,
		"HTTPS 1 "+target, `TXT "`+text+`"`, fmt.Sprintf(`TXT "%s" "%d"`, text, w.IntN(9)), `TYPE999 \# 2 abcd`)
}

func (w world) query() *dns.Msg {
	name := w.spell(oneOf(w, w.name(), w.name(), w.name(), w.name(), w.name(), "a.child.z.test.", "unserved.test."))
	m := new(dns.Msg).SetQuestion(name, oneOf(w,
		dns.TypeA, dns.TypeA, dns.TypeAAAA, dns.TypeCNAME, dns.TypeDNAME, dns.TypeNS, dns.TypePTR, dns.TypeMX, dns.TypeSRV, dns.TypeHTTPS,
		dns.TypeTXT, dns.TypeTXT, dns.TypeSOA, dns.TypeANY, dns.TypeDS, dns.TypeCAA, 999, uint16(w.IntN(260))))
	for _, flag := range []*bool{&m.RecursionDesired, &m.CheckingDisabled, &m.AuthenticatedData, &m.Authoritative, &m.Truncated, &m.Zero} {
		*flag = w.IntN(3) == 0
	}
	if w.IntN(4) > 0 {
		opt := m.SetEdns0(oneOf[uint16](w, 0, 512, 600, 1232, 4096), w.IntN(2) == 0).IsEdns0()
		opt.SetZ(oneOf[uint16](w, 0, 0, 1))
		ofClient := &dns.EDNS0_COOKIE{Code: dns.EDNS0COOKIE, Cookie: strings.Repeat("ab", oneOf(w, 8, 8, 24, 40, 3))}
		opt.Option = oneOf(w, nil, nil, nil, []dns.EDNS0{ofClient}, []dns.EDNS0{ofClient},
			[]dns.EDNS0{&dns.EDNS0_NSID{Code: dns.EDNS0NSID}})
	}
	return m
}

func TestBothPathsGiveTheSameBytesAndCounts(t *testing.T) {
	s := newFuzzServer(t, bothPaths)
	w := world{rand.New(rand.NewPCG(7, 7))}
	seen := map[string]int{}
	for range 60 {
		s.reset(t)
		for range oneOf(w, 3, 15, 60) {
			s.apply(t, dnstest.Update(t, dnstest.Origin, w.record())) // some are refused
		}
		for range 150 {
			reply, fast := s.compare(t, dnstest.Pack(t, w.query()))
			seen[fmt.Sprint("fast=", fast, " ", dns.RcodeToString[reply.Rcode])]++
			for kind, is := range map[string]bool{
				"referral": !reply.Authoritative && len(reply.Ns) > 0, "glue": len(reply.Extra) > 1, "chain": len(reply.Answer) > 2,
				"cookie": strings.Contains(reply.String(), "COOKIE"), "truncated": reply.Truncated,
			} {
				if is {
					seen[fmt.Sprint("fast=", fast, " ", kind)]++
				}
			}
		}
	}
	for _, kind := range []string{"NOERROR", "NXDOMAIN", "SERVFAIL", "YXDOMAIN", "referral", "glue", "chain", "cookie"} {
		assert.Positive(t, seen["fast=true "+kind], "%s in %v", kind, seen)
	}
	assert.Positive(t, seen["fast=false truncated"], seen)
	assert.Greater(t, seen["fast=true NOERROR"], seen["fast=false NOERROR"])
	s.requireSameCounts(t, 15)
}

func newSignedServer(t *testing.T) *fuzzServer {
	return newFuzzServer(t, bothPaths, dnstest.SigningKey(t, frozenTime))
}

func TestSignedAnswersTakeTheFastPathAndHaveTheSameBytes(t *testing.T) {
	s := newSignedServer(t)
	w := world{rand.New(rand.NewPCG(8, 8))}
	seen := map[string]int{}
	for range 20 {
		s.reset(t)
		for range oneOf(w, 3, 15, 60) {
			s.apply(t, dnstest.Update(t, dnstest.Origin, w.record())) // some are refused
		}
		for range 150 {
			query := w.query()
			query.Extra = nil
			query.SetEdns0(oneOf[uint16](w, 512, 700, 1232, 1232), true)
			question := &query.Question[0]
			question.Name = oneOf(w, w.spell(w.name()), w.spell(w.name()), w.spell(w.name()), signedChild, "a.child."+dnstest.Origin)
			question.Qtype = oneOf(w, dns.TypeA, dns.TypeTXT, dns.TypeMX, dns.TypeANY, dns.TypeDS, dns.TypeDNSKEY, dns.TypeRRSIG)
			reply, fast := s.compare(t, dnstest.Pack(t, query))
			s.send(t, s.tcp, dnstest.Pack(t, query))
			whole, _ := s.receive(t, s.tcp)
			leftOut := len(reply.Answer)+len(reply.Ns)+len(reply.Extra) < len(whole.Answer)+len(whole.Ns)+len(whole.Extra)
			require.Equal(t, leftOut, reply.Truncated, "%s", reply) // RFC 4035 §3.1.1
			if reply.Truncated {
				seen["truncated"]++
				continue
			}
			require.True(t, fast, "%s", reply)
			for _, record := range slices.Concat(reply.Answer, reply.Ns) {
				seen[dns.Type(record.Header().Rrtype).String()]++
			}
		}
	}
	for _, kind := range []string{"RRSIG", "NSEC3", "DS", "DNSKEY", "NS", "CNAME", "DNAME", "truncated"} {
		assert.Positive(t, seen[kind], "%s in %v", kind, seen)
	}
}

func (s *fuzzServer) requireSameCounts(t *testing.T, leastSeries int) {
	require.EventuallyWithT(t, func(c *assert.CollectT) { // the chain counts after it has answered
		fast := counts(c, s.udp)
		assert.Greater(c, len(fast), leastSeries)
		assert.Equal(c, counts(c, s.other), fast)
	}, time.Minute, 10*time.Millisecond)
}

// counts returns what prometheus has for one server.
func counts(t require.TestingT, of *dns.Conn) map[string]float64 {
	families, err := prometheus.DefaultGatherer.Gather()
	require.NoError(t, err)
	all := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name, labels := strings.TrimPrefix(family.GetName(), "coredns_"), map[string]string{}
			for _, l := range m.GetLabel() {
				labels[l.GetName()] = l.GetValue()
			}
			if labels["server"] != "dns://"+of.RemoteAddr().String() || name == family.GetName() {
				continue
			}
			delete(labels, "server")
			value := m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
			if name != "dns_request_duration_seconds" {
				value += m.GetHistogram().GetSampleSum()
			}
			all[fmt.Sprint(name, labels)] = value
		}
	}
	return all
}

func TestBothPathsAnswerAnUpdateAlike(t *testing.T) {
	s := newFuzzServer(t, bothPaths)
	for lines, rcode := range map[string]int{
		"add www A 198.51.100.1": dns.RcodeSuccess, "nxdomain @": dns.RcodeYXDomain, "add a.y.test. A 192.0.3.1": dns.RcodeNotZone,
		"add @ NS elsewhere.": dns.RcodeRefused,
	} {
		m := dnstest.Update(t, "Z.test.", lines)
		m.RecursionDesired = true
		raw, _ := signRaw(dnstest.Pack(t, m))
		reply, fast := s.compare(t, raw)
		assert.True(t, fast, lines)
		assert.Equal(t, rcode, reply.Rcode, lines)
	}
	s.requireSameCounts(t, 5)

	foreign, _ := signRaw(dnstest.Pack(t, dnstest.Update(t, foreignZone, "add a A 192.0.3.1")))
	reply, _ := s.compare(t, foreign)
	assert.Equal(t, dns.RcodeRefused, reply.Rcode)
	_, others := s.zones()
	assert.Zero(t, others[0].Usage())
}

func FuzzBothPathsGiveTheSameBytes(f *testing.F) {
	w := world{rand.New(rand.NewPCG(1, 1))}
	for range 20 {
		f.Add(dnstest.Pack(f, w.query()))
	}
	for _, name := range []string{"alias", "a.moved", "a.child", "a.wild"} {
		f.Add(dnstest.Pack(f, new(dns.Msg).SetQuestion(name+"."+dnstest.Origin, dns.TypeMX).SetEdns0(1232, true)))
	}
	s := newFuzzServer(f, bothPaths)
	s.reset(f)
	f.Fuzz(func(t *testing.T, raw []byte) {
		if !wire.IsRequest(raw) || len(raw) > dns.MinMsgSize {
			t.Skip("it gets no reply, or is no plain query")
		}
		s.compare(t, raw)
	})
}

func TestTheFastPathStandsBackWhereAPluginMustSeeEachQuery(t *testing.T) {
	logWithoutFlags(t)
	for corefile, want := range map[string]struct {
		fast bool
		note string
	}{
		".:PORT {;prometheus 127.0.0.1:0;errors;fuzzed;}":                     {true, ""},
		".:PORT {;acl {;allow;};log;dnstap " + t.TempDir() + "/tap;fuzzed;}":  {true, ""},
		"test:PORT in-addr.arpa:PORT {;fuzzed;};.:PORT {;metadata;fuzzed;}":   {true, "metadata must see each query"},
		".:PORT {;fuzzed;};z.test:PORT {;metadata;fuzzed;}":                   {false, "metadata must see each query"},
		".:PORT {;metadata;log;rewrite name a.test b.test;fuzzed;}":           {false, "metadata, rewrite must see each query"},
		".:PORT {;log . {local};fuzzed;}":                                     {false, "log with {local} must see each query"},
		".:PORT {;log . {/view/name};fuzzed;}":                                {false, "log with {/view/name} must see each query"},
		`.:PORT {;log \122.test;fuzzed;}`:                                     {false, `log for "\\122.test." must see each query`},
		".:PORT {;dnstap " + t.TempDir() + "/tap {;extra {name};};fuzzed;}":   {false, "in extra must see each query"},
		".:PORT {;view all {;expr true;};fuzzed;}":                            {false, "view must see each query"},
		".:PORT {;view none {;expr false;};fuzzed;};.:PORT {;errors;fuzzed;}": {false, "view must see each query"},
	} {
		t.Run(want.note, func(t *testing.T) {
			s := newFuzzServer(t, corefile)
			s.fault.Store(nil) // dnstap has nobody to talk to
			before := chained.Load()
			reply, _, err := new(dns.Client).ExchangeWithConn(new(dns.Msg).SetQuestion(dnstest.Origin, dns.TypeSOA), s.udp)
			require.NoError(t, err)
			assert.Len(t, reply.Answer, 1)
			assert.Equal(t, want.fast, chained.Load() == before, corefile)
			var notes []string
			for note := range s.notes.Range {
				notes = append(notes, fmt.Sprint(note))
			}
			if want.note == "" {
				assert.Empty(t, notes)
			} else if assert.Len(t, notes, 1) {
				assert.Contains(t, notes[0], want.note)
			}
		})
	}
}

func TestTheFastPathAllocatesNothing(t *testing.T) {
	t.Run("unsigned", func(t *testing.T) { requireNoAllocation(t, newFuzzServer(t, bothPaths)) })
	t.Run("signed", func(t *testing.T) { requireNoAllocation(t, newSignedServer(t)) })
}

func requireNoAllocation(t *testing.T, s *fuzzServer) {
	s.reset(t)
	queries := [][]byte{dnstest.Pack(t, new(dns.Msg).SetQuestion(signedChild, dns.TypeDS).SetEdns0(1232, true))}
	for _, name := range []string{"WWW", "alias", "a.moved", "a.child", "a.wild", "missing"} {
		m := new(dns.Msg).SetQuestion(name+"."+dnstest.Origin, dns.TypeMX).SetEdns0(1232, true)
		m.IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_COOKIE{Code: dns.EDNS0COOKIE, Cookie: "0102030405060708"}}
		queries = append(queries, dnstest.Pack(t, m))
	}
	s.compare(t, queries[0])
	var err error
	// The count is of the whole process, so of the socket too.
	assert.Zero(t, testing.AllocsPerRun(500, func() {
		for _, raw := range queries {
			if err == nil {
				_, _ = s.udp.Conn.Write(raw)
				_, err = s.udp.Conn.Read(s.buf[:])
			}
		}
	}))
	require.NoError(t, err)
}
