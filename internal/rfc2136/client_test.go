package rfc2136

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/fault"
)

type responder func(w dns.ResponseWriter, reply *dns.Msg)

// faulty starts a server that meets each request with the next responder, and hangs up.
func faulty(t *testing.T, serverSecret string, responders ...responder) Client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var requests atomic.Int32
	started := make(chan struct{})
	server := &dns.Server{
		Listener: listener, TsigSecret: map[string]string{testKey.Name: serverSecret}, NotifyStartedFunc: func() { close(started) },
		MsgAcceptFunc: func(dns.Header) dns.MsgAcceptAction { return dns.MsgAccept },
		Handler: dns.HandlerFunc(func(w dns.ResponseWriter, r *dns.Msg) {
			responders[min(int(requests.Add(1)), len(responders))-1](w, new(dns.Msg).SetReply(r))
			_ = w.Close()
		}),
	}
	go func() { _ = server.ActivateAndServe() }()
	<-started
	t.Cleanup(func() { _ = server.Shutdown() })
	return Client{Server: listener.Addr().String(), Key: testKey, Timeout: time.Minute, RetryFor: time.Minute}
}

func signed(rcode int, why string) responder {
	return func(w dns.ResponseWriter, reply *dns.Msg) {
		reply.SetEdns0(1232, false).Rcode = rcode
		reply.IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_EDE{ExtraText: why}}
		_ = w.WriteMsg(reply.SetTsig(testKey.Name, dns.HmacSHA256, fudge, time.Now().Unix()))
	}
}

func update(t *testing.T, c Client) error {
	return c.Update(t.Context(), new(dns.Msg).SetUpdate("example.org."))
}

func TestOnlyASignedReplyIsBelieved(t *testing.T) {
	require.NoError(t, update(t, faulty(t, secret, signed(dns.RcodeSuccess, ""))))
	assert.ErrorContains(t, update(t, faulty(t, "b3RoZXI=", signed(dns.RcodeSuccess, ""))), "wrong signature")
	for _, rcode := range []int{dns.RcodeSuccess, dns.RcodeNXRrset} {
		err := update(t, faulty(t, secret, func(w dns.ResponseWriter, reply *dns.Msg) {
			reply.Rcode = rcode
			_ = w.WriteMsg(reply)
		}))
		assert.ErrorContains(t, err, "is not signed")
		assert.NotErrorIs(t, err, ErrPrerequisite)
	}
}

func TestBadTimeSaysHowFarTheClocksAreApart(t *testing.T) {
	err := update(t, faulty(t, secret, func(w dns.ResponseWriter, reply *dns.Msg) {
		reply.SetTsig(testKey.Name, dns.HmacSHA256, fudge, time.Now().Unix()).Rcode = dns.RcodeNotAuth
		s := reply.IsTsig()
		s.Error, s.OtherLen, s.OtherData = dns.RcodeBadTime, 6, fmt.Sprintf("%012x", time.Now().Add(-3*time.Hour).Unix())
		_ = w.WriteMsg(reply)
	}))
	assert.Regexp(t, `are 3h\S+ apart.*BADTIME`, err)
}

func TestARateLimitIsRetriedAndAnotherRefusalIsShown(t *testing.T) {
	err := update(t, faulty(t, secret, signed(dns.RcodeRefused, "over the tenant's max_update_rate of 1 a second"),
		signed(dns.RcodeRefused, "out of\x1b scope"), signed(dns.RcodeSuccess, "")))
	assert.ErrorContains(t, err, "REFUSED: out of? scope")
	assert.Equal(t, fault.KindRefused, fault.KindOf(err))
}

func TestAnUpdateWhoseReplyWasLostMayHaveBeenApplied(t *testing.T) {
	lost, conflict := func(dns.ResponseWriter, *dns.Msg) {}, signed(dns.RcodeYXRrset, "")
	c := faulty(t, secret, lost, conflict)
	assert.ErrorIs(t, update(t, c), ErrMaybeApplied)
	err := update(t, c)
	assert.ErrorIs(t, err, ErrPrerequisite)
	assert.NotErrorIs(t, err, ErrMaybeApplied)
}

func TestATransferThatIsCutShortGivesNoRecords(t *testing.T) {
	soa, err := dns.NewRR("example.org. 1 SOA a. b. 1 1 1 1 1")
	require.NoError(t, err)
	c := faulty(t, secret, func(w dns.ResponseWriter, reply *dns.Msg) {
		reply.Answer = []dns.RR{soa}
		signed(dns.RcodeSuccess, "")(w, reply)
	})
	c.RetryFor = 0
	all, err := c.Transfer(t.Context(), "example.org.")
	assert.Equal(t, fault.KindUnavailable, fault.KindOf(err))
	assert.Empty(t, all)
}
