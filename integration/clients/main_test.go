// Package clients_test takes the DNS clients of docs/guides/clients.md through their work, against a real host and bin/coredns.
package clients_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

const (
	zone    = "tdemo." + stack.Domain + "."
	reverse = "129.20.10.in-addr.arpa."
)

// world is one test's tenant and DNS server.
type world struct {
	t      *testing.T
	site   *stack.Site
	server *stack.CoreDNS
	tenant *stack.Tenant
	// dir is where the clients run.
	dir string
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{t: t, site: stacktest.SiteWithoutCA(t, stacktest.SharedHost(t)), dir: t.TempDir()}
	w.onboard()
	w.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{})
	return w
}

func (w *world) onboard() {
	w.tenant = stacktest.Onboard(w.t, w.site, "tdemo", stack.Fields{"index": 1})
}

// awaitFeed waits for a poll that began after the last write to the engine.
func (w *world) awaitFeed() {
	w.t.Helper()
	require.NoError(w.t, w.server.WaitPolls(w.t.Context(), stack.PollOK, 2))
}

// onboardAgain leaves the tenant with empty zones and a new secret.
func (w *world) onboardAgain() {
	w.t.Helper()
	require.NoError(w.t, w.site.Operator.Delete(w.t.Context(), "tenants/tdemo"))
	w.onboard()
	w.awaitFeed()
	w.holds()
}

// loseData leaves the tenant with empty zones and the same secret.
func (w *world) loseData() {
	w.t.Helper()
	w.server.Process.Stop()
	require.NoError(w.t, os.RemoveAll(w.server.DataDir))
	require.NoError(w.t, w.server.Start(w.t.Context()))
	require.NoError(w.t, w.server.StartEmpty(w.t.Context()))
	w.holds()
}

// scopedKey makes a key as the tenant, and waits until the server has it.
func (w *world) scopedKey(fields stack.Fields) stack.Key {
	w.t.Helper()
	_, err := w.tenant.Write(w.t.Context(), "self/keys/scoped", fields)
	require.NoError(w.t, err)
	read, err := w.tenant.Read(w.t.Context(), "self/keys/scoped")
	require.NoError(w.t, err)
	key, err := stack.Decode[stack.Key](read)
	require.NoError(w.t, err)
	w.awaitFeed()
	return key
}

// parse reads lines of a zone file whose origin is the tenant's zone.
func (w *world) parse(lines ...string) []dns.RR {
	w.t.Helper()
	var records []dns.RR
	parser := dns.NewZoneParser(strings.NewReader(strings.Join(lines, "\n")+"\n"), zone, "")
	for record, ok := parser.Next(); ok; record, ok = parser.Next() {
		records = append(records, record)
	}
	require.NoError(w.t, parser.Err())
	return records
}

// contents is both of the tenant's zones, serials included.
func (w *world) contents() []dns.RR {
	w.t.Helper()
	forward, _ := w.client("tcp").transfer(zone)
	backward, _ := w.client("tcp").transfer(reverse)
	return append(forward, backward...)
}

// holds requires that the tenant's own records are exactly these.
func (w *world) holds(lines ...string) {
	w.t.Helper()
	require.Equal(w.t, texts(w.parse(lines...)), texts(slices.DeleteFunc(w.contents(), isOperators)))
}

// unchangedBy requires that run changes no record and no serial.
func (w *world) unchangedBy(run func()) {
	w.t.Helper()
	before := texts(w.contents())
	run()
	require.Equal(w.t, before, texts(w.contents()))
}

// lifecycle takes a client that makes the zone hold what it is given through create, change, a second run, the loss of
// the tenant, and delete.
func (w *world) lifecycle(first, second []string, apply func(want []string)) {
	w.t.Helper()
	apply(first)
	w.holds(first...)
	apply(second)
	w.holds(second...)
	w.unchangedBy(func() { apply(second) })
	w.onboardAgain()
	apply(second)
	w.holds(second...)
	apply(nil)
	w.holds()
}

func (w *world) history() string {
	w.t.Helper()
	reply := tool.Dig(w.t, w.server.Addr(), "-k", tool.KeyFile(w.t, w.tenant.Key), "history."+zone, "CH", "TXT")
	require.True(w.t, reply.Verified(), reply.Text)
	return strings.Join(reply.Values(), "\n")
}

func isOperators(record dns.RR) bool {
	h := record.Header()
	return h.Rrtype == dns.TypeSOA || h.Rrtype == dns.TypeNS && (h.Name == zone || h.Name == reverse)
}

func texts(records []dns.RR) []string {
	var lines []string
	for _, record := range records {
		lines = append(lines, record.String())
	}
	slices.Sort(lines)
	return lines
}
