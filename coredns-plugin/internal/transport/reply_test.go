package transport

import (
	"net/netip"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/cookie"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/datagram"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/guard"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/ratelimit"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
)

func TestAPluginThatPacksItsOwnReplyDoesNotEscapeTheGuard(t *testing.T) {
	server, err := datagram.Listen("127.0.0.1:0")
	require.NoError(t, err)
	defer server.Close()
	senders := make(chan datagram.Peer, 1)
	server.Serve(func() datagram.Handler {
		return func(r *datagram.Request, _ []byte) []byte { senders <- r.From; return nil }
	}, func(err error) { t.Error(err) })
	client, err := dns.Dial("udp", server.LocalAddr().String())
	require.NoError(t, err)
	defer func() { _ = client.Close() }()
	require.NoError(t, client.SetDeadline(time.Now().Add(time.Minute)))

	query := new(dns.Msg).SetQuestion("example.", dns.TypeA).SetEdns0(512, false)
	packed, err := new(dns.Msg).SetReply(query).SetEdns0(512, false).Pack()
	require.NoError(t, err)
	query.IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_COOKIE{Code: dns.EDNS0COOKIE, Cookie: "0102030405060708"}}
	require.NoError(t, client.WriteMsg(query))
	request, err := wire.Parse(dnstest.Pack(t, query))
	require.NoError(t, err)

	limiter := ratelimit.New(ratelimit.Config{Rate: 1, Slip: 1, IPv4Bits: 24}, time.Now())
	x := &exchange{
		peer:   &udpRequest{socket: &udpSocket{conn: server}, from: <-senders},
		source: netip.MustParseAddr("127.0.0.1"), request: request, limit: dns.MinMsgSize,
		guard: guard.Guard{Cookies: cookie.Random(), Limiter: limiter},
	}
	x.readEDNS()
	reply := func() *dns.Msg {
		_, err := x.Write(packed)
		require.NoError(t, err)
		m, err := client.ReadMsg()
		require.NoError(t, err)
		assert.Regexp(t, `COOKIE: 0102030405060708\w{32}`, m.String())
		return m
	}
	assert.Equal(t, dns.RcodeSuccess, reply().Rcode)
	assert.Contains(t, []int{reply().Rcode, reply().Rcode, reply().Rcode}, dns.RcodeBadCookie)
}
