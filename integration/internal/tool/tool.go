// Package tool runs the programs that tenants and sites really use, for tests. It aims them at loopback only.
package tool

import (
	"errors"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// run returns all that a program printed, and whether it exited with status 0.
func run(t testing.TB, cmd *exec.Cmd) (string, bool) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(t, err)
	}
	return strings.TrimSpace(string(out)), err == nil
}

func requireLoopback(t testing.TB, server netip.AddrPort) {
	t.Helper()
	require.True(t, server.Addr().IsLoopback(), "%s is not a loopback address", server)
}

// KeyFile saves a key as the engine wrote it, for the -k option of nsupdate and dig.
func KeyFile(t testing.TB, key stack.Key) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tsig.key")
	require.NoError(t, stack.WriteFile(path, key.File))
	return path
}

// OpenSSL runs openssl in dir, requires success, and returns what it printed.
func OpenSSL(t testing.TB, dir string, args ...string) string {
	t.Helper()
	out, ok := TryOpenSSL(t, dir, args...)
	require.True(t, ok, "openssl %s\n%s", strings.Join(args, " "), out)
	return out
}

// TryOpenSSL runs openssl in dir, and returns what it printed and whether it succeeded.
func TryOpenSSL(t testing.TB, dir string, args ...string) (string, bool) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), stacktest.Tool(t, "openssl", "openssl"), args...)
	cmd.Dir = dir
	return run(t, cmd)
}
