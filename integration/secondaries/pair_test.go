package secondaries_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// knotIP is not the address that the kernel would send from, so Knot gets zones only if its configuration picks it.
const knotIP = "127.0.0.2"

// pair is a BIND and a Knot that have nothing but the configuration that the engine gave.
type pair struct {
	t    *testing.T
	bind tool.Named
	knot tool.Knot
}

// startPair makes the peers bind and knot under a path, and starts them.
func (w *world) startPair(path string) *pair {
	w.t.Helper()
	bindPort, knotAddr := stacktest.Port(w.t), addressOn(w.t, knotIP)
	bind := w.write(path+"bind", fields{"address": bindPort.V4().String()})
	knot := w.write(path+"knot", fields{"address": knotAddr.String()})
	w.settle()
	return &pair{
		t:    w.t,
		bind: tool.StartNamed(w.t, tool.NamedConfig{Port: bindPort, Options: bind.Text("bind_options"), Body: bind.Text("bind_config")}),
		knot: tool.StartKnot(w.t, tool.KnotConfig{Addr: knotAddr, Body: knot.Text("knot_config")}),
	}
}

func (p *pair) both() []*tool.Server { return []*tool.Server{&p.bind.Server, &p.knot.Server} }

func (p *pair) stop() {
	for _, server := range p.both() {
		server.Process.Stop()
	}
}

func (p *pair) start() {
	p.t.Helper()
	for _, server := range p.both() {
		server.Start(p.t)
	}
}

// await waits until both give an answer that holds want.
func (p *pair) await(name string, qtype uint16, want string) {
	p.t.Helper()
	for _, server := range p.both() {
		await(p.t, server.Addr, name, qtype, want)
	}
}

// awaitPublished waits until both have what publish gave a label.
func (p *pair) awaitPublished(tenant *stack.Tenant, label string) {
	p.t.Helper()
	p.await(label+"."+tenant.Zone, dns.TypeTXT, `"`+label+`"`)
}

func awaitLog(t *testing.T, server tool.Server, pattern string) {
	t.Helper()
	stacktest.Eventually(t, "a line in the log", func() error {
		if !regexp.MustCompile(pattern).MatchString(server.Process.Log()) {
			return fmt.Errorf("none matches %s", pattern)
		}
		return nil
	})
}

// awaitCurrent waits until the metrics say that the pair has everything. tenant is empty for a pool's peers.
func (w *world) awaitCurrent(tenant string) {
	w.t.Helper()
	for _, metric := range []string{"peer_zones_behind", "peer_lag_seconds"} {
		w.awaitMetric(metric, stack.Labels{"tenant": tenant}, isZero)
	}
}

// awaitBehind waits until the metrics say that each of the pair lacks something.
func (w *world) awaitBehind(tenant string) {
	w.t.Helper()
	for _, name := range []string{"bind", "knot"} {
		for _, metric := range []string{"peer_zones_behind", "peer_lag_seconds"} {
			w.awaitMetric(metric, stack.Labels{"pool": "default", "tenant": tenant, "peer": name}, isPositive)
		}
	}
}
