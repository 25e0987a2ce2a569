package resolver

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

func TestTheMachinesResolversAreThoseOfItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "resolv.conf")
	require.NoError(t, os.WriteFile(path, []byte("# nameserver 192.0.2.9\nnameserver 192.0.2.1\nnameserver 2001:db8::1\n"), 0o600))
	addresses, err := listedIn(path)
	require.NoError(t, err)
	require.Equal(t, []string{"192.0.2.1:53", "[2001:db8::1]:53"}, addresses)

	require.NoError(t, os.WriteFile(path, []byte("search example.net\n"), 0o600))
	_, err = listedIn(path)
	require.ErrorContains(t, err, "names none")
}

func listen(t *testing.T) net.PacketConn {
	t.Helper()
	conn, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestASilentResolverIsPassedOverAndAFailureShowsItsReason(t *testing.T) {
	silent, failing := listen(t), listen(t)
	server := &dns.Server{PacketConn: failing, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetRcode(query, dns.RcodeServerFailure).SetEdns0(ednsSize, false)
		reply.IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_EDE{InfoCode: dns.ExtendedErrorCodeDNSBogus, ExtraText: "no signatures"}}
		_ = w.WriteMsg(reply)
	})}
	go func() { _ = server.ActivateAndServe() }()

	r := Resolver{[]string{silent.LocalAddr().String(), failing.LocalAddr().String()}, time.Second}
	misses, err := r.Check(t.Context(), map[string][]string{"lab.test.": {"ns. me."}})
	require.NoError(t, err)
	require.Equal(t, []Miss{{Zone: "lab.test.", Got: `SERVFAIL, no SOA: "no signatures"`}}, misses)
	require.Equal(t, failing.LocalAddr().String(), r.Address())
}
