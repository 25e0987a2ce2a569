// Package outage_test takes OpenBao away in each way that it can go. DNS must go on, also after a restart, no zone may be
// dropped, and the log must say once what is wrong.
package outage_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

// What the log says.
const (
	recovered = "following the feed again"
	unknown   = "rebuilt or restored, or is another one"
	orphans   = "orphan zones"
	denied    = "the token has expired or lacks the DNS server's policy, or mount or namespace is wrong"
)

// world is a site whose tenant has a record, and its DNS server.
type world struct {
	t      *testing.T
	site   *stack.Site
	server *stack.CoreDNS
	demo   *stack.Tenant

	published map[*stack.Tenant][]string
	logRead   int
}

func newWorld(t *testing.T, site *stack.Site, config stack.CoreDNSConfig) *world {
	t.Helper()
	w := &world{t: t, site: site, published: map[*stack.Tenant][]string{}}
	w.demo = stacktest.Onboard(t, site, "tdemo", stack.Fields{"index": 1})
	config.Refresh = 50 * time.Millisecond
	w.server = stacktest.CoreDNS(t, site, config)
	w.publish(w.demo)
	return w
}

func sharedSite(t *testing.T) *stack.Site {
	return stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
}

func (w *world) update(tenant *stack.Tenant, name string) string {
	w.t.Helper()
	return tool.NSUpdate{Server: w.server.Addr(), Key: tenant.Key}.Send(w.t, "zone "+tenant.Zone, "update add "+name+" 60 A 192.0.2.1")
}

// publish adds a new name, and requires that a query and a transfer show it, and that none of the earlier ones is lost.
func (w *world) publish(tenant *stack.Tenant) {
	w.t.Helper()
	name := fmt.Sprintf("n%d.%s", len(w.published[tenant]), tenant.Zone)
	require.Empty(w.t, w.update(tenant, name))
	w.published[tenant] = append(w.published[tenant], name+" 60 IN A 192.0.2.1")
	require.Equal(w.t, []string{"192.0.2.1"}, tool.Dig(w.t, w.server.Addr(), name).Values())
	require.Subset(w.t, tool.Transfer(w.t, w.server.Addr(), tenant.Key, tenant.Zone).Answer, w.published[tenant])
}

func (w *world) onboard(site *stack.Site, name string) *stack.Tenant {
	w.t.Helper()
	tenant := stacktest.Onboard(w.t, site, name, nil)
	w.polls(stack.PollOK)
	w.publish(tenant)
	return tenant
}

// polls waits for enough of them that a line which came with each would be there several times.
func (w *world) polls(result stack.PollResult) {
	w.t.Helper()
	require.NoError(w.t, w.server.WaitPolls(w.t.Context(), result, 3))
}

// said returns the lines about the pool since it was last called.
func (w *world) said() (lines []string) {
	log := w.server.Process.Log()
	log = log[:strings.LastIndexByte(log, '\n')+1]
	for line := range strings.Lines(log[w.logRead:]) {
		// A busy machine makes any OpenBao slow, so only the test of that counts this line.
		if strings.Contains(line, "pool default: ") && !strings.Contains(line, slow) {
			lines = append(lines, line)
		}
	}
	w.logRead = len(log)
	return lines
}

// requireSaid requires one new line for each of the texts, in order, and no other.
func (w *world) requireSaid(texts ...string) {
	w.t.Helper()
	lines := w.said()
	require.True(w.t, slices.EqualFunc(lines, texts, strings.Contains), "the log was to say %q, and says %q", texts, lines)
}

func (w *world) crash() {
	w.t.Helper()
	w.server.Process.Kill()
	require.NoError(w.t, w.server.Start(w.t.Context()))
}

// survives is for a fault under which polls fail. Each run of the server must name it once.
func (w *world) survives(cause string) {
	w.t.Helper()
	for run := range 2 {
		if run > 0 {
			w.crash()
		}
		w.polls(stack.PollFailed)
		w.publish(w.demo)
		w.requireSaid(cause)
	}
}

// recovers requires that provisioning comes back with no help.
func (w *world) recovers() {
	w.t.Helper()
	w.onboard(w.site, "tnew")
	w.publish(w.demo)
	w.requireSaid(recovered)
	require.Zero(w.t, w.orphanZones())
}

func (w *world) orphanZones() int {
	w.t.Helper()
	count, err := w.server.Metric(w.t.Context(), "coredns_tenantzone_orphan_zones", nil)
	require.NoError(w.t, err)
	return int(count)
}

// follow points the server at a site, whose token it gets, and restarts it.
func (w *world) follow(site *stack.Site) {
	w.t.Helper()
	w.server.Process.Stop()
	w.server.Config.OpenBao, w.server.Config.Mount = site.Host.Addr, site.Mount
	require.NoError(w.t, stack.WriteFile(w.server.TokenFile, site.DNS.Token()))
	require.NoError(w.t, w.server.Start(w.t.Context()))
}
