package stack_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestHostKeepsItsDataThroughSealAndRestart(t *testing.T) {
	ctx := t.Context()
	h, err := stack.StartBareHost(ctx, stacktest.HostBinary(t).Path, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(h.Close)

	require.NoError(t, h.Seal(ctx))
	_, err = h.Root.Read(ctx, "sys/auth/approle")
	require.Equal(t, http.StatusServiceUnavailable, stack.Status(err))
	require.NoError(t, h.Unseal(ctx))

	before := h.Process.PID()
	require.NoError(t, h.Restart(ctx))
	require.NotEqual(t, before, h.Process.PID())
	auth, err := h.Root.Read(ctx, "sys/auth/approle")
	require.NoError(t, err)
	require.Equal(t, "approle", auth.Text("type"))
}
