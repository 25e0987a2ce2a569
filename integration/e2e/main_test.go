// Package e2e_test treats Tenantzone as a black box: a real plugin host, bin/coredns, and real clients.
package e2e_test

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

const (
	siteZone     = stack.Domain + "."
	demoZone     = "tdemo." + siteZone
	demoReverse  = "129.20.10.in-addr.arpa."
	otherZone    = "tother." + siteZone
	otherReverse = "130.20.10.in-addr.arpa."

	refused = "update failed: REFUSED"
	badKey  = "update failed: NOTAUTH(BADKEY)"
)

// world is a site with two tenants, and its DNS server.
type world struct {
	site        *stack.Site
	server      *stack.CoreDNS
	demo, other *stack.Tenant
}

// newSite is a world that has no DNS server yet.
func newSite(t *testing.T, host *stack.Host) *world {
	t.Helper()
	w := &world{site: stacktest.SiteWithoutCA(t, host)}
	w.demo = stacktest.Onboard(t, w.site, "tdemo", stack.Fields{"index": 1})
	w.other = stacktest.Onboard(t, w.site, "tother", stack.Fields{"index": 2})
	return w
}

func newWorld(t *testing.T, config stack.CoreDNSConfig) *world {
	t.Helper()
	w := newSite(t, stacktest.SharedHost(t))
	w.server = stacktest.CoreDNS(t, w.site, config)
	return w
}

// as is nsupdate with a tenant's default key.
func (w *world) as(tenant *stack.Tenant) tool.NSUpdate {
	return tool.NSUpdate{Server: w.server.Addr(), Key: tenant.Key}
}

func (w *world) dig(t *testing.T, args ...string) tool.Reply {
	t.Helper()
	return tool.Dig(t, w.server.Addr(), args...)
}

// addA is the commands that add one A record, with a TTL of 60, under a zone.
func addA(zone, label, address string) []string {
	return []string{"zone " + zone, fmt.Sprintf("update add %s.%s 60 A %s", label, zone, address)}
}

// publishes requires that a tenant can add a name at the first try, and that the next query sees it.
func (w *world) publishes(t *testing.T, tenant *stack.Tenant, label string) {
	t.Helper()
	w.as(tenant).Apply(t, addA(tenant.Zone, label, "10.20.129.1")...)
	w.answers(t, tenant, label)
}

// answers requires that a name from publishes is there.
func (w *world) answers(t *testing.T, tenant *stack.Tenant, label string) {
	t.Helper()
	require.Equal(t, []string{"10.20.129.1"}, w.dig(t, label+"."+tenant.Zone, "A").Values())
}

// followsFeed requires that the server polls by itself, and that a tenant onboarded now can then publish.
func (w *world) followsFeed(t *testing.T, newTenant string) {
	t.Helper()
	tenant := stacktest.Onboard(t, w.site, newTenant, nil)
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	w.publishes(t, tenant, "first")
}

// awaitKey uses a new tenant's key until the server knows it. An early poll has little time, which a busy machine can
// miss, so only the test of the first try rests on it.
func (w *world) awaitKey(t *testing.T, tenant *stack.Tenant) {
	t.Helper()
	stacktest.Eventually(t, "the server to learn the key", func() error {
		if reply := tool.Transfer(t, w.server.Addr(), tenant.Key, tenant.Zone); reply.Status != "NOERROR" {
			return fmt.Errorf("a transfer got %s", reply.Status)
		}
		return nil
	})
}

// contents is every record, serials included, in the zones of both tenants.
func (w *world) contents(t *testing.T) []string {
	t.Helper()
	var records []string
	for _, tenant := range []*stack.Tenant{w.demo, w.other} {
		for _, zone := range append([]string{tenant.Zone}, tenant.ReverseZones...) {
			reply := tool.Transfer(t, w.server.Addr(), tenant.Key, zone)
			require.NotEmpty(t, reply.Answer, reply.Text)
			records = append(records, reply.Answer...)
		}
	}
	return records
}

func (w *world) serial(t *testing.T, zone string) uint32 {
	t.Helper()
	values := w.dig(t, zone, "SOA").Values()
	require.Len(t, values, 1)
	serial, err := strconv.ParseUint(strings.Fields(values[0])[2], 10, 32)
	require.NoError(t, err)
	return uint32(serial)
}

// requireLater compares serials as RFC 1982 does.
func requireLater(t *testing.T, later, earlier uint32) {
	t.Helper()
	require.Positive(t, int32(later-earlier), "serial %d is not after %d", later, earlier)
}

// forge is a key that the engine never issued.
func forge(name, algorithm, secret string) stack.Key {
	file := fmt.Sprintf("key %q { algorithm %s; secret %q; };\n", name, algorithm, secret)
	return stack.Key{Name: name, Algorithm: algorithm, Secret: secret, File: file}
}

var wrongSecret = base64.StdEncoding.EncodeToString([]byte("thirty-two bytes, all of them no"))

// goUpdate adds an A record to tdemo's zone with a Go client, for what nsupdate cannot do: run fast, sign with a wrong
// clock, or send EDNS options.
func (w *world) goUpdate(network string, key stack.Key, name string, signedAt time.Time, options ...dns.EDNS0) (*dns.Msg, error) {
	record, err := dns.NewRR(name + " 60 A 10.20.129.1")
	if err != nil {
		return nil, err
	}
	update := new(dns.Msg).SetUpdate(demoZone)
	update.Insert([]dns.RR{record})
	if len(options) > 0 {
		update.SetEdns0(1232, false).IsEdns0().Option = options
	}
	update.SetTsig(dns.Fqdn(key.Name), dns.Fqdn(key.Algorithm), 300, signedAt.Unix())
	client := dns.Client{Net: network, Timeout: 10 * time.Second, TsigSecret: map[string]string{dns.Fqdn(key.Name): key.Secret}}
	reply, _, err := client.Exchange(update, w.site.DNSPort.V4().String())
	return reply, err
}
