// Package deploy_test runs the roles, examples and units of deploy/ against the real stack.
//
// systemd-analyze reads the units, and most tests start their commands themselves, outside their sandboxes.
package deploy_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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
	zone = "tdemo." + stack.Domain
	// exampleAddr is OpenBao's address in the examples.
	exampleAddr = "https://bao.mobile.example.net:8200"
)

// machine is a temporary folder that stands for a machine's root.
type machine struct {
	t    *testing.T
	root string
}

func newMachine(t *testing.T) machine {
	t.Helper()
	m := machine{t, t.TempDir()}
	require.NoError(t, os.MkdirAll(m.path("/usr/local/bin"), 0o755))
	for _, program := range []string{stack.CLIBinary, stack.CoreDNSBinary} {
		require.NoError(t, os.Symlink(stacktest.Built(t, program), m.path("/usr/local/bin/"+program)))
	}
	return m
}

func (m machine) path(name string) string { return filepath.Join(m.root, name) }

// relocate moves the paths in a file of deploy/ under the root.
func (m machine) relocate(text string) string {
	var pairs []string
	for _, dir := range []string{"/usr/local/", "/etc/", "/var/lib/"} {
		pairs = append(pairs, dir, m.root+dir)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (m machine) write(name, text string) {
	m.t.Helper()
	require.NoError(m.t, os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
	require.NoError(m.t, stack.WriteFile(m.path(name), text))
}

func (m machine) read(name string) string {
	m.t.Helper()
	text, err := os.ReadFile(m.path(name))
	require.NoError(m.t, err)
	return string(text)
}

func (m machine) command(env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(m.t.Context(), args[0], args[1:]...)
	own := []string{"HOME=" + m.root, "LC_ALL=C.UTF-8", "PATH=" + m.path("/usr/local/bin") + ":" + os.Getenv("PATH")}
	cmd.Dir, cmd.Env = m.root, stack.Environ(slices.Concat(own, env)...)
	return cmd
}

func (m machine) succeed(cmd *exec.Cmd) string {
	m.t.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(m.t, err, "%s\n%s", cmd, out)
	return string(out)
}

func (m machine) fail(cmd *exec.Cmd) string {
	m.t.Helper()
	out, err := cmd.CombinedOutput()
	require.Error(m.t, err, "%s\n%s", cmd, out)
	return string(out)
}

func (m machine) run(args ...string) string {
	m.t.Helper()
	return m.succeed(m.command(nil, args...))
}

func shippedPath(t *testing.T, name string) string {
	t.Helper()
	repo, err := stack.Repo()
	require.NoError(t, err)
	return filepath.Join(repo, "deploy", name)
}

// shipped reads a file of deploy/, and fills it in with pairs of old and new text.
func shipped(t *testing.T, name string, pairs ...string) string {
	t.Helper()
	text, err := os.ReadFile(shippedPath(t, name))
	require.NoError(t, err)
	for pair := range slices.Chunk(pairs, 2) {
		require.Contains(t, string(text), pair[0], name)
	}
	return strings.NewReplacer(pairs...).Replace(string(text))
}

// world is a machine, and a site that has the tenant tdemo.
type world struct {
	machine
	site   *stack.Site
	tenant *stack.Tenant
}

func newWorld(t *testing.T) world {
	t.Helper()
	return worldAt(t, stacktest.Site(t, stacktest.SharedHost(t)))
}

func worldAt(t *testing.T, site *stack.Site) world {
	t.Helper()
	return world{newMachine(t), site, stacktest.Onboard(t, site, "tdemo", stack.Fields{"index": 1})}
}

func (w world) startDNS() { stacktest.CoreDNS(w.t, w.site, stack.CoreDNSConfig{}) }

// configure gives the machine the tenant's AppRole.
func (w world) configure() {
	w.write("/etc/tenantctl/config.yaml", fmt.Sprintf("addr: %s\nmount: %s\nrole_id: %s\nsecret_id: %s\nstate_dir: %s\n",
		w.site.Host.Addr, w.site.Mount, w.tenant.RoleID, w.tenant.SecretID, w.path("/var/lib/tenantctl")))
}

// ask takes a label or an address.
func (w world) ask(name, kind string) []string {
	w.t.Helper()
	full, err := dns.ReverseAddr(name)
	if err != nil {
		full = name + "." + zone + "."
	}
	return tool.Dig(w.t, w.site.DNSPort.V4(), full, kind).Values()
}

func (w world) answers(name, kind string, values ...string) {
	w.t.Helper()
	require.ElementsMatch(w.t, values, w.ask(name, kind), "%s %s", name, kind)
}

// serves requires that a directory's key and chain would serve these labels and no others, and returns the leaf.
func (w world) serves(dir string, labels ...string) *x509.Certificate {
	w.t.Helper()
	pair, err := tls.LoadX509KeyPair(w.path(dir+"/fullchain.pem"), w.path(dir+"/key.pem"))
	require.NoError(w.t, err)
	chain := x509.NewCertPool()
	chain.AppendCertsFromPEM([]byte(w.read(dir + "/fullchain.pem")))
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: w.site.CA.Roots(), Intermediates: chain})
	require.NoError(w.t, err)
	var names []string
	for _, label := range labels {
		names = append(names, label+"."+zone)
	}
	require.ElementsMatch(w.t, names, pair.Leaf.DNSNames)
	return pair.Leaf
}

func (w world) revoked(leaf *x509.Certificate) bool {
	w.t.Helper()
	answer, err := w.tenant.Read(w.t.Context(), fmt.Sprintf("self/certs/%x", leaf.SerialNumber.Bytes()))
	require.NoError(w.t, err)
	return answer.Text("state") == "revoked"
}
