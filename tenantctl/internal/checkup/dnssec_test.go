package checkup

import (
	"net"
	"slices"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

func TestAZoneBelowOneThatThePoolDoesNotServeIsATopZone(t *testing.T) {
	served := []string{"tdemo.example.net.", "lab.tdemo.example.net.", "in.shop.example.org.", "a.in.shop.example.org."}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		_ = dns.ActivateAndServe(listener, nil, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			reply := new(dns.Msg).SetRcode(query, dns.RcodeRefused)
			if slices.Contains(served, query.Question[0].Name) {
				reply.Rcode, reply.Authoritative = dns.RcodeSuccess, true
			}
			_ = w.WriteMsg(reply)
		}))
	}()

	p := &pool{Pool: api.Pool{Name: "inside"}, tenants: []api.Tenant{{
		Zone: "tdemo.example.net", Pools: []string{"inside", "public"},
		FurtherZones: []string{"a.in.shop.example.org", "in.shop.example.org", "lab.tdemo.example.net", "shop.example.org"},
	}}}
	c := &checkup{session: &session.Session{}, sockets: sockets{}}
	defer c.sockets.close()
	zones, err := c.readTopZones(t.Context(), p, listener.Addr().String())
	require.NoError(t, err)
	require.Equal(t, []signedZone{{name: "tdemo.example.net."}, {name: "in.shop.example.org."}}, zones)
}
