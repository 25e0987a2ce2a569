package tenantzone

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

var startingRecords = []string{
	"add www A 192.0.2.1", "add www TXT text", "add alias CNAME www", "add *.wild MX 10 www", "add child NS ns.child",
	"add ns.child A 192.0.2.2", "add moved DNAME wild",
}

func seedRequests(f *testing.F) []*dns.Msg {
	update := func(lines ...string) *dns.Msg { return dnstest.Update(f, dnstest.Origin, lines...) }
	query := func(name string, qtype uint16) *dns.Msg { return new(dns.Msg).SetQuestion(name, qtype) }
	leased := update("add new A 192.0.2.9").SetEdns0(1232, false)
	leased.IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_UL{Code: dns.EDNS0UL, Lease: 60}}
	history := query("history.z.test.", dns.TypeTXT)
	history.Question[0].Qclass = dns.ClassCHAOS
	requests := []*dns.Msg{
		leased, history, query("alias.z.test.", dns.TypeA), query("a.moved.z.test.", dns.TypeMX).SetEdns0(4096, true),
		query("a.child.z.test.", dns.TypeANY), query(dnstest.Origin, dns.TypeAXFR), new(dns.Msg).SetIxfr(dnstest.Origin, 1, ".", "."),
		update("yxdomain www", "nxdomain new", "yxrrset www A 192.0.2.1", "nxrrset www MX", "del www A 192.0.2.1", "del www TXT"),
		update("del @", "del child", "add alias CNAME new"), update("add a.y.test. A 192.0.3.1"),
		dnstest.Update(f, foreignZone, "add a A 192.0.3.1"), dnstest.Update(f, ownReverse, "add 1 PTR www.z.test."),
	}
	for _, data := range []string{
		"A 192.0.3.1", "AAAA 2001:db8::1", "SRV 1 2 3 www", `CAA 0 issue "ca.test"`, `NAPTR 1 2 "s" "sip" "" www`,
		"HTTPS 1 . alpn=h2 ipv4hint=192.0.2.1", "TLSA 3 1 1 abcd", "APL 1:192.0.2.0/24", "DHCID AAEBAg==", `URI 1 2 "a:b"`,
		"LOC 1 0 0 N 1 0 0 E 1m", "CSYNC 1 0 A NS", "IPSECKEY 1 3 1 www AQID", `TYPE999 \# 2 abcd`,
	} {
		requests = append(requests, update("add new "+data))
	}
	return requests
}

// FuzzNoPacketHarmsTheServerOrAnotherTenant sends bytes as they are, or signed so that their damage gets past TSIG.
func FuzzNoPacketHarmsTheServerOrAnotherTenant(f *testing.F) {
	for _, m := range seedRequests(f) {
		m.Id = 1
		raw := dnstest.Pack(f, m)
		signed, _ := signRaw(raw)
		f.Add(raw, true, false)
		f.Add(raw, true, true)
		f.Add(signed, false, false)
	}
	f.Add([]byte{}, false, false)
	f.Add(bytes.Repeat([]byte{0xff}, 20), false, true)
	f.Add(bytes.Repeat([]byte{0x01}, 20), false, true)
	s := newFuzzServer(f, ".:PORT {;fuzzed;}")
	s.reset(f)

	f.Fuzz(func(t *testing.T, raw []byte, sign, overTCP bool) {
		const largestDatagram = 65507
		if sign && len(raw) >= wire.HeaderLen {
			raw, _ = signRaw(raw)
		}
		conn := s.udp
		if overTCP {
			conn = s.tcp
		}
		raw = raw[:min(len(raw), largestDatagram)]
		ownBefore, othersBefore := s.zones()
		reply := s.exchange(t, conn, raw)
		own, others := s.zones()
		require.True(t, others == othersBefore, "another tenant's zone changed")
		if own == ownBefore {
			return
		}
		require.True(t, reply != nil && reply.Opcode == dns.OpcodeUpdate && reply.Rcode == dns.RcodeSuccess && reply.IsTsig() != nil,
			"a zone changed, and the reply was %v", reply)
		for _, z := range own {
			s.requireTransfer(t, z)
		}
		s.reset(t)
	})
}

// exchange checks what holds for every reply, and returns it. A response, or less than a header, must get none.
func (s *fuzzServer) exchange(t *testing.T, conn *dns.Conn, raw []byte) (reply *dns.Msg) {
	s.send(t, conn, raw)
	if len(raw) < wire.HeaderLen || raw[2]&0x80 != 0 {
		require.Empty(t, s.drain(t, conn, raw))
		return nil
	}
	var packed []byte
	if conn == s.udp {
		reply, packed = s.receive(t, conn)
		limit := dns.MinMsgSize
		if m, err := wire.Index(raw); err == nil {
			if i := slices.IndexFunc(m.Additional, func(r wire.Record) bool { return r.Type == dns.TypeOPT }); i >= 0 {
				limit = max(limit, min(int(m.Additional[i].Class), 1232))
			}
		}
		require.LessOrEqual(t, len(packed), limit)
	} else {
		replies := s.drain(t, conn, raw)
		require.NotEmpty(t, replies)
		reply = replies[0]
	}
	require.True(t, reply.Response)
	require.Equal(t, binary.BigEndian.Uint16(raw), reply.Id)
	require.NotEqual(t, dns.RcodeServerFailure, reply.Rcode)

	_, err := wire.Index(raw)
	switch opcode := wire.Opcode(raw); {
	case opcode != dns.OpcodeQuery && opcode != dns.OpcodeNotify && opcode != dns.OpcodeUpdate:
		require.NotEqual(t, dns.RcodeSuccess, reply.Rcode)
	case err != nil:
		require.Equal(t, dns.RcodeFormatError, reply.Rcode)
	case opcode != dns.OpcodeUpdate && new(dns.Msg).Unpack(raw) != nil:
		require.Contains(t, []int{dns.RcodeFormatError, dns.RcodeNotAuth}, reply.Rcode)
	}
	return reply
}

// drain returns the replies to raw that come before the reply to a request sent after it.
func (s *fuzzServer) drain(t *testing.T, conn *dns.Conn, raw []byte) (replies []*dns.Msg) {
	marker := new(dns.Msg).SetQuestion(dnstest.Origin, dns.TypeSOA)
	if len(raw) >= 2 {
		marker.Id = ^binary.BigEndian.Uint16(raw)
	}
	s.send(t, conn, dnstest.Pack(t, marker))
	for {
		m, _ := s.receive(t, conn)
		if m.Id == marker.Id {
			return replies
		}
		replies = append(replies, m)
	}
}

// requireTransfer requires that the library can verify and read a transfer, and finds every record of z in it.
func (s *fuzzServer) requireTransfer(t *testing.T, z *zone.Zone) {
	raw, mac := signRaw(dnstest.Pack(t, new(dns.Msg).SetAxfr(z.Apex().String())))
	s.send(t, s.tcp, raw)
	const head = 3 // the NS, and the SOA at both ends
	var records []dns.RR
	for prior := fmt.Sprintf("%x", mac); len(records) < 2 || records[len(records)-1].Header().Rrtype != dns.TypeSOA; {
		m, packed := s.receive(t, s.tcp)
		require.NotEmpty(t, m.Answer, "%v", m)
		require.NoError(t, dns.TsigVerify(packed, base64.StdEncoding.EncodeToString(ownSecret), prior, len(records) > 0))
		records, prior = append(records, m.Answer...), m.IsTsig().MAC
	}
	require.Len(t, records, head+z.Usage().Records)
}

// reset puts the starting records back, so that a failure depends on its own input alone.
func (s *fuzzServer) reset(t testing.TB) {
	apply := func(m *dns.Msg) {
		refused := s.apply(t, m)
		// The clock stands still, so a random ID that comes up again makes the message a repeat.
		for refused != nil && refused.Rule == refusal.Replay {
			m.Id++
			refused = s.apply(t, m)
		}
		require.Nil(t, refused)
	}
	own, _ := s.zones()
	for _, z := range own {
		var names []dns.RR
		for name := range z.Nodes() {
			if name.String() != signedChild { // Its delegation is the server's.
				names = append(names, &dns.ANY{Hdr: dns.RR_Header{Name: name.String()}})
			}
		}
		for some := range slices.Chunk(names, 200) {
			m := new(dns.Msg).SetUpdate(z.Apex().String())
			m.RemoveName(some)
			apply(m)
		}
	}
	apply(dnstest.Update(t, dnstest.Origin, startingRecords...))
}
