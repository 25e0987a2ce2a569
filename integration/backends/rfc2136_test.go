package backends_test

import (
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/faultproxy"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

func init() {
	harnesses = append(harnesses, harness{
		provider: "rfc2136", start: startOwnServer, manyHosts: 200,
		cannot: map[situation]string{
			severalPages:  "a zone comes in one transfer",
			foreignSets:   "a transfer has only plain records",
			ambiguousZone: "a key sees one zone of each name",
		},
	})
}

// ownServer is Tenantzone's DNS server, with one tenant.
type ownServer struct {
	zone   string
	env    []string
	client rfc2136.Client
}

func startOwnServer(t *testing.T, proxy *faultproxy.Proxy) backEnd {
	site := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	tenant := stacktest.Onboard(t, site, "tdemo", stack.Fields{"index": 1, "auto_ptr": false})
	require.Contains(t, tenant.ReverseZones, reverseZone)
	server := stacktest.CoreDNS(t, site, stack.CoreDNSConfig{Refresh: 5 * time.Second})

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go proxy.ServeDNS(listener, server.Addr())

	keyFile := filepath.Join(t.TempDir(), "tdemo.key")
	require.NoError(t, stack.WriteFile(keyFile, tenant.Key.File))
	key, err := rfc2136.ParseKeyFile(tenant.Key.File)
	require.NoError(t, err)
	return ownServer{
		zone:   tenant.Zone,
		env:    []string{"TENANTCTL_KEY_FILE=" + keyFile, "TENANTCTL_SERVER=" + listener.Addr().String()},
		client: rfc2136.Client{Server: server.Addr().String(), Key: key},
	}
}

func (s ownServer) Zone() string  { return s.zone }
func (s ownServer) Env() []string { return s.env }

func (s ownServer) Records(t *testing.T, zone string) []dns.RR {
	rrs, err := s.client.Transfer(t.Context(), zone)
	require.NoError(t, err)
	return rrs
}

func (s ownServer) Put(t *testing.T, zone string, rrs ...dns.RR) {
	update := new(dns.Msg).SetUpdate(zone)
	update.Insert(rrs)
	require.NoError(t, s.client.Update(t.Context(), update))
}
