package tenantzone

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/datagram"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
)

// compareOverTCP replaces the two sockets that compare uses.
func (s *fuzzServer) compareOverTCP(t *testing.T) {
	chain, err := dns.Dial("tcp", s.other.RemoteAddr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = chain.Close() })
	s.udp, s.other = s.tcp, chain
}

func TestBothPathsGiveTheSameBytesAndCountsOverTCP(t *testing.T) {
	s := newSignedServer(t)
	s.compareOverTCP(t)
	w := world{rand.New(rand.NewPCG(9, 9))}
	var cookies, large int
	for range 10 {
		s.reset(t)
		for range 60 {
			s.apply(t, dnstest.Update(t, dnstest.Origin, w.record())) // some are refused
		}
		for range 150 {
			reply, fast := s.compare(t, dnstest.Pack(t, w.query()))
			require.False(t, reply.Truncated)
			if fast && strings.Contains(reply.String(), "COOKIE") {
				cookies++
			}
			reply.Compress = true
			if fast && reply.Len() > datagram.MaxReply {
				large++
			}
		}
	}
	assert.Positive(t, cookies)
	assert.Positive(t, large)
	s.requireSameCounts(t, 15)

	for _, options := range [][]dns.EDNS0{
		nil, {&dns.EDNS0_TCP_KEEPALIVE{Code: dns.EDNS0TCPKEEPALIVE}}, {&dns.EDNS0_PADDING{Padding: make([]byte, 8)}},
	} {
		m := new(dns.Msg).SetQuestion(dnstest.Origin, dns.TypeSOA).SetEdns0(1232, false)
		m.IsEdns0().Option = options
		_, fast := s.compare(t, dnstest.Pack(t, m))
		assert.Equal(t, options == nil, fast, "%v", options)
	}
}
