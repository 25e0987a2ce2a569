package tool

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const knotBase = `server:
    listen: %[1]s@%[2]d
    rundir: %[3]q
    udp-workers: 1
    tcp-workers: 1
    background-workers: 2

log:
  - target: stderr
    any: info

database:
    storage: %[3]q

include: body.conf
`

// KnotConfig is what varies between Knot servers.
type KnotConfig struct {
	// Addr is any loopback address. By default it is a reserved port on 127.0.0.1.
	Addr netip.AddrPort
	// Body is a file that the server includes, such as a peer's knot_config.
	Body string
}

// Knot is a running Knot DNS.
type Knot struct{ Server }

// StartKnot starts knotd, and returns once it answers.
func StartKnot(t testing.TB, config KnotConfig) Knot {
	t.Helper()
	if !config.Addr.IsValid() {
		config.Addr = stacktest.Port(t).V4()
	}
	requireLoopback(t, config.Addr)
	k := Knot{Server{
		Addr: config.Addr, name: "Knot", dir: knotDir(t), ready: "server started",
		command: []string{stacktest.Tool(t, "knotd", "knot"), "-c", "knot.conf"},
	}}
	k.Configure(t, config.Body)
	k.Start(t)
	return k
}

// knotDir has a short path, because Knot's control socket is in it.
func knotDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "knot-") //nolint:usetesting // t.TempDir can outgrow the 108 bytes of a socket's path
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Configure replaces the included file for the next Start, and requires that knotc finds no fault in it.
func (k *Knot) Configure(t testing.TB, body string) {
	t.Helper()
	k.save(t, map[string]string{"knot.conf": fmt.Sprintf(knotBase, k.Addr.Addr(), k.Addr.Port(), k.dir), "body.conf": body})
	out, ok := run(t, exec.CommandContext(t.Context(), stacktest.Tool(t, "knotc", "knot"), "-c", filepath.Join(k.dir, "knot.conf"),
		"conf-check"))
	require.True(t, ok, "knotc conf-check:\n%s", out)
}

// CheckKnot requires that knotc finds no fault in a file to include. It starts no server.
func CheckKnot(t testing.TB, body string) {
	t.Helper()
	k := Knot{Server{Addr: netip.MustParseAddrPort("127.0.0.1:53"), dir: knotDir(t)}}
	k.Configure(t, body)
}
