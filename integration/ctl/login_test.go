package ctl_test

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestALongRunLogsInAgainWhenItsTokenIsRevoked(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t), t.TempDir()
	inventory := filepath.Join(dir, "hosts.ini")
	require.NoError(t, stack.WriteFile(inventory, "a ansible_host=10.20.129.1\n"))
	cmd := exec.Command(stacktest.Built(t, stack.CLIBinary), "sync", "inventory", inventory, "--watch")
	cmd.Env = append(w.environment(dir), "BAO_TOKEN=", "BAO_ROLE_ID="+w.demo.RoleID, "BAO_SECRET_ID="+w.demo.SecretID)
	watcher, err := proc.Start(cmd, filepath.Join(dir, "log"))
	require.NoError(t, err)
	t.Cleanup(watcher.Stop)
	published := func(label string) {
		t.Helper()
		require.NoError(t, watcher.WaitFor(t.Context(), label, func(context.Context) error {
			if len(tool.Dig(t, w.server.Addr(), label+"."+w.demo.Zone).Answer) == 0 {
				return errors.New("it is not there")
			}
			return nil
		}))
	}
	published("a")

	require.Positive(t, w.revokeLogins(w.demo.EntityID))
	require.NoError(t, stack.WriteFile(inventory, "b ansible_host=10.20.129.2\n"))
	require.NoError(t, watcher.Signal(syscall.SIGHUP))
	published("b")

	watcher.Stop()
	require.Zero(t, w.revokeLogins(w.demo.EntityID), "it gives its token back at the end")
}

// revokeLogins revokes every token of an entity, and counts them.
func (w *world) revokeLogins(entity string) (count int) {
	ctx, root := w.t.Context(), w.site.Host.Root
	accessors, err := root.List(ctx, "auth/token/accessors")
	require.NoError(w.t, err)
	for _, accessor := range accessors {
		// Other tests' tokens come and go meanwhile.
		token, err := root.Write(ctx, "auth/token/lookup-accessor", stack.Fields{"accessor": accessor})
		if err == nil && token.Text("entity_id") == entity {
			_, err = root.Write(ctx, "auth/token/revoke-accessor", stack.Fields{"accessor": accessor})
			require.NoError(w.t, err)
			count++
		}
	}
	return count
}
