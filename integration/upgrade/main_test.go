// Package upgrade_test upgrades sites that were installed as the guide of v0.1.0 says, on a real host.
//
// No binary of v0.1.0 is at hand, so the earlier release is today's engine with another checksum, and today's DNS server.
// Its data and its policies are the real ones. To run the real programs too, give -earlier DIRECTORY.
package upgrade_test

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

var earlierBin = flag.String("earlier", "", "a `directory` with the programs of v0.1.0")

func TestMain(m *testing.M) { stacktest.Main(m) }

const mount = stack.PluginName

type fields = stack.Fields

// world is a host of the test's own, since an upgrade changes the catalog.
type world struct {
	t    *testing.T
	host *stack.Host
	site *stack.Site
}

func newBareWorld(t *testing.T) *world {
	t.Helper()
	host, err := stack.StartBareHost(t.Context(), stacktest.HostBinary(t).Path, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() {
		host.Close()
		if t.Failed() {
			t.Logf("the host's log:\n%s", proc.Tail(host.Process.Log()))
		}
	})
	return &world{t: t, host: host}
}

// newWorld has the earlier engine, with settings and the tenant tdemo.
func newWorld(t *testing.T) *world {
	t.Helper()
	w := newBareWorld(t)
	w.install(fields{"version": "v0.1.0"})
	w.fill()
	return w
}

func (w *world) fill() {
	w.t.Helper()
	require.NoError(w.t, w.site.Configure(w.t.Context()))
	w.write(mount+"/tenants/tdemo", nil)
}

// install registers the earlier engine under the program's plain name, mounts it, and writes the earlier policies.
func (w *world) install(registration fields) {
	w.t.Helper()
	program := earlierEngine(w.t)
	w.overwrite(program)
	w.register(program, registration)
	w.mountEarlier()
}

func (w *world) register(program []byte, registration fields) {
	w.t.Helper()
	registration["command"], registration["sha256"] = stack.PluginBinary, checksum(program)
	w.write("sys/plugins/catalog/secret/"+stack.PluginName, registration)
}

func (w *world) mountEarlier() {
	w.t.Helper()
	var err error
	w.site, err = w.host.NewSite(w.t.Context(), mount)
	require.NoError(w.t, err)
	w.t.Cleanup(w.site.Close)
	for _, role := range []string{"operator", "tenant", "dns", "metrics"} {
		w.setPolicy(role, string(sourceFile(w.t, "tenantctl/internal/upgrade/released/v0.1.0/"+role+".hcl")))
	}
}

func (w *world) plainFile() string { return filepath.Join(w.host.PluginDir, stack.PluginBinary) }

// overwrite does what `install` does: it gives the plain name to a new file.
func (w *world) overwrite(program []byte) {
	w.t.Helper()
	require.NoError(w.t, os.RemoveAll(w.plainFile()))
	require.NoError(w.t, os.WriteFile(w.plainFile(), program, 0o755))
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func sourceFile(t *testing.T, name string) []byte {
	t.Helper()
	repo, err := stack.Repo()
	require.NoError(t, err)
	return readFile(t, filepath.Join(repo, name))
}

func checksum(program []byte) string { return fmt.Sprintf("%x", sha256.Sum256(program)) }

func presentEngine(t *testing.T) []byte { return readFile(t, stacktest.Built(t, stack.PluginBinary)) }

func earlierEngine(t *testing.T) []byte {
	if *earlierBin != "" {
		return readFile(t, filepath.Join(*earlierBin, stack.PluginBinary))
	}
	return append(stacktest.EngineAs(t, "v0.1.0"), "earlier"...)
}

// saved returns the path of a new executable file.
func saved(t *testing.T, program []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), stack.PluginBinary)
	require.NoError(t, os.WriteFile(path, program, 0o755))
	return path
}

func (w *world) write(path string, body fields) *stack.Response {
	w.t.Helper()
	response, err := w.host.Root.Write(w.t.Context(), path, body)
	require.NoError(w.t, err)
	return response
}

func (w *world) read(path string, query ...[2]string) *stack.Response {
	w.t.Helper()
	response, err := w.host.Root.Read(w.t.Context(), path, query...)
	require.NoError(w.t, err)
	return response
}

func (w *world) setPolicy(role, text string) {
	w.t.Helper()
	w.write("sys/policies/acl/"+mount+"-"+role, fields{"policy": text})
}

func (w *world) policy(role string) string {
	w.t.Helper()
	return strings.TrimSpace(w.read("sys/policies/acl/" + mount + "-" + role).Text("policy"))
}

func (w *world) restart() {
	w.t.Helper()
	require.NoError(w.t, w.host.Restart(w.t.Context()))
}

// ctl runs tenantctl as the administrator, requires an exit code, and returns all that it printed.
func (w *world) ctl(exitCode int, args ...string) string {
	w.t.Helper()
	return w.run(exitCode, exec.CommandContext(w.t.Context(), stacktest.Built(w.t, stack.CLIBinary), args...))
}

func (w *world) run(exitCode int, cmd *exec.Cmd) string {
	w.t.Helper()
	cmd.Env = stack.Environ("BAO_ADDR="+w.host.Addr, "BAO_TOKEN="+w.host.Root.Token(), "TENANTCTL_STATE_DIR="+w.t.TempDir())
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	err := cmd.Run()
	w.t.Logf("%s\n%s", cmd.Args[1:], &out)
	require.Equal(w.t, exitCode, cmd.ProcessState.ExitCode(), err)
	return out.String()
}

func (w *world) upgrade(exitCode int, args ...string) string {
	w.t.Helper()
	return w.ctl(exitCode, append([]string{"site", "upgrade"}, args...)...)
}

// runs requires that the mount has its data and takes writes, from this program.
func (w *world) runs(program []byte) {
	w.t.Helper()
	w.read(mount + "/tenants/tdemo/keys/default")
	w.write(mount+"/tenants/tdemo/creds", nil)
	require.Equal(w.t, checksum(program), w.read("sys/mounts/"+mount).Text("running_sha256"))
}

// installation is all that an upgrade may change, but for the policies.
func (w *world) installation() []any {
	w.t.Helper()
	files, err := filepath.Glob(filepath.Join(w.host.PluginDir, "*"))
	require.NoError(w.t, err)
	entry := w.read("sys/plugins/catalog/secret/"+stack.PluginName, [2]string{"version", "v0.1.0"})
	return []any{files, entry.Data, w.read("sys/plugins/catalog").Data["secret"], w.read("sys/mounts").Data}
}
