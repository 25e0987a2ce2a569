// Package elsewhere_test runs bin/tenantctl against DNS servers that are not the site's: a real BIND that serves the parent
// zones, and a real BIND, Knot and PowerDNS that a zone moves in from.
package elsewhere_test

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

type fields = stack.Fields

const secret = "c2VjcmV0IG9mIGFub3RoZXIgc2VydmVyLCAzMiBCeS4="

// world is a site, and a folder in which the operator runs commands.
type world struct {
	t    *testing.T
	site *stack.Site
	dir  string
	// env is more variables for the commands.
	env []string
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{t: t, site: stacktest.SiteWithoutCA(t, stacktest.SharedHost(t)), dir: t.TempDir()}
	require.NoError(t, w.site.Host.WriteCLI(w.path("bin")))
	require.NoError(t, os.Symlink(stacktest.Built(t, stack.CLIBinary), w.path("bin/tenantctl")))
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) save(name, text string) {
	w.t.Helper()
	require.NoError(w.t, stack.WriteFile(w.path(name), text))
}

// key makes a key of another server, and saves it as tsig-keygen would.
func (w *world) key(name, file string) stack.Key {
	key := stack.Key{Name: name, Algorithm: "hmac-sha256", Secret: secret}
	key.File = fmt.Sprintf("key %q {\n\talgorithm hmac-sha256;\n\tsecret %q;\n};\n", name, secret)
	w.save(file, key.File)
	return key
}

func (w *world) write(path string, body fields) {
	w.t.Helper()
	_, err := w.site.Operator.Write(w.t.Context(), path, body)
	require.NoError(w.t, err)
}

func (w *world) delete(path string) {
	w.t.Helper()
	require.NoError(w.t, w.site.Operator.Delete(w.t.Context(), path))
}

func (w *world) command(script string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir = w.dir
	cmd.Env = append(stack.Environ("PATH="+w.path("bin")+":"+os.Getenv("PATH"), "BAO_ADDR="+w.site.Host.Addr,
		"BAO_TOKEN="+w.site.Operator.Token(), "TENANTCTL_MOUNT="+w.site.Mount, "TENANTCTL_STATE_DIR="+w.path("state")), w.env...)
	return cmd
}

// exits runs a shell script, requires an exit code, and returns all that it printed.
func (w *world) exits(code int, script string) string {
	w.t.Helper()
	cmd := w.command(script)
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(w.t, err)
	}
	require.Equal(w.t, code, cmd.ProcessState.ExitCode(), "%s\n%s", script, out)
	return string(out)
}

// contents returns a zone's records, sorted, without the types that are given.
func contents(t *testing.T, server netip.AddrPort, key stack.Key, zone string, without ...string) []string {
	t.Helper()
	reply := tool.Transfer(t, server, key, zone)
	require.NotEmpty(t, reply.Answer, reply.Text)
	lines := slices.DeleteFunc(reply.Answer, func(line string) bool { return slices.Contains(without, strings.Fields(line)[3]) })
	return slices.Compact(slices.Sorted(slices.Values(lines)))
}
