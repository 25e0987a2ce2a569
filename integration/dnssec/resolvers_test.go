package dnssec_test

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// resolverView has a root anchor that nothing matches, and forwards all else to a loopback port where nothing listens.
const resolverView = `
view resolver {
    recursion yes;
    allow-recursion { 127.0.0.0/8; };
    dnssec-validation yes;
    trust-anchors { . static-ds 1 13 2 "0000000000000000000000000000000000000000000000000000000000000001"; };
    forward only;
    forwarders { 127.0.0.1 port %d; };
    %s
    %s
};`

// resolvers starts an Unbound and a BIND that have nothing but what delegations prints.
func (w *world) resolvers() []netip.AddrPort {
	w.t.Helper()
	bind := w.read("delegations", [2]string{"format", "bind"})
	view := fmt.Sprintf(resolverView, stacktest.Port(w.t).Number(), bind.Text("options"), bind.Text("config"))
	return []netip.AddrPort{
		tool.Unbound(w.t, w.read("delegations").Text("config")),
		tool.StartNamed(w.t, tool.NamedConfig{Body: view}).Addr,
	}
}

// forge changes the answers about some names as an attacker on the path would.
func forge(reply *dns.Msg) {
	name := strings.ToLower(reply.Question[0].Name)
	switch {
	case strings.HasPrefix(name, "changed."):
		for _, address := range only[*dns.A](reply.Answer) {
			address.A = net.IPv4(192, 0, 2, 66)
		}
	case strings.HasPrefix(name, "stripped."):
		reply.Answer = slices.DeleteFunc(reply.Answer, func(rr dns.RR) bool { return rr.Header().Rrtype == dns.TypeRRSIG })
	case strings.HasPrefix(name, "denied."):
		reply.Rcode, reply.Answer = dns.RcodeNameError, nil
	}
}

// startForger passes queries on to the server, and forges its answers.
func (w *world) startForger() netip.AddrPort {
	w.t.Helper()
	addr := stacktest.Port(w.t).V4()
	handler := dns.HandlerFunc(func(to dns.ResponseWriter, query *dns.Msg) {
		client := dns.Client{Net: to.LocalAddr().Network(), Timeout: patience}
		reply, _, err := client.Exchange(query, w.server.Addr().String())
		if err == nil {
			forge(reply)
			reply.Compress = true
			_ = to.WriteMsg(reply)
		}
	})
	udp, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(addr))
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = udp.Close() })
	tcp, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(addr))
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = tcp.Close() })
	go func() { _ = dns.ActivateAndServe(nil, udp, handler) }()
	go func() { _ = dns.ActivateAndServe(tcp, nil, handler) }()
	return addr
}

func TestResolversThatWereSetUpBeforeATenantValidateItAndRefuseForgeries(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t), fields{"dnssec": true})
	w.write(poolPath, fields{"addresses": w.startForger().String()})
	w.awaitState("on")
	resolvers := w.resolvers()

	w.onboard(nil)
	w.add(ownZone, "www 60 A 10.20.129.1", "small 60 A 10.20.99.33", "changed 60 A 192.0.2.1", "stripped 60 A 192.0.2.1",
		"denied 60 A 192.0.2.1")
	w.add(childZone, "*.apps 60 A 192.0.2.2")
	for _, resolver := range resolvers {
		requireSecure(t, resolver, "www."+ownZone, dns.TypeA, "10.20.129.1")
		requireSecure(t, resolver, "www."+ownZone, dns.TypeTXT, "ANSWER: 0")
		requireSecure(t, resolver, "missing."+ownZone, dns.TypeA, "NXDOMAIN")
		requireSecure(t, resolver, "shop.apps."+childZone, dns.TypeA, "192.0.2.2")
		requireSecure(t, resolver, "1."+ownReverse, dns.TypePTR, "www."+ownZone)
		requireSecure(t, resolver, "33.99."+siteReverse, dns.TypePTR, "small."+ownZone)
		for _, label := range []string{"changed.", "stripped.", "denied."} {
			reply := ask(t, resolver, label+ownZone, dns.TypeA)
			assert.Equal(t, dns.RcodeServerFailure, reply.Rcode, "from %s:\n%s", resolver, reply)
		}
	}
}

func TestALargeSignedAnswerIsTruncatedAndValidatesOverTCP(t *testing.T) {
	t.Parallel()
	w := signedWorld(t)
	// This fits in 1232 bytes only without its signature.
	text := strings.Repeat(` "`+strings.Repeat("x", 224)+`"`, 5)
	w.add(ownZone, "large 60 TXT"+text)
	plain := tool.Dig(t, w.server.Addr(), "+ignore", "+nocookie", "+bufsize=4096", "large."+ownZone, "TXT")
	assert.Len(t, plain.Answer, 1)
	for _, question := range [][]string{{"+bufsize=4096", "large." + ownZone, "TXT"}, {"+bufsize=512", "a.b.missing." + ownZone, "A"}} {
		signed := tool.Dig(t, w.server.Addr(), append(question, "+ignore", "+nocookie", "+dnssec")...)
		assert.Contains(t, signed.Flags, "tc", signed.Text)
	}
	requireSecure(t, w.validatorOf(w.server.Addr()), "large."+ownZone, dns.TypeTXT, "xxxx")
}
