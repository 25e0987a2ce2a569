// Package virt_test runs tenantctl's reconcilers against real LXD and libvirt daemons, each in namespaces of its own.
package virt_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

const (
	zone    = "tdemo." + stack.Domain
	reverse = "129.20.10.in-addr.arpa"
)

// world is the tenant tdemo, and a sync command that names its daemon's socket.
type world struct {
	t      *testing.T
	site   *stack.Site
	server *stack.CoreDNS
	tenant *stack.Tenant
	home   string
	source []string
}

func newWorld(t *testing.T, source ...string) *world {
	t.Helper()
	w := &world{t: t, site: stacktest.Site(t, stacktest.SharedHost(t)), home: t.TempDir(), source: source}
	w.tenant = stacktest.Onboard(t, w.site, "tdemo", stack.Fields{"index": 1})
	w.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{})
	return w
}

func (w *world) command(args ...string) *exec.Cmd {
	cmd := exec.Command(stacktest.Built(w.t, stack.CLIBinary), slices.Concat([]string{"sync"}, w.source, args)...)
	cmd.Env = []string{
		"HOME=" + w.home, "BAO_ADDR=" + w.site.Host.Addr, "BAO_TOKEN=" + w.tenant.Token(), "TENANTCTL_MOUNT=" + w.site.Mount,
		"TENANTCTL_STATE_DIR=" + filepath.Join(w.home, "state"), "TENANTCTL_CONFIG=" + os.DevNull,
	}
	return cmd
}

// sync runs one round, requires its exit code, and returns both outputs.
func (w *world) sync(code int, args ...string) string {
	w.t.Helper()
	cmd := w.command(args...)
	out, err := cmd.CombinedOutput()
	require.Equal(w.t, code, cmd.ProcessState.ExitCode(), "%v\n%s", err, out)
	return string(out)
}

func (w *world) watch(interval string) *proc.Process {
	w.t.Helper()
	p, err := proc.Start(w.command("--watch", "--interval", interval), filepath.Join(w.t.TempDir(), "log"))
	require.NoError(w.t, err)
	w.t.Cleanup(func() {
		p.Stop()
		if w.t.Failed() {
			w.t.Logf("the watcher's log:\n%s", proc.Tail(p.Log()))
		}
	})
	return p
}

// published is the tenant's addresses and PTRs.
func (w *world) published() []string {
	w.t.Helper()
	return hostRecords(func(name string) tool.Reply { return tool.Transfer(w.t, w.server.Addr(), w.tenant.Key, name) })
}

// hostRecords transfers both zones, and gives sorted lines such as "web 10.20.129.10" and "10 web".
func hostRecords(transfer func(zone string) tool.Reply) []string {
	var lines []string
	short := strings.NewReplacer("."+dns.Fqdn(zone), "", "."+dns.Fqdn(reverse), "")
	for _, record := range slices.Concat(transfer(zone).Answer, transfer(reverse).Answer) {
		if f := strings.Fields(short.Replace(strings.ToLower(record))); slices.Contains([]string{"a", "aaaa", "ptr"}, f[3]) {
			lines = append(lines, f[0]+" "+f[4])
		}
	}
	slices.Sort(lines)
	return lines
}

// await returns once exactly these records are published.
func (w *world) await(want ...string) {
	w.t.Helper()
	want = slices.Sorted(slices.Values(want))
	stacktest.Eventually(w.t, fmt.Sprintf("%q", want), func() error {
		if got := w.published(); !slices.Equal(got, want) {
			return fmt.Errorf("published: %q", got)
		}
		return nil
	})
}

// requireNewCertificate requires that the machine web, when remade between two rounds, does not inherit a key.
func (w *world) requireNewCertificate(remake func()) {
	w.t.Helper()
	dir := w.t.TempDir()
	key := func() string {
		w.sync(0, "--certs", dir)
		keys, err := filepath.Glob(filepath.Join(dir, "*", "key.pem"))
		require.NoError(w.t, err)
		require.Len(w.t, keys, 1)
		text, err := os.ReadFile(keys[0])
		require.NoError(w.t, err)
		return string(text)
	}
	first := key()
	require.Equal(w.t, first, key())
	remake()
	require.NotEqual(w.t, first, key())
}

func awaitText(t *testing.T, text string, read func() string) {
	t.Helper()
	stacktest.Eventually(t, text, func() error {
		if got := read(); !strings.Contains(got, text) {
			return fmt.Errorf("it is not in %q", got)
		}
		return nil
	})
}
