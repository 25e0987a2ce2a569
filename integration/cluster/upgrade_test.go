package cluster

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestAnUpgradeWantsTheFileOnEveryNodeAndOutlastsAFailover(t *testing.T) {
	w := newWorld(t)
	program, file := stacktest.EngineAs(t, "v9.0.0"), filepath.Join(t.TempDir(), "engine")
	require.NoError(t, os.WriteFile(file, program, 0o755))
	upgrade := func(exitCode int, node *stack.Host, flags ...string) string {
		args := append([]string{"site", "upgrade", "--plugin", file, "--mount", w.site.Mount}, flags...)
		cmd := exec.CommandContext(t.Context(), stacktest.Built(t, stack.CLIBinary), args...)
		cmd.Env = stack.Environ("BAO_ADDR="+node.Addr, "BAO_TOKEN="+w.leader.Root.Token())
		out, _ := cmd.CombinedOutput()
		require.Equal(t, exitCode, cmd.ProcessState.ExitCode(), "%s", out)
		return string(out)
	}

	require.Contains(t, upgrade(2, w.standbys[0]), "--addr "+w.leader.Addr)
	// A leader lists a standby only once it has heard from it.
	stacktest.Eventually(t, "the list of nodes", func() error {
		status, err := w.leader.Root.API.Sys().HAStatusWithContext(t.Context())
		if err == nil && len(status.Nodes) < len(w.Hosts) {
			return errors.New("it lacks some")
		}
		return err
	})
	name := regexp.MustCompile(`every node as (\S+),`).FindStringSubmatch(upgrade(2, w.leader))
	require.NotNil(t, name)
	for _, node := range w.Hosts {
		require.NoError(t, os.WriteFile(filepath.Join(node.PluginDir, name[1]), program, 0o755))
	}
	upgrade(0, w.leader, "--copied")

	active, err := w.StepDown(t.Context(), w.leader)
	require.NoError(t, err)
	w.awaitNodes(t, w.Hosts...)
	require.Equal(t, "v9.0.0", read(t, w.site.Operator.At(active.Node), "plugin").Text("version"))
}
