package notify

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

var (
	apex  = dnsname.MustParse("z.test")
	key   = feed.Key{Name: dnsname.MustParse("peer"), Algorithm: dnsname.MustParse(dns.HmacSHA256), Secret: []byte("secret")}
	quick = Pace{
		Gap: time.Millisecond, Timeout: 200 * time.Millisecond, Retry: time.Millisecond, Silent: 10 * time.Millisecond, Stale: time.Hour,
	}
)

// pair is a Secondary and a peer whose faults the test controls.
type pair struct {
	*Secondary
	t            *testing.T
	address      netip.AddrPort
	ours, theirs atomic.Uint32
	deleted      atomic.Bool

	deaf, unsigned atomic.Bool
	notifies       atomic.Int32
	source         atomic.Pointer[string]
	reports        chan error
}

func newPair(t *testing.T, pace Pace) *pair {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &pair{t: t, address: netip.MustParseAddrPort(conn.LocalAddr().String()), reports: make(chan error, 100)}
	p.ours.Store(1)
	server := &dns.Server{
		PacketConn: conn, Handler: p, TsigSecret: map[string]string{"peer.": base64.StdEncoding.EncodeToString(key.Secret)},
	}
	go func() { _ = server.ActivateAndServe() }()
	t.Cleanup(func() { _ = conn.Close() })
	p.Secondary = New(Target{Address: p.address, Key: key}, pace,
		func(dnsname.Name) (uint32, bool) { return p.ours.Load(), !p.deleted.Load() }, func(err error) { p.reports <- err })
	return p
}

func (p *pair) start() {
	ctx, cancel := context.WithCancel(p.t.Context())
	var running sync.WaitGroup
	running.Go(func() { p.Run(ctx) })
	p.t.Cleanup(func() { cancel(); running.Wait() })
}

func (p *pair) ServeDNS(w dns.ResponseWriter, r *dns.Msg) {
	if p.deaf.Load() {
		return
	}
	m := new(dns.Msg).SetReply(r)
	switch {
	case r.IsTsig() == nil || w.TsigStatus() != nil:
		_ = w.WriteMsg(m.SetRcode(r, dns.RcodeNotAuth))
		return
	case r.Opcode == dns.OpcodeNotify:
		host, _, _ := net.SplitHostPort(w.RemoteAddr().String())
		p.source.Store(&host)
		p.notifies.Add(1)
	default:
		m.Authoritative = true
		header := dns.RR_Header{Name: r.Question[0].Name, Rrtype: dns.TypeSOA, Class: dns.ClassINET}
		m.Answer = []dns.RR{&dns.SOA{Hdr: header, Ns: ".", Mbox: ".", Serial: p.theirs.Load()}}
	}
	if !p.unsigned.Load() {
		m.SetTsig("peer.", dns.HmacSHA256, 300, time.Now().Unix())
	}
	_ = w.WriteMsg(m)
}

func (p *pair) behind() int {
	zones, _ := p.Lag()
	return zones
}

func (p *pair) await(condition func() bool) {
	p.t.Helper()
	require.Eventually(p.t, condition, time.Minute, time.Millisecond)
}

func TestChangesShareANotifyAndATransferEndsTheLag(t *testing.T) {
	p := newPair(t, Pace{Timeout: time.Minute, Retry: time.Hour, Stale: time.Hour})
	for range 100 {
		p.ours.Add(1)
		p.Changed(apex)
	}
	p.start()
	p.await(func() bool { return p.notifies.Load() > 0 })

	p.Fetched(apex, 50, time.Now())
	assert.Equal(t, 1, p.behind(), "an older version")
	p.Fetched(apex, 101, time.Now())
	assert.Zero(t, p.behind())
	assert.EqualValues(t, 1, p.notifies.Load())
}

func TestANotifyIsRetriedUntilAnsweredAndThenUntilItWorks(t *testing.T) {
	p := newPair(t, quick)
	p.deaf.Store(true)
	p.Changed(apex)
	p.start()
	require.ErrorContains(t, <-p.reports, "check that it runs")

	p.deaf.Store(false)
	require.NoError(t, <-p.reports)
	p.await(func() bool { return p.notifies.Load() >= 3 })
	assert.Equal(t, 1, p.behind())
	p.theirs.Store(1)
	p.await(func() bool { return p.behind() == 0 })
}

func TestAPeerThatIsUpToDateIsNotNotifiedAtStart(t *testing.T) {
	p := newPair(t, quick)
	p.theirs.Store(1)
	for i := range roundSize + 100 {
		p.Check(dnsname.MustParse(fmt.Sprint("z", i)))
	}
	p.start()
	p.await(func() bool { return p.behind() == 0 })
	assert.Zero(t, p.notifies.Load())
}

func TestAnUnsignedAnswerIsNoAnswer(t *testing.T) {
	p := newPair(t, Pace{Timeout: time.Minute, Retry: time.Millisecond, Silent: time.Millisecond})
	p.theirs.Store(1)
	p.unsigned.Store(true)
	p.Check(apex)
	p.start()
	require.ErrorIs(t, <-p.reports, errKey)
	assert.Equal(t, 1, p.behind())

	p.deleted.Store(true)
	assert.Zero(t, p.behind(), "a deleted zone is owed to nobody")
}

func TestDuringARotationAPeerIsToldWithTheSecretThatItHas(t *testing.T) {
	p := newPair(t, quick)
	rotated := key
	rotated.Secret, rotated.PreviousSecret, rotated.PreviousExpiresAt = []byte("new"), key.Secret, time.Now().Add(time.Hour)
	ask := func() error {
		_, _, err := (&Target{Address: p.address, Key: rotated}).ask(t.Context(), apex, true, time.Minute)
		return err
	}
	assert.NoError(t, ask())
	rotated.PreviousExpiresAt = time.Now()
	assert.ErrorIs(t, ask(), errKey)
}

func TestANotifyComesFromTheUpdateServersAddressIfThatIsThisMachines(t *testing.T) {
	if conn, err := net.ListenPacket("udp", "127.0.0.9:0"); err != nil {
		t.Skip("loopback has only one address here")
	} else {
		require.NoError(t, conn.Close())
	}
	p := newPair(t, quick)
	for source, want := range map[string]string{"127.0.0.9": "127.0.0.9", "192.0.2.1": "127.0.0.1", "::1": "127.0.0.1"} {
		_, _, err := (&Target{Address: p.address, Key: key, Source: netip.MustParseAddr(source)}).ask(t.Context(), apex, true, time.Minute)
		require.NoError(t, err)
		assert.Equal(t, want, *p.source.Load())
	}
}
