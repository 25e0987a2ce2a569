package tool

import (
	"fmt"
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// NSUpdate is BIND's nsupdate, set up for one server.
type NSUpdate struct {
	Server netip.AddrPort
	// Key signs the update; the zero Key leaves it unsigned.
	Key stack.Key
	TCP bool
}

// Send sends nsupdate commands as one update, with no retry, and returns what nsupdate printed. That is "" for
// NOERROR, and "update failed: RCODE" alone for any other reply that is signed as it should be.
func (n NSUpdate) Send(t testing.TB, commands ...string) string {
	t.Helper()
	requireLoopback(t, n.Server)
	args := []string{"-t", "30", "-u", "30", "-r", "0"}
	if n.TCP {
		args = append(args, "-v")
	}
	if n.Key.File != "" {
		args = append(args, "-k", KeyFile(t, n.Key))
	}
	cmd := exec.CommandContext(t.Context(), stacktest.Tool(t, "nsupdate", "bind9-dnsutils"), args...)
	cmd.Stdin = strings.NewReader(fmt.Sprintf("server %s %d\n%s\nsend\n", n.Server.Addr(), n.Server.Port(), strings.Join(commands, "\n")))
	out, ok := run(t, cmd)
	require.True(t, ok || out != "", "nsupdate failed in silence")
	return out
}

// Apply is Send for an update that must succeed.
func (n NSUpdate) Apply(t testing.TB, commands ...string) {
	t.Helper()
	require.Empty(t, n.Send(t, commands...), "nsupdate of %q", commands)
}
