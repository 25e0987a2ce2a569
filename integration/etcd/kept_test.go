package etcd_test

import (
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestTheHistoryOutlastsTheLogAndIsUndoneAtAnotherServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	tenantctl := func(server netip.AddrPort, args ...string) string {
		cmd := exec.CommandContext(t.Context(), stacktest.Built(t, stack.CLIBinary), append(args, "--server", server.String())...)
		cmd.Env = []string{
			"HOME=" + t.TempDir(), "BAO_ADDR=" + w.site.Host.Addr, "BAO_TOKEN=" + w.demo.Token(), "TENANTCTL_MOUNT=" + w.site.Mount,
		}
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	first := w.server()
	first.awaitUpdates(w.demo)
	tenantctl(first.Addr(), "dns", "add-txt", "early", "mistake")
	line := tenantctl(first.Addr(), "dns", "history", "--name", "early")
	require.Contains(t, line, " entity_id=")

	w.outgrowLog(first)
	fresh := w.server()
	fresh.awaitUpdates(w.demo)
	assert.Equal(t, line, tenantctl(fresh.Addr(), "dns", "history", "--name", "early"))
	tenantctl(fresh.Addr(), "dns", "undo", "--change", strings.TrimPrefix(strings.Fields(line)[1], "id="))
	first.awaitText(w.demo, "early")
}
