package propagation

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

const zone = "example.org."

var key = rfc2136.Key{Name: "k.", Algorithm: dns.HmacSHA256, Secret: "c2VjcmV0"}

// serve starts a server that gives the zone's SOA with serial 10, as alter leaves it. A keyless one signs nothing.
// It listens on TCP alone, which an address is asked over when UDP fails.
func serve(t *testing.T, keyless bool, alter func(request, reply *dns.Msg, soa *dns.SOA)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	started := make(chan struct{})
	server := &dns.Server{
		Listener: listener, TsigSecret: map[string]string{key.Name: key.Secret}, NotifyStartedFunc: func() { close(started) },
		Handler: dns.HandlerFunc(func(w dns.ResponseWriter, r *dns.Msg) {
			assert.False(t, r.RecursionDesired)
			soa := &dns.SOA{Hdr: dns.RR_Header{Name: zone, Rrtype: dns.TypeSOA, Class: dns.ClassINET}, Ns: "ns.", Mbox: "me.", Serial: 10}
			reply := new(dns.Msg).SetReply(r)
			reply.Authoritative, reply.Answer = true, []dns.RR{soa}
			if alter(r, reply, soa); r.IsTsig() != nil && !keyless {
				reply.SetTsig(key.Name, key.Algorithm, 300, time.Now().Unix())
			}
			_ = w.WriteMsg(reply)
		}),
	}
	go func() { _ = server.ActivateAndServe() }()
	<-started
	t.Cleanup(func() { _ = server.Shutdown() })
	return listener.Addr().String()
}

func await(t *testing.T, primary, address string, patience time.Duration) State {
	c := Checker{Primary: rfc2136.Client{Server: primary, Key: key, Timeout: time.Minute}, Addresses: []string{address}}
	result, err := c.Await(t.Context(), zone, patience)
	require.NoError(t, err)
	return result.Servers[0].State
}

func unaltered(_, _ *dns.Msg, _ *dns.SOA) {}

func TestOnlyAnAuthoritativeCopyOfThePrimarysZoneIsCurrent(t *testing.T) {
	primary := serve(t, false, unaltered)
	for name, c := range map[string]struct {
		want  State
		alter func(_, reply *dns.Msg, soa *dns.SOA)
	}{
		"a copy":                 {Current, unaltered},
		"an old copy":            {Behind, func(_, _ *dns.Msg, soa *dns.SOA) { soa.Serial = 9 }},
		"one from before a wrap": {Behind, func(_, _ *dns.Msg, soa *dns.SOA) { soa.Serial = 1<<32 - 1 }},
		"a higher serial":        {Foreign, func(_, _ *dns.Msg, soa *dns.SOA) { soa.Serial = 11 }},
		"another primary's":      {Foreign, func(_, _ *dns.Msg, soa *dns.SOA) { soa.Ns = "public." }},
		"a resolver's cache":     {NotAuthoritative, func(_, reply *dns.Msg, _ *dns.SOA) { reply.Authoritative = false }},
		"the parent zone's":      {NotAuthoritative, func(_, _ *dns.Msg, soa *dns.SOA) { soa.Hdr.Name = "org." }},
	} {
		assert.Equal(t, c.want, await(t, primary, serve(t, true, c.alter), 0), name)
	}
}

func TestAHigherSerialCountsWhenThePrimaryHasMovedOn(t *testing.T) {
	var asked atomic.Uint32
	primary := serve(t, false, func(_, _ *dns.Msg, soa *dns.SOA) { soa.Serial = 8 + asked.Add(1) })
	assert.Equal(t, Current, await(t, primary, serve(t, true, unaltered), 0))
}

func TestTheKeySelectsItsOwnViewWhereThisMachineIsShownAnother(t *testing.T) {
	server := serve(t, false, func(request, _ *dns.Msg, soa *dns.SOA) {
		if request.IsTsig() == nil {
			soa.Serial = 99
		}
	})
	assert.Equal(t, Current, await(t, server, server, 0))
}

func TestAnAddressIsAskedUntilItCatchesUp(t *testing.T) {
	var asked atomic.Uint32
	secondary := serve(t, true, func(_, _ *dns.Msg, soa *dns.SOA) { soa.Serial = min(6+asked.Add(1), 10) })
	assert.Equal(t, Current, await(t, serve(t, false, unaltered), secondary, time.Minute))
}
