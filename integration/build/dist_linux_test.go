package build_test

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// distVersion is a pre-release, which each kind of package spells in its own way.
const distVersion = "1.2.3-rc.1"

func needPackers(t *testing.T) {
	stacktest.Tool(t, "goreleaser", "none, but conda-forge has goreleaser")
	stacktest.Tool(t, "syft", "none, but conda-forge has syft")
	stacktest.Tool(t, "jq", "jq")
}

var sharedDist struct {
	once sync.Once
	dir  string
}

// realDist is the dist/ of the real programs, for this machine's platform. It is made once.
func realDist(t *testing.T) string {
	needPackers(t)
	sharedDist.once.Do(func() {
		dir := copyOfCheckout(t, stacktest.SharedDir(t))
		checkout, err := filepath.Abs(repo)
		require.NoError(t, err)
		makeDist := append(inPlaceOf(t, checkout, dir),
			makeTool(t), "-C", checkout, "dist", "VERSION=v"+distVersion, "PLATFORMS=linux/"+runtime.GOARCH, "TRIMPATH=false")
		// Go takes its path from PWD, which this sets. make's -C then enters the copy that has been mounted there.
		run(t, checkout, makeDist[0], makeDist[1:]...)
		sharedDist.dir = filepath.Join(dir, "dist")
	})
	if sharedDist.dir == "" {
		t.Skip("make dist did not run, and the first test that needed it says why")
	}
	return sharedDist.dir
}

// smallRepo is the checkout with programs that only print their version. The real ones take minutes for each platform.
func smallRepo(t *testing.T) string {
	dir := copyOfCheckout(t, filepath.Join(t.TempDir(), "a checkout"))
	mains, err := filepath.Glob(filepath.Join(dir, "*/cmd/*/main.go"))
	require.NoError(t, err)
	for _, main := range mains {
		if !strings.HasPrefix(main, filepath.Join(dir, "integration")) {
			require.NoError(t, os.RemoveAll(filepath.Dir(main)))
			write(t, filepath.Dir(main), "main.go", "package main\n\nvar version string\n\nfunc main() { println(version) }\n")
		}
	}
	return dir
}

// requireArchives checks the archive and the provider's zip that a checkout's dist/ has for a platform.
func requireArchives(t *testing.T, checkout, platform string) {
	dist, unpacked := filepath.Join(checkout, "dist"), t.TempDir()
	name := "tenantzone_" + distVersion + "_" + platform
	system, architecture, _ := strings.Cut(platform, "_")

	var listing, suffix string
	if system == "windows" {
		listing, suffix = run(t, dist, "unzip", "-Z1", name+".zip"), ".exe"
	} else {
		listing = run(t, dist, "tar", "-xvzf", name+".tar.gz", "-C", unpacked)
	}
	binaries := []string{"bin/tenantctl" + suffix}
	if system == "linux" {
		binaries = append(binaries, "bin/coredns", "bin/openbao-plugin-secrets-tenant-pki")
		machines := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}
		for _, binary := range binaries {
			path := filepath.Join(unpacked, name, binary)
			require.Equal(t, machines[architecture], requireStatic(t, path))
			if architecture == runtime.GOARCH {
				require.Equal(t, "v"+distVersion+"\n", run(t, dist, "sh", "-c", `"$0" 2>&1`, path))
			}
		}
	}
	extras := run(t, checkout, "git", "ls-files", "LICENSE", "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "coredns-plugin/README.md",
		"docs", "deploy")
	require.ElementsMatch(t, append(strings.Fields(extras), binaries...), strings.Fields(strings.ReplaceAll(listing, name+"/", "")))

	listing = run(t, dist, "unzip", "-Z1", "terraform-provider-"+name+".zip")
	require.ElementsMatch(t, []string{"LICENSE", "terraform-provider-tenantzone_v" + distVersion + suffix}, strings.Fields(listing))
}

// The short form packs for this machine alone, since any other platform or flag compiles Go's runtime again.
func TestSoakDistPacksReproduciblyAndOnlyTrackedFiles(t *testing.T) {
	needPackers(t)
	stacktest.Tool(t, "unzip", "unzip")
	dir := smallRepo(t)
	write(t, dir, "deploy/terraform.tfstate", "secret")
	dist := filepath.Join(dir, "dist")
	makeDist := []string{"dist", "VERSION=v" + distVersion}
	platforms := []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64", "windows_amd64"}
	if !stacktest.Soak() {
		makeDist = append(makeDist, "PLATFORMS=linux/"+runtime.GOARCH, "TRIMPATH=false")
		platforms = []string{"linux_" + runtime.GOARCH}
	}

	run(t, dir, makeTool(t), makeDist...)
	verified := run(t, dist, "sha256sum", "--check", "--strict", "checksums.txt")
	entries, err := os.ReadDir(dist)
	require.NoError(t, err)
	for _, entry := range entries {
		assert.Contains(t, verified+"checksums.txt", entry.Name())
	}
	var architectures []string
	for _, platform := range platforms {
		requireArchives(t, dir, platform)
		architecture, isLinux := strings.CutPrefix(platform, "linux_")
		if isLinux {
			architectures = append(architectures, architecture)
		}
	}
	const listImages = `jq -r '.manifests[].platform.architecture' "blobs/$(jq -r '.manifests[0].digest' index.json | tr : /)"`
	assert.Equal(t, architectures, strings.Fields(run(t, filepath.Join(dist, "images/coredns"), "sh", "-ec", listImages)))

	write(t, dir, "again/images/mine.png", "")
	write(t, dir, "again/tenantzone_0.1.0_linux_amd64.tar.gz", "")
	write(t, dir, "again/checksums.txt", "00  tenantzone_0.1.0_linux_amd64.tar.gz\n")
	run(t, dir, "touch", "-t", "200102030405", "LICENSE")
	run(t, dir, "sh", append([]string{"-c", `umask 077 && exec "$@" DIST=again`, "sh", makeTool(t)}, makeDist...)...)
	require.Equal(t, read(t, dist, "checksums.txt"), read(t, dir, "again", "checksums.txt"))
	assert.FileExists(t, filepath.Join(dir, "again/images/mine.png"))
	assert.NoFileExists(t, filepath.Join(dir, "again/tenantzone_0.1.0_linux_amd64.tar.gz"))

	write(t, dir, "coredns-plugin/cmd/coredns/main.go", "broken")
	require.Error(t, command(t, dir, makeTool(t), makeDist...).Run())
	require.Equal(t, verified, run(t, dist, "sha256sum", "--check", "checksums.txt"), "a failed run spoiled the last good one")
}

func TestTheSBOMsNameTheModulesThatAreLinked(t *testing.T) {
	platform := distVersion + "_linux_" + runtime.GOARCH
	for archive, linked := range map[string]string{
		"tenantzone_" + platform + ".tar.gz":                 "github.com/coredns/coredns",
		"terraform-provider-tenantzone_" + platform + ".zip": "github.com/hashicorp/terraform-plugin-framework",
	} {
		purls := run(t, realDist(t), "jq", "-r", ".components[].purl", archive+".cdx.json")
		assert.Contains(t, purls, run(t, repo, "go", "list", "-m", "-f", "pkg:golang/{{.Path}}@{{.Version}}", linked))
	}
}

func TestOpenTofuInstallsAndRunsTheProviderFromItsZip(t *testing.T) {
	tofu, dir := stacktest.Tool(t, "tofu", "none, but conda-forge has opentofu"), t.TempDir()
	const address = "registry.opentofu.org/tenantzone/tenantzone"
	zip := "terraform-provider-tenantzone_" + distVersion + "_linux_" + runtime.GOARCH + ".zip"
	write(t, filepath.Join(dir, "mirror", address), zip, read(t, realDist(t), zip))
	write(t, dir, "tofurc", `provider_installation {
		filesystem_mirror { path = "mirror" }
	}`)
	write(t, dir, "main.tf", `terraform {
		required_providers {
			tenantzone = { source = "tenantzone/tenantzone", version = "`+distVersion+`" }
		}
	}`)
	t.Setenv("TF_CLI_CONFIG_FILE", filepath.Join(dir, "tofurc"))
	t.Setenv("CHECKPOINT_DISABLE", "1")

	run(t, dir, tofu, "init")
	assert.Contains(t, run(t, dir, tofu, "providers", "schema", "-json"), `"tenantzone_record_set"`)
}
