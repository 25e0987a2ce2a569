// Package secondaries_test follows zones from the engine to real BIND and Knot, through a real host and bin/coredns.
// The pool's refresh stays at an hour, so whatever reaches a running secondary was announced by NOTIFY.
package secondaries_test

import (
	"fmt"
	"net/netip"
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

type fields = stack.Fields

const (
	zone      = "tdemo." + stack.Domain + "."
	reverse   = "129.20.10.in-addr.arpa."
	otherZone = "tother." + stack.Domain + "."
	catalog   = "default." + stack.Domain + ".catalog.invalid."

	poolPeers   = "pools/default/peers/"
	tenantPeers = "tenants/tdemo/peers/"

	patience = 30 * time.Second
)

// world is a site with the tenant tdemo, and its primary server.
type world struct {
	t      *testing.T
	site   *stack.Site
	server *stack.CoreDNS
	tenant *stack.Tenant
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{t: t, site: stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))}
	w.tenant = stacktest.Onboard(t, w.site, "tdemo", fields{"index": 1})
	w.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{})
	return w
}

// peer is the engine's answer about one.
type peer struct {
	stack.Key
	*stack.Response
}

// write writes as the operator. The primary learns of it in its own time.
func (w *world) write(path string, body fields) peer {
	w.t.Helper()
	response, err := w.site.Operator.Write(w.t.Context(), path, body)
	require.NoError(w.t, err)
	key, err := stack.Decode[stack.Key](response)
	require.NoError(w.t, err)
	return peer{key, response}
}

func (w *world) delete(path string) {
	w.t.Helper()
	require.NoError(w.t, w.site.Operator.Delete(w.t.Context(), path))
}

// settle returns once the primary knows all that was written.
func (w *world) settle() {
	w.t.Helper()
	require.NoError(w.t, w.server.WaitPolls(w.t.Context(), stack.PollOK, 2))
}

// addressOn is a reserved port on a loopback address.
func addressOn(t *testing.T, ip string) netip.AddrPort {
	t.Helper()
	return netip.AddrPortFrom(netip.MustParseAddr(ip), stacktest.Port(t).Number())
}

func txt(name string, texts ...string) dns.RR {
	return &dns.TXT{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeTXT, Class: dns.ClassINET, Ttl: 60}, Txt: texts}
}

// replace sets RRsets of a tenant's own zone in one update.
func (w *world) replace(tenant *stack.Tenant, records ...dns.RR) error {
	m := new(dns.Msg).SetUpdate(tenant.Zone)
	m.RemoveRRset(records)
	m.Insert(records)
	client := dns.Client{Net: "tcp", Timeout: patience, TsigSecret: tenant.Key.Sign(m)}
	reply, _, err := client.Exchange(m, w.server.Addr().String())
	if err == nil && reply.Rcode != dns.RcodeSuccess {
		return fmt.Errorf("the update got %s", dns.RcodeToString[reply.Rcode])
	}
	return err
}

// publish gives each label a TXT record that holds the label, in one update, once the primary takes the tenant's key.
func (w *world) publish(tenant *stack.Tenant, labels ...string) {
	w.t.Helper()
	var records []dns.RR
	for _, label := range labels {
		records = append(records, txt(label+"."+tenant.Zone, label))
	}
	stacktest.Eventually(w.t, "the update", func() error { return w.replace(tenant, records...) })
}

// answer is the records that a server answers with, a line each, or else the name of its rcode.
func answer(server netip.AddrPort, name string, qtype uint16) (string, error) {
	reply, _, err := new(dns.Client).Exchange(new(dns.Msg).SetQuestion(name, qtype), server.String())
	if err != nil {
		return "", err
	}
	if len(reply.Answer) == 0 {
		return dns.RcodeToString[reply.Rcode], nil
	}
	var lines []string
	for _, record := range reply.Answer {
		lines = append(lines, strings.Join(strings.Fields(record.String()), " "))
	}
	return strings.Join(lines, "\n"), nil
}

// await returns the first answer that holds want.
func await(t *testing.T, server netip.AddrPort, name string, qtype uint16, want string) (got string) {
	t.Helper()
	stacktest.Eventually(t, fmt.Sprintf("%s to answer %s with %s", server, name, want), func() (err error) {
		if got, err = answer(server, name, qtype); err == nil && !strings.Contains(got, want) {
			return fmt.Errorf("got %s", got)
		}
		return err
	})
	return got
}

func (w *world) serial(zone string) (serial uint32) {
	w.t.Helper()
	_, err := fmt.Sscan(strings.Fields(await(w.t, w.server.Addr(), zone, dns.TypeSOA, "SOA"))[6], &serial)
	require.NoError(w.t, err)
	return serial
}

// transfer asks the primary for a whole zone, from an address.
func (w *world) transfer(key stack.Key, from, zone string) tool.Reply {
	w.t.Helper()
	return tool.Dig(w.t, w.server.Addr(), "-b", from, "-k", tool.KeyFile(w.t, key), zone, "AXFR")
}

func (w *world) awaitMetric(name string, labels stack.Labels, wanted func(float64) bool) {
	w.t.Helper()
	stacktest.Eventually(w.t, fmt.Sprint(name, labels), func() error {
		value, err := w.server.Metric(w.t.Context(), "coredns_tenantzone_"+name, labels)
		if err == nil && !wanted(value) {
			return fmt.Errorf("it is %v", value)
		}
		return err
	})
}

func isZero(value float64) bool { return value == 0 }

func isPositive(value float64) bool { return value > 0 }
