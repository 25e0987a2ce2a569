// Package etcd_test runs several DNS servers on one etcd cluster, as black boxes, and breaks what lies between them.
package etcd_test

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/etcd"
	"github.com/tenantzone/tenantzone/integration/internal/relay"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

// world is a site with one tenant that has no limits, and an etcd cluster.
type world struct {
	t    *testing.T
	site *stack.Site
	etcd *etcd.Cluster
	demo *stack.Tenant
	// signed makes agree require that the zone verifies.
	signed bool
}

func newWorld(t *testing.T, members int) *world { return newWorldWithTLS(t, members, nil) }

func newWorldWithTLS(t *testing.T, members int, certificates *etcd.Certificates) *world {
	t.Helper()
	w := &world{t: t, site: stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))}
	w.demo = w.onboard("tdemo", 1)
	var err error
	w.etcd, err = etcd.Start(t.Context(), t.TempDir(), members, certificates)
	require.NoError(t, err)
	t.Cleanup(w.etcd.Close)
	return w
}

func (w *world) onboard(name string, index int) *stack.Tenant {
	w.t.Helper()
	return stacktest.Onboard(w.t, w.site, name, stack.Fields{"index": index, "max_records": 0, "max_update_rate": 0})
}

func (w *world) write(path string, fields stack.Fields) *stack.Response {
	w.t.Helper()
	response, err := w.site.Operator.Write(w.t.Context(), path, fields)
	require.NoError(w.t, err)
	return response
}

func (w *world) deleteTenant(tenant *stack.Tenant) {
	w.t.Helper()
	require.NoError(w.t, w.site.Operator.Delete(w.t.Context(), "tenants/"+tenant.Name))
}

func (w *world) stored() map[string]string {
	w.t.Helper()
	contents, err := w.etcd.Contents(w.t.Context())
	require.NoError(w.t, err)
	return contents
}

func (w *world) resumeEtcd() {
	w.t.Helper()
	require.NoError(w.t, w.etcd.Resume(w.t.Context()))
}

// server is a DNS server with its own ways to etcd and to OpenBao.
type server struct {
	*stack.CoreDNS
	t         *testing.T
	toEtcd    *etcd.Route
	toOpenBao *relay.Relay
}

// stopped prepares a server on etcd, with further lines for its tenantzone directive.
func (w *world) stopped(lines ...string) *server {
	w.t.Helper()
	s := &server{t: w.t}
	var err error
	s.toEtcd, err = w.etcd.NewRoute()
	require.NoError(w.t, err)
	w.t.Cleanup(s.toEtcd.Close)
	s.toOpenBao, err = relay.Start(netip.MustParseAddrPort(strings.TrimPrefix(w.site.Host.Addr, "http://")), nil)
	require.NoError(w.t, err)
	w.t.Cleanup(s.toOpenBao.Close)
	s.CoreDNS = stacktest.StoppedCoreDNS(w.t, w.site, stack.CoreDNSConfig{
		Port: stacktest.Port(w.t), OpenBao: "http://" + s.toOpenBao.Addr().String(), Plugin: append(lines, s.etcdLine()),
	})
	return s
}

func (s *server) etcdLine() string { return "etcd " + strings.Join(s.toEtcd.URLs, " ") }

// server starts a server, and waits until it takes the tenant's updates.
func (w *world) server(lines ...string) *server {
	w.t.Helper()
	s := w.stopped(lines...)
	s.restart()
	s.awaitUpdates(w.demo)
	return s
}

// takeOver has a running server take the pool from whichever store had it.
func (s *server) takeOver() {
	s.t.Helper()
	require.NoError(s.t, s.StartEmpty(s.t.Context()))
}

// loner starts a server with a store of its own. It is then cut off from OpenBao, and so goes on when another takes the pool.
func (w *world) loner(s *server) *server {
	w.t.Helper()
	s.restart()
	s.takeOver()
	s.awaitUpdates(w.demo)
	s.toOpenBao.Set(relay.Cut)
	return s
}

// servers starts n servers before it waits for any, so that they race to make the zones.
func (w *world) servers(n int) []*server {
	w.t.Helper()
	var servers []*server
	for range n {
		servers = append(servers, w.stopped())
	}
	w.together(servers, func(s *server) error { return s.Start(w.t.Context()) })
	for _, s := range servers {
		s.awaitUpdates(w.demo)
	}
	return servers
}

func (w *world) together(servers []*server, do func(*server) error) {
	w.t.Helper()
	errs := make(chan error, len(servers))
	for _, s := range servers {
		go func() { errs <- do(s) }()
	}
	for range servers {
		require.NoError(w.t, <-errs)
	}
}

// followFeed returns once each server has read the feed as it is now.
func (w *world) followFeed(servers ...*server) {
	w.t.Helper()
	w.together(servers, func(s *server) error { return s.WaitPolls(w.t.Context(), stack.PollOK, 2) })
}

// restart kills the server if it runs, and starts it.
func (s *server) restart() {
	s.t.Helper()
	if s.Process != nil {
		s.Process.Kill()
	}
	require.NoError(s.t, s.Start(s.t.Context()))
}

func (s *server) eventually(what string, check func() error) {
	s.t.Helper()
	stacktest.Eventually(s.t, what, check)
}

// awaitUpdates waits until an update that changes nothing is confirmed. The server then has every earlier commit.
func (s *server) awaitUpdates(tenant *stack.Tenant) {
	s.t.Helper()
	s.eventually("the server to take updates", func() error {
		if answer := s.send("tcp", tenant, probe(tenant)); answer != noError {
			return fmt.Errorf("it answers %s", answer)
		}
		return nil
	})
}

// awaitText waits, by queries alone, until a label has these texts.
func (s *server) awaitText(tenant *stack.Tenant, label string, want ...string) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("%s to be %q", label, want), func() error {
		got, err := s.lookUp(tenant, label)
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("it is %q", got)
		}
		return err
	})
}

// agree waits, with no update to prompt them, until the servers have the same zone, and returns it.
func (w *world) agree(tenant *stack.Tenant, servers ...*server) (zone []string) {
	w.t.Helper()
	stacktest.Eventually(w.t, "the servers to agree on "+tenant.Zone, func() error {
		for i, s := range servers {
			got, err := s.transfer(tenant.Key, new(dns.Msg).SetAxfr(tenant.Zone))
			if err != nil {
				return fmt.Errorf("server %d: %w", i, err)
			}
			if i > 0 && !slices.Equal(got, zone) {
				return fmt.Errorf("server %d has %d records under %s, and the first has %d under %s", i, len(got), got[0], len(zone),
					zone[0])
			}
			zone = got
		}
		return nil
	})
	w.verifyIfSigned(tenant, servers[0])
	return zone
}

var complaint = regexp.MustCompile(`(?m)^.*(\[ERROR\]|\[WARNING\]|"level":).*$`)

// complaints is the warnings and errors of this run that match a pattern, with any line from etcd's own client.
func (s *server) complaints(pattern string) []string {
	matches := regexp.MustCompile(pattern).MatchString
	return slices.DeleteFunc(complaint.FindAllString(s.Process.OwnLog(), -1), func(line string) bool { return !matches(line) })
}

func (s *server) awaitComplaint(pattern string) {
	s.t.Helper()
	s.eventually("the log to say "+pattern, func() error {
		if len(s.complaints(pattern)) == 0 {
			return fmt.Errorf("it says %q", s.complaints(""))
		}
		return nil
	})
}
