package backends_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/faultproxy"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// childSite is a real engine, whose tenants' zones lie in a world's forward zone.
type childSite struct {
	*stack.Site
	w *world
}

func (w *world) childSite() childSite {
	site := childSite{stacktest.SiteWithoutCA(w.t, stacktest.SharedHost(w.t)), w}
	site.write("config", stack.Fields{"domain": strings.TrimSuffix(w.Zone(), ".")})
	site.servedBy("ns1", "127.0.0.2")
	return site
}

func (s childSite) write(path string, body stack.Fields) {
	s.w.t.Helper()
	_, err := s.Operator.Write(s.w.t.Context(), path, body)
	require.NoError(s.w.t, err)
}

func (s childSite) servedBy(label, address string) {
	s.write("pools/default", stack.Fields{"nameservers": label + "." + s.w.Zone(), "addresses": address})
}

func (s childSite) command(flags ...string) *exec.Cmd {
	cmd := s.w.command(append([]string{"sync", "delegations", "--owner", "site"}, flags...)...)
	cmd.Env = append(cmd.Env, "BAO_ADDR="+s.Host.Addr, "BAO_TOKEN="+s.Operator.Token(), "TENANTCTL_MOUNT="+s.Mount)
	return cmd
}

// sync runs one round, and requires an exit code.
func (s childSite) sync(code int, flags ...string) string {
	s.w.t.Helper()
	cmd := s.command(flags...)
	out, _ := cmd.CombinedOutput() // The exit code tells.
	require.Equal(s.w.t, code, cmd.ProcessState.ExitCode(), string(out))
	return string(out)
}

// delegated is the contents of a parent that delegates tdemo to one name server.
func (s childSite) delegated(label, address string) []string {
	const marker = `._tenantctl TXT "tenantctl-sync=1 owner=site `
	host := label + "." + s.w.Zone()
	return s.w.lines(s.w.parse("$TTL 3600",
		"tdemo NS "+host, "tdemo"+marker+"NS "+host+`"`,
		label+" A "+address, label+marker+"A "+address+`"`))
}

func TestTheParentFollowsTheTenants(t *testing.T) {
	t.Parallel()
	eachService(t, func(t *testing.T, w *world) {
		w.Put(t, w.Zone(), w.parse("www A 192.0.2.80", "lab NS ns.elsewhere.example.")...)
		others := w.contents()
		site := w.childSite()
		site.write("tenants/tdemo", nil)
		site.sync(0, "--dry-run")
		require.Equal(t, others, w.contents())

		server := w.nameServer()
		server.freeze()
		for range 2 {
			require.Contains(t, site.sync(4, "--wait", "--wait-timeout", "0s", "--addresses", server.addr), "is behind")
		}
		require.ElementsMatch(t, append(site.delegated("ns1", "127.0.0.2"), others...), w.contents())
		server.catchUp()
		w.proxy.Set(faultproxy.Plan{})
		require.Contains(t, site.sync(0, "--wait", "--addresses", server.addr), "no change")
		require.Zero(t, w.proxy.Count(faultproxy.Write))

		require.NoError(t, site.Operator.Delete(t.Context(), "tenants/tdemo"))
		require.Contains(t, site.sync(5), "--allow-empty")
		site.sync(0, "--allow-empty", "--wait", "--addresses", server.addr)
		require.Equal(t, others, w.contents())
	})
}

func TestTheNextRunFinishesDelegationsThatStoppedAtAnyWrite(t *testing.T) {
	t.Parallel()
	eachService(t, func(t *testing.T, w *world) {
		site := w.childSite()
		site.write("tenants/tdemo", nil)
		site.sync(0)
		// Each move to another name server adds, changes and removes sets, and stops one write later than the last.
		for nth := 1; ; nth++ {
			label, address := fmt.Sprint("host", nth), fmt.Sprint("127.0.1.", nth)
			site.servedBy(label, address)
			w.proxy.Set(faultproxy.Plan{Fault: faultproxy.Lost, Kind: faultproxy.Write, Nth: nth, Lasts: true})
			stopped := site.command("--timeout", "0s").Run() != nil
			require.True(t, canBeResolved(w.contents()), "after write %d failed: %q", nth, w.contents())
			w.proxy.Set(faultproxy.Plan{})
			site.sync(0)
			require.Equal(t, site.delegated(label, address), w.contents(), "after write %d failed", nth)
			if !stopped {
				require.Greater(t, nth, 1)
				return
			}
		}
	})
}

// canBeResolved reports whether a parent delegates tdemo to a name server that has an address.
func canBeResolved(contents []string) bool {
	return slices.ContainsFunc(contents, func(line string) bool {
		host, isNS := strings.CutPrefix(line, "tdemo 3600 NS ")
		return isNS && slices.ContainsFunc(contents, func(line string) bool { return strings.HasPrefix(line, host+" 3600 A ") })
	})
}

func TestADelegationHidesNoForeignSet(t *testing.T) {
	t.Parallel()
	eachProvider(t, func(t *testing.T, w *world) {
		service := w.backEnd.(foreignBackEnd)
		foreign := "www.busy." + w.Zone()
		word := service.MakeForeign(t, foreign)
		site := w.childSite()
		site.write("tenants/tdemo", nil)
		site.write("tenants/busy", nil)
		out := site.sync(5)
		require.Contains(t, out, "conflict at busy."+w.Zone()+": "+foreign)
		require.Contains(t, out, word)
		require.True(t, service.IsForeign(t, foreign))
		require.Subset(t, w.contents(), site.delegated("ns1", "127.0.0.2"))
		require.NotContains(t, w.contents(), "busy 3600 NS ns1")
	}, foreignSets)
}

func TestASignedZoneGetsItsDSAndLosesItWithItsNS(t *testing.T) {
	t.Parallel()
	eachService(t, func(t *testing.T, w *world) {
		site := w.childSite()
		site.write("pools/default", stack.Fields{"dnssec": true, "ttl": 2, "negative_ttl": 1, "retry": 1})
		site.write("tenants/tdemo", nil)
		stacktest.CoreDNS(t, site.Site, stack.CoreDNSConfig{})
		stacktest.Eventually(t, "the keys to be ready", func() error {
			status, err := site.Operator.Read(t.Context(), "pools/default/dnssec")
			if err == nil && status.Text("state") != "on" {
				return fmt.Errorf("it is %v", status.Data)
			}
			return err
		})
		site.sync(0)
		given, err := site.Operator.Read(t.Context(), "pools/default/dnssec/ds", [2]string{"zone", "tdemo." + w.Zone()})
		require.NoError(t, err)
		_, data, found := strings.Cut(w.lines(w.parse(given.Text("ds")))[0], " DS ")
		require.True(t, found)
		isDS := func(line string) bool {
			return strings.HasPrefix(line, "tdemo ") && strings.HasSuffix(line, " DS "+data)
		}
		require.True(t, slices.ContainsFunc(w.contents(), isDS), w.contents())
		require.Contains(t, site.sync(0), "no change")

		require.NoError(t, site.Operator.Delete(t.Context(), "tenants/tdemo"))
		site.sync(0, "--allow-empty")
		require.Empty(t, w.contents())
	})
}

func TestAWatcherListsAParentOnlyForAReason(t *testing.T) {
	t.Parallel()
	eachService(t, func(t *testing.T, w *world) {
		site := w.childSite()
		site.write("tenants/tdemo", nil)
		watch := w.background(site.command("--watch", "--interval", "100ms", "--json"))
		awaitRounds := func() {
			goal := strings.Count(watch.Log(), `"owner"`) + 3
			stacktest.Eventually(t, "three rounds", func() error {
				if strings.Count(watch.Log(), `"owner"`) < goal {
					return fmt.Errorf("the log has:\n%s", watch.Log())
				}
				return nil
			})
		}
		awaitRounds()
		w.proxy.Set(faultproxy.Plan{})
		awaitRounds()
		require.Zero(t, w.proxy.Count(faultproxy.Page))

		w.must("dns", "remove", "ns1")
		require.NoError(t, watch.Signal(syscall.SIGHUP))
		w.awaitRecordCount(4)
		site.write("tenants/tother", nil)
		w.awaitRecordCount(6)
		require.NoError(t, site.Operator.Delete(t.Context(), "tenants/tother"))
		w.awaitRecordCount(4)
	})
}
