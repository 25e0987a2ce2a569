// Package backup_test runs the operator's backup commands against a real host and bin/coredns.
package backup_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

const (
	zone    = "tdemo." + stack.Domain + "."
	reverse = "129.20.10.in-addr.arpa."
	www     = "www." + zone + " 60 IN A 10.20.129.1"
)

var tdemo = stack.Fields{"index": 1, "auto_ptr": true}

// world is a site whose tenant tdemo has published www.
type world struct {
	t      *testing.T
	site   *stack.Site
	server *stack.CoreDNS
	key    stack.Key
}

func newWorld(t *testing.T, config stack.CoreDNSConfig) *world {
	t.Helper()
	w := &world{t: t, site: stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))}
	w.key = stacktest.Onboard(t, w.site, "tdemo", tdemo).Key
	w.server = stacktest.CoreDNS(t, w.site, config)
	w.update("add " + www)
	return w
}

// write writes as the operator, and returns once the server knows.
func (w *world) write(path string, fields stack.Fields) *stack.Response {
	w.t.Helper()
	response, err := w.site.Operator.Write(w.t.Context(), path, fields)
	require.NoError(w.t, err)
	require.NoError(w.t, w.server.WaitPolls(w.t.Context(), stack.PollOK, 2))
	return response
}

func (w *world) keyAt(path string) stack.Key {
	w.t.Helper()
	response, err := w.site.Operator.Read(w.t.Context(), path)
	require.NoError(w.t, err)
	key, err := stack.Decode[stack.Key](response)
	require.NoError(w.t, err)
	return key
}

// onboardAgain deletes tdemo, and makes a new tenant of that name.
func (w *world) onboardAgain() {
	w.t.Helper()
	require.NoError(w.t, w.site.Operator.Delete(w.t.Context(), "tenants/tdemo"))
	w.write("tenants/tdemo", tdemo)
	w.key = w.keyAt("tenants/tdemo/keys/default")
}

func (w *world) update(commands ...string) {
	w.t.Helper()
	w.updateWith(w.key, commands...)
}

func (w *world) updateWith(key stack.Key, commands ...string) {
	w.t.Helper()
	tool.NSUpdate{Server: w.server.Addr(), Key: key, TCP: true}.Apply(w.t,
		append([]string{"check-names no", "zone " + zone}, commands...)...)
}

// records is a transfer without the SOA and the apex NS record.
func (w *world) records(zone string) []string {
	w.t.Helper()
	all := tool.Transfer(w.t, w.server.Addr(), w.key, zone).Answer
	require.GreaterOrEqual(w.t, len(all), 3)
	return all[2 : len(all)-1]
}

func (w *world) serial() int {
	w.t.Helper()
	serial, err := strconv.Atoi(strings.Fields(tool.Dig(w.t, w.server.Addr(), zone, "SOA").Values()[0])[2])
	require.NoError(w.t, err)
	return serial
}

// run runs a command on the world's server, requires its exit status, and returns all that it printed.
func (w *world) run(status int, args ...string) string {
	w.t.Helper()
	args = slices.Concat([]string{"tenantzone", args[0], "-data-dir", w.server.DataDir}, args[1:])
	cmd := exec.CommandContext(w.t.Context(), stacktest.Built(w.t, stack.CoreDNSBinary), args...)
	out, err := cmd.CombinedOutput()
	require.Equal(w.t, status, cmd.ProcessState.ExitCode(), "%v: %v\n%s", args, err, out)
	return string(out)
}

func (w *world) backUp() (dir string) {
	w.t.Helper()
	dir = filepath.Join(w.t.TempDir(), "a backup")
	w.run(0, "backup", dir)
	return dir
}

func zoneFile(dir, zone string) string { return filepath.Join(dir, "default", zone+"zone") }

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(text)
}
