package propagation

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// version is a zone with one address, whose last byte this is.
type version struct {
	serial  uint32
	address byte
}

// serveZones starts a server that has every zone, in the version that current gives. It also returns a count of its connections.
// Only one that knows the key allows transfers.
func serveZones(t *testing.T, knowsKey bool, current func(dns.Question) version) (string, func() int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var mu sync.Mutex
	clients := map[string]bool{}
	started := make(chan struct{})
	server := &dns.Server{
		Listener: listener, TsigSecret: map[string]string{key.Name: key.Secret}, MaxTCPQueries: -1,
		NotifyStartedFunc: func() { close(started) },
	}
	server.Handler = dns.HandlerFunc(func(w dns.ResponseWriter, r *dns.Msg) {
		mu.Lock()
		clients[w.RemoteAddr().String()] = true
		mu.Unlock()
		q := r.Question[0]
		v := current(q)
		header := dns.RR_Header{Name: q.Name, Rrtype: dns.TypeSOA, Class: dns.ClassINET}
		soa := &dns.SOA{Hdr: header, Ns: "ns.", Mbox: "me.", Serial: v.serial}
		a := &dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.IPv4(192, 0, 2, v.address)}
		reply := new(dns.Msg).SetReply(r)
		reply.Authoritative = true
		reply.Answer = map[uint16][]dns.RR{dns.TypeSOA: {soa}, dns.TypeA: {a}, dns.TypeAXFR: {soa, a, soa}}[q.Qtype]
		if r.IsTsig() != nil && knowsKey {
			reply.SetTsig(key.Name, key.Algorithm, 300, time.Now().Unix())
		} else if q.Qtype == dns.TypeAXFR {
			reply.Rcode, reply.Answer = dns.RcodeRefused, nil
		}
		_ = w.WriteMsg(reply)
	})
	go func() { _ = server.ActivateAndServe() }()
	<-started
	t.Cleanup(func() { _ = server.Shutdown() })
	return listener.Addr().String(), func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(clients)
	}
}

func always(v version) func(dns.Question) version { return func(dns.Question) version { return v } }

func audit(t *testing.T, primary, address string, zones ...string) []Finding {
	var connections rfc2136.Connections
	defer connections.Close()
	client := rfc2136.Client{Server: primary, Key: key, Timeout: time.Minute, Connections: &connections}
	findings, err := Audit{Addresses: []string{address}}.Run(t.Context(), Subjects(client, zones, nil))
	require.NoError(t, err)
	return findings
}

func TestOtherRecordsUnderOneSerialAreFoundByTransferAndByQuery(t *testing.T) {
	primary, _ := serveZones(t, true, always(version{10, 1}))
	for _, knowsKey := range []bool{true, false} {
		for address, want := range map[byte]State{1: Current, 2: Different} {
			other, _ := serveZones(t, knowsKey, always(version{10, address}))
			found := audit(t, primary, other, zone)[0]
			assert.Equal(t, want, found.Servers[0].State)
			assert.Empty(t, found.Doubts)
		}
	}
}

// An update comes before each request to the primary in turn. The secondary gets it never, or some requests later.
func TestAnUpdateAtAnyMomentOfAnAuditIsNoDifference(t *testing.T) {
	for moment := range int32(8) {
		for _, lag := range []int32{0, 1, 2, 3, 100} {
			var requests atomic.Int32
			after := func(moment, now int32) version {
				if now > moment {
					return version{11, 2}
				}
				return version{10, 1}
			}
			primary, _ := serveZones(t, true, func(dns.Question) version { return after(moment, requests.Add(1)) })
			other, _ := serveZones(t, lag%2 == 1, func(dns.Question) version { return after(moment+lag, requests.Add(1)) })
			assert.NotEqual(t, Different, audit(t, primary, other, zone)[0].Servers[0].State, "moment %d, lag %d", moment, lag)
		}
	}
}

func TestAnAuditOfManyZonesTakesFewConnections(t *testing.T) {
	primary, primaryConnections := serveZones(t, true, always(version{10, 1}))
	other, otherConnections := serveZones(t, false, always(version{10, 1}))
	zones := make([]string, 500)
	for i := range zones {
		zones[i] = fmt.Sprintf("z%d.example.", i)
	}
	for _, found := range audit(t, primary, other, zones...) {
		require.Equal(t, Current, found.Servers[0].State)
		require.Empty(t, found.Doubts)
	}
	assert.LessOrEqual(t, primaryConnections(), zonesAtOnce)
	assert.LessOrEqual(t, otherConnections(), zonesAtOnce*queriesAtOnce)
}
