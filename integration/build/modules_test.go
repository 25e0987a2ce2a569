// Package build_test checks the modules, the Makefile and what they produce.
package build_test

import (
	"encoding/json"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const (
	repo   = "../.."
	module = "github.com/tenantzone/tenantzone"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

// command prepares a program that inherits nothing from a make that runs the tests.
func command(t *testing.T, dir, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "MAKEFLAGS=", "MAKELEVEL=", "GOWORK=off", "CGO_ENABLED=0")
	// A git hook sets variables that would turn git towards the real repository.
	cmd.Env = slices.DeleteFunc(cmd.Env, func(v string) bool { return strings.HasPrefix(v, "GIT_") })
	return cmd
}

// run returns the standard output of a program that must succeed.
func run(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := command(t, dir, name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, out, &stderr)
	return string(out)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

type goMod struct {
	Module           struct{ Path string }
	Go               string
	Require          []struct{ Path string }
	Replace, Exclude []json.RawMessage
}

func readGoMod(t *testing.T) (mod goMod) {
	out := run(t, repo, "go", "mod", "edit", "-json")
	require.NoError(t, json.Unmarshal([]byte(out), &mod))
	return mod
}

func TestTheModuleStandsAlone(t *testing.T) {
	mod := readGoMod(t)
	require.Equal(t, module, mod.Module.Path)
	require.Empty(t, mod.Replace, "go install refuses a module with a replace")
	require.Empty(t, mod.Exclude, "go install refuses a module with an exclude")
	for _, required := range mod.Require {
		require.NotContains(t, required.Path, module)
	}
	// Fails on any import, of a test too, that go.mod and go.sum do not provide.
	run(t, repo, "go", "list", "-mod=readonly", "-deps", "-test", "./...")
}

func TestEveryFolderOfCodeIsTestedAndLinted(t *testing.T) {
	plan := run(t, repo, makeTool(t), "--dry-run", "test", "lint")
	for _, name := range append(strings.Fields(run(t, repo, "go", "list", "./...")), module+"/integration") {
		folder, _, _ := strings.Cut(strings.TrimPrefix(name, module+"/"), "/")
		require.Contains(t, plan, "go test -C "+folder+" ", "add it to SHIPPED in the Makefile")
		require.Contains(t, plan, "cd "+folder+" && golangci-lint run")
	}
}

func TestImageDefaultsFollowTheModuleAndTheMakefile(t *testing.T) {
	find := func(pattern, file string) string {
		m := regexp.MustCompile("(?m)^" + pattern).FindStringSubmatch(read(t, repo, file))
		require.NotNil(t, m, "%s has no line like %s", file, pattern)
		return m[1]
	}
	require.Equal(t, find(`VERSION +:= (\S+)`, "Makefile"), find(`ARG VERSION=(\S+)`, "Dockerfile.coredns"))

	image, needed := "go"+find(`ARG BUILD_IMAGE=golang:([\d.]+)`, "Dockerfile.coredns"), "go"+readGoMod(t).Go
	require.GreaterOrEqual(t, version.Compare(image, version.Lang(needed)), 0, "the image has %s, the module needs %s", image, needed)
}
