package stacktest

import (
	"bytes"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// EngineAs returns the built engine, changed to report another version of the same length. That is quicker than a new build.
func EngineAs(t testing.TB, version string) []byte {
	t.Helper()
	path := Built(t, stack.PluginBinary)
	printed, err := exec.CommandContext(t.Context(), path, "--version").Output()
	require.NoError(t, err)
	built := bytes.TrimSpace(printed)
	if len(built) != len(version) {
		t.Skipf("the engine was built as %s, which cannot be changed to %s in place", built, version)
	}
	program, err := os.ReadFile(path)
	require.NoError(t, err)
	return bytes.ReplaceAll(program, built, []byte(version))
}
