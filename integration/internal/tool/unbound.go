package tool

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// unboundBase runs Unbound in the foreground on a loopback port, and keeps it there: the root is a loopback port where
// nothing listens, and every address outside 127.0.0.0/8 is barred. It says nothing of any tenant's zone.
const unboundBase = `
server:
    interface: 127.0.0.1@%d
    username: ""
    chroot: ""
    directory: ""
    pidfile: ""
    use-syslog: no
    do-ip6: no
    outgoing-interface: 127.0.0.1
    do-not-query-address: 0.0.0.0/2
    do-not-query-address: 64.0.0.0/3
    do-not-query-address: 96.0.0.0/4
    do-not-query-address: 112.0.0.0/5
    do-not-query-address: 120.0.0.0/6
    do-not-query-address: 124.0.0.0/7
    do-not-query-address: 126.0.0.0/8
    do-not-query-address: 128.0.0.0/1

stub-zone:
    name: "."
    stub-addr: 127.0.0.1@%d

include: "included.conf"
`

// Unbound starts a resolver that includes config as a file of its own, and returns its address.
func Unbound(t testing.TB, config string) netip.AddrPort {
	t.Helper()
	binary := stacktest.Tool(t, "unbound", "unbound")
	dir, listen, deadRoot := t.TempDir(), stacktest.Port(t), stacktest.Port(t)
	require.NoError(t, stack.WriteFile(filepath.Join(dir, "included.conf"), config))
	require.NoError(t, stack.WriteFile(filepath.Join(dir, "unbound.conf"), fmt.Sprintf(unboundBase, listen.Number(), deadRoot.Number())))

	cmd := exec.Command(binary, "-d", "-c", "unbound.conf")
	cmd.Dir = dir
	process, err := proc.Start(cmd, filepath.Join(dir, "unbound.log"))
	require.NoError(t, err)
	t.Cleanup(func() {
		process.Stop()
		if t.Failed() {
			t.Logf("Unbound was given:\n%s\nand logged:\n%s", config, proc.Tail(process.Log()))
		}
	})
	require.NoError(t, process.WaitFor(t.Context(), "Unbound to start", func(context.Context) error {
		if !strings.Contains(process.Log(), "start of service") {
			return errors.New("it has not said so")
		}
		return nil
	}))
	return listen.V4()
}
