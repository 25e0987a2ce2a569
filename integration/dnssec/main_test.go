// Package dnssec_test has real validators, resolvers and secondaries judge what a signed pool serves.
package dnssec_test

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
	siteZone    = stack.Domain + "."
	siteReverse = "20.10.in-addr.arpa."
	ownZone     = "tdemo." + siteZone
	childZone   = "lab." + ownZone
	ownReverse  = "129." + siteReverse
	smallZone   = "32-63.99." + siteReverse

	poolPath = "pools/default"
	patience = 30 * time.Second
)

var (
	siteZones = []string{siteZone, siteReverse}
	allZones  = []string{siteZone, siteReverse, ownZone, childZone, ownReverse, smallZone}
)

// world is a site with two site zones and timers of seconds, so that each step of DNSSEC comes soon.
type world struct {
	t       *testing.T
	site    *stack.Site
	server  *stack.CoreDNS
	siteKey stack.Key
	tenant  *stack.Tenant
}

// newWorld has no tenant yet. pool is more fields of the pool.
func newWorld(t *testing.T, host *stack.Host, pool fields) *world {
	t.Helper()
	w := &world{t: t, site: stacktest.SiteWithoutCA(t, host)}
	w.write("config", fields{"reserved_names": "router,brief,lasting,wild,alias"})
	w.write(poolPath, fields{"site_zones": strings.Join(siteZones, ","), "ttl": 2, "negative_ttl": 1, "retry": 1})
	w.write(poolPath, pool)
	var err error
	w.siteKey, err = stack.Decode[stack.Key](w.write(poolPath+"/keys/ops", nil))
	require.NoError(t, err)
	w.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{})
	return w
}

// signedWorld has allZones, each signed from its start.
func signedWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, stacktest.SharedHost(t), fields{"dnssec": true})
	w.onboard(nil)
	w.awaitState("on")
	return w
}

// onboard makes the tenant, with the rest of allZones. more is further fields of the tenant.
func (w *world) onboard(more fields) {
	w.t.Helper()
	w.tenant = stacktest.Onboard(w.t, w.site, "tdemo", fields{"index": 1, "auto_ptr": true, "networks": "10.20.99.32/27"})
	w.write("tenants/tdemo/zones/"+strings.TrimSuffix(childZone, "."), nil)
	w.write("tenants/tdemo", more)
	w.settle()
}

// write writes as the operator. The server learns of it in its own time.
func (w *world) write(path string, body fields) *stack.Response {
	w.t.Helper()
	response, err := w.site.Operator.Write(w.t.Context(), path, body)
	require.NoError(w.t, err)
	return response
}

func (w *world) read(path string, query ...[2]string) *stack.Response {
	w.t.Helper()
	response, err := w.site.Operator.Read(w.t.Context(), path, query...)
	require.NoError(w.t, err)
	return response
}

// settle returns once the server knows all that was written.
func (w *world) settle() {
	w.t.Helper()
	require.NoError(w.t, w.server.WaitPolls(w.t.Context(), stack.PollOK, 2))
}

func (w *world) awaitState(want string) {
	w.t.Helper()
	stacktest.Eventually(w.t, "the state "+want, func() error {
		status := w.read(poolPath + "/dnssec")
		if status.Text("state") != want {
			return fmt.Errorf("it is %v", status.Data)
		}
		return nil
	})
}

// ds is the records that the engine gives for the parent of a site zone.
func (w *world) ds(zone string) []dns.RR {
	w.t.Helper()
	return parseZone(w.t, w.read(poolPath+"/dnssec/ds", [2]string{"zone", zone}).Text("ds"))
}

// signaturesEnd is when the first signature of the pool ends, in Unix seconds.
func (w *world) signaturesEnd() int64 {
	w.t.Helper()
	end, err := w.server.Metric(w.t.Context(), "coredns_tenantzone_signatures_end_timestamp_seconds", nil)
	require.NoError(w.t, err)
	return int64(end)
}

func (w *world) awaitSignaturesPast(unix int64) {
	w.t.Helper()
	stacktest.Eventually(w.t, "the renewal", func() error {
		if end := w.signaturesEnd(); end <= unix {
			return fmt.Errorf("a signature ends at %d, which is not past %d", end, unix)
		}
		return nil
	})
}

func (w *world) keyFor(zone string) stack.Key {
	if zone == siteZone || zone == siteReverse {
		return w.siteKey
	}
	return w.tenant.Key
}

// add publishes records in one update. Their owners are relative to the zone.
func (w *world) add(zone string, records ...string) {
	w.t.Helper()
	commands := []string{"zone " + zone}
	for _, record := range records {
		commands = append(commands, "add "+strings.Replace(record, " ", "."+zone+" ", 1))
	}
	tool.NSUpdate{Server: w.server.Addr(), Key: w.keyFor(zone), TCP: true}.Apply(w.t, commands...)
}

// transfer returns a whole zone, as dig prints it, with the SOA once.
func (w *world) transfer(zone string) []string {
	w.t.Helper()
	records := tool.Transfer(w.t, w.server.Addr(), w.keyFor(zone), zone).Answer
	require.NotEmpty(w.t, records, zone)
	return records[:len(records)-1]
}

func parseZone(t *testing.T, text string) (records []dns.RR) {
	t.Helper()
	parser := dns.NewZoneParser(strings.NewReader(text), ".", "")
	for record, ok := parser.Next(); ok; record, ok = parser.Next() {
		records = append(records, record)
	}
	require.NoError(t, parser.Err())
	return records
}

// exchange asks with DO set, over TCP.
func exchange(server netip.AddrPort, name string, qtype uint16) (*dns.Msg, error) {
	client := dns.Client{Net: "tcp", Timeout: patience}
	reply, _, err := client.Exchange(new(dns.Msg).SetQuestion(name, qtype).SetEdns0(1232, true), server.String())
	return reply, err
}

func ask(t *testing.T, server netip.AddrPort, name string, qtype uint16) *dns.Msg {
	t.Helper()
	reply, err := exchange(server, name, qtype)
	require.NoError(t, err, "%s %s", name, dns.Type(qtype))
	return reply
}

// only returns the records of one type.
func only[T dns.RR](records []dns.RR) (some []T) {
	for _, record := range records {
		if typed, ok := record.(T); ok {
			some = append(some, typed)
		}
	}
	return some
}

func texts[T dns.RR](records []T) (lines []string) {
	for _, record := range records {
		lines = append(lines, record.String())
	}
	return lines
}
