package fastpath_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/datagram"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsrequest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/fastpath"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const secret = "c2VjcmV0" // "secret"

// backend serves one zone, and gives YXDOMAIN to every update.
type backend struct{ zone *zone.Zone }

func (b backend) Find(dnsname.Name, uint16, netip.Addr) *zone.Zone { return b.zone }

func (backend) Authenticate(m *wire.Message, sig *tsig.Signature, source netip.Addr, mayWait bool) (*dnsrequest.Request, bool) {
	if mayWait {
		panic("the fast path must not wait")
	}
	request := &dnsrequest.Request{Message: m, Signature: sig, Source: source, Signer: sig.Accept([]byte("secret"))}
	return request, sig.MadeWith([]byte("secret"))
}

func (backend) Submit(_ *dnsrequest.Request, _ update.Lease, done func(*refusal.Refusal)) {
	go done(refusal.NameInUse.Because("it is"))
}

func newRoute(t *testing.T) *fastpath.Route {
	return &fastpath.Route{
		Backend: backend{dnstest.Zone(t, "www A 192.0.2.1")},
		Blocks:  []fastpath.Block{{Zone: dnstest.Name("logged")}, {Zone: dnstest.Name("@"), Fast: true}},
	}
}

func TestOnlyAPlainQueryOfAFastBlockIsAnswered(t *testing.T) {
	query := func(label string, qtype uint16) []byte {
		return dnstest.Pack(t, new(dns.Msg).SetQuestion(dnstest.Name(label).String(), qtype))
	}
	var queries fastpath.Queries
	route, plain := newRoute(t), query("www", dns.TypeA)
	reply, done := queries.Answer(route, &datagram.Request{Data: plain}, nil)
	require.True(t, done)
	var m dns.Msg
	require.NoError(t, m.Unpack(reply))
	assert.Equal(t, "www.z.test.\t60\tIN\tA\t192.0.2.1", m.Answer[0].String())

	for why, raw := range map[string][]byte{
		"a slow block": query("a.logged", dns.TypeA), "no block": query("other.test.", dns.TypeA),
		"DS of the block's own name": query("@", dns.TypeDS), "AXFR": query("@", dns.TypeAXFR),
		"cut short": plain[:len(plain)-1], "a byte too many": append(query("www", dns.TypeA), 0), "a response": reply,
	} {
		_, done := queries.Answer(route, &datagram.Request{Data: raw}, nil)
		assert.False(t, done, why)
	}
}

type outcome chan string

func (o outcome) Answered() { o <- "answered" }
func (o outcome) Declined() { o <- "declined" }

func TestOnlyAWellSignedUpdateWithoutEDNSIsAnswered(t *testing.T) {
	sign := func(m *dns.Msg, secret string) (raw []byte, mac string) {
		raw, mac, err := dns.TsigGenerate(m.SetTsig("key.", dns.HmacSHA256, 300, time.Now().Unix()), secret, "", false)
		require.NoError(t, err)
		return raw, mac
	}
	update := func(origin string) *dns.Msg { return dnstest.Update(t, origin, "add a A 192.0.2.1") }
	sent, heard := make(chan []byte, 1), make(outcome, 1)
	updates := fastpath.NewUpdates(func(replies ...datagram.Reply) error {
		sent <- slices.Clone(replies[0].Data)
		return nil
	})
	route := newRoute(t)

	wrongKey, _ := sign(update(dnstest.Origin), "AAAA")
	withEDNS, _ := sign(update(dnstest.Origin).SetEdns0(1232, false), secret)
	slowBlock, _ := sign(update("logged."+dnstest.Origin), secret)
	for _, raw := range [][]byte{dnstest.Pack(t, update(dnstest.Origin)), wrongKey, withEDNS, slowBlock} {
		updates.Add(route, datagram.Request{Data: raw}, heard)
		require.Equal(t, "declined", <-heard)
	}

	good, mac := sign(update(dnstest.Origin), secret)
	updates.Add(route, datagram.Request{Data: good}, heard)
	require.Equal(t, "answered", <-heard)
	reply := <-sent
	assert.EqualValues(t, dns.RcodeYXDomain, reply[3])
	assert.NoError(t, dns.TsigVerify(reply, secret, mac, false))
}
