package build_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func makeTool(t *testing.T) string { return stacktest.Tool(t, "make", "make") }

func write(t *testing.T, dir, name, content string) {
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o755))
}

func TestBuildRefusesAVersionThatThePluginCatalogWould(t *testing.T) {
	dir := copyOfCheckout(t, t.TempDir())
	for _, version := range []string{"", "latest", "1.2.3", "v1.2", "v01.2.3", "v1.2.3 beta"} {
		out, err := command(t, dir, makeTool(t), "build", "VERSION="+version).CombinedOutput()
		require.Error(t, err, version)
		require.Contains(t, string(out), "not a semantic version")
	}
	require.NoDirExists(t, filepath.Join(dir, "bin"))
}

func TestLintSaysWhichToolsToInstall(t *testing.T) {
	cmd := command(t, repo, makeTool(t), "--keep-going", "lint")
	cmd.Env = append(cmd.Env, "PATH="+t.TempDir())
	out, err := cmd.CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), "Install Go")
	require.Contains(t, string(out), "go install github.com/golangci/golangci-lint")
	require.Contains(t, string(out), "npm install --global typescript")
	require.Contains(t, string(out), "Install ruff, mypy and Airflow")
}
