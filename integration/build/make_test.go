package build_test

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"strings"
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

// The real programs take minutes to compile for each platform.
const smallPrograms = "PROGRAMS=one/cmd/first second"

// smallRepo has the real Makefile and scripts, and two programs that print their version.
func smallRepo(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "a checkout")
	require.NoError(t, os.CopyFS(filepath.Join(dir, "scripts"), os.DirFS(filepath.Join(repo, "scripts"))))
	const program = "package main\n\nvar version string\n\nfunc main() { println(version) }\n"
	for name, content := range map[string]string{
		"Makefile":                 read(t, repo, "Makefile"),
		"one/go.mod":               "module one\n\ngo 1.26\n",
		"one/cmd/first/main.go":    program,
		"second/go.mod":            "module second\n\ngo 1.26\n",
		"second/main.go":           program,
		"LICENSE":                  "",
		"README.md":                "",
		"CHANGELOG.md":             "",
		"CONTRIBUTING.md":          "",
		"coredns-plugin/README.md": "",
		"docs/a guide.md":          "",
		"deploy/policy.hcl":        "",
	} {
		write(t, dir, name, content)
	}
	return dir
}

func TestDistPacksEachPlatformReproduciblyAndOnlyTrackedFiles(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this test runs the Linux programs that it packs")
	}
	dir := smallRepo(t)
	git := stacktest.Tool(t, "git", "git")
	run(t, dir, git, "init")
	run(t, dir, git, "add", ".")
	run(t, dir, git, "-c", "user.name=test", "-c", "user.email=test@example.net", "-c", "commit.gpgsign=false", "commit", "-m", "test")
	write(t, dir, "deploy/terraform.tfstate", "secret")
	dist := filepath.Join(dir, "dist")

	run(t, dir, makeTool(t), "dist", smallPrograms, "VERSION=v1.2.3-rc.1")
	verified := run(t, dist, "sha256sum", "--check", "--strict", "checksums.txt")
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		name := "tenantzone_1.2.3-rc.1_linux_" + arch
		require.Contains(t, verified, name+".tar.gz: ")
		unpacked := t.TempDir()
		listing := run(t, dist, "tar", "-xvzf", name+".tar.gz", "-C", unpacked)
		require.Equal(t, []string{
			"", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "README.md", "bin/", "bin/first", "bin/second",
			"coredns-plugin/", "coredns-plugin/README.md",
			"deploy/", "deploy/policy.hcl", "docs/", "docs/a guide.md",
		}, strings.Split(strings.ReplaceAll(strings.TrimSpace(listing), name+"/", ""), "\n"))
		for _, program := range []string{"first", "second"} {
			path := filepath.Join(unpacked, name, "bin", program)
			require.Equal(t, machine, requireStatic(t, path))
			if arch == runtime.GOARCH {
				out, err := command(t, dir, path).CombinedOutput()
				require.NoError(t, err)
				require.Equal(t, "v1.2.3-rc.1\n", string(out))
			}
		}
	}

	sums := read(t, dist, "checksums.txt")
	run(t, dir, "touch", "-t", "200102030405", "LICENSE")
	run(t, dir, makeTool(t), "dist", smallPrograms, "VERSION=v1.2.3-rc.1", "DIST=again")
	require.Equal(t, sums, read(t, dir, "again", "checksums.txt"))

	write(t, dir, "second/main.go", "broken")
	require.Error(t, command(t, dir, makeTool(t), "dist", smallPrograms).Run())
	require.Equal(t, verified, run(t, dist, "sha256sum", "--check", "checksums.txt"), "a failed run spoiled the last good one")
}

func TestBuildRefusesAVersionThatThePluginCatalogWould(t *testing.T) {
	dir := smallRepo(t)
	for _, version := range []string{"", "latest", "1.2.3", "v1.2", "v01.2.3", "v1.2.3 beta"} {
		out, err := command(t, dir, makeTool(t), "build", smallPrograms, "VERSION="+version).CombinedOutput()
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
}
