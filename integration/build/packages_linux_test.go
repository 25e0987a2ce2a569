package build_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

var packageNames = []string{"tenantctl", "tenantzone-dns", "tenantzone-engine"}

func glob(t *testing.T, path ...string) []string {
	found, err := filepath.Glob(filepath.Join(path...))
	require.NoError(t, err)
	return found
}

// requireInstalled checks what both kinds of package put under a root.
func requireInstalled(t *testing.T, root string) {
	assert.Contains(t, run(t, root, "usr/bin/tenantctl", "--version"), "v"+distVersion)
	assert.Contains(t, run(t, root, "usr/bin/tenantzone-dns", "-version"), "tenantzone-v"+distVersion)
	assert.NoFileExists(t, filepath.Join(root, "usr/bin/coredns"), "that name is for a distribution's own package")
	assert.Contains(t, read(t, root, "usr/share/bash-completion/completions/tenantctl"), "__start_tenantctl")
	assert.Contains(t, read(t, root, "usr/share/fish/vendor_completions.d/tenantctl.fish"), "complete -c tenantctl")
	assert.Len(t, glob(t, root, "usr/share/zsh/*/_tenantctl"), 1)
	assert.FileExists(t, filepath.Join(root, "usr/share/doc/tenantctl/docs/guides/install.md"))

	units := slices.Concat(glob(t, repo, "deploy/systemd/*.service"), glob(t, repo, "deploy/systemd/*.timer"))
	require.NotEmpty(t, units)
	for _, unit := range units {
		text := read(t, root, "usr/lib/systemd/system", filepath.Base(unit))
		for _, start := range regexp.MustCompile(`(?m)^ExecStart=(\S+)`).FindAllStringSubmatch(text, -1) {
			assert.FileExists(t, filepath.Join(root, start[1]), unit)
		}
	}
}

const (
	packagedEngine = "usr/lib/tenantzone/bin/" + stack.PluginBinary
	nextEngine     = "another program, with another checksum"
)

// nextVersion repacks the engine's package as a later release, whose program is nextEngine.
func nextVersion(t *testing.T, deb string) string {
	dir := t.TempDir()
	run(t, dir, "dpkg-deb", "--raw-extract", deb, "next")
	write(t, dir, "next/"+packagedEngine, nextEngine)
	run(t, dir, "sed", "-i", "s/^Version: .*/Version: 1.2.4/", "next/DEBIAN/control")
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "next/DEBIAN/conffiles"))) // dpkg-deb builds from no list with an empty line.
	run(t, dir, "dpkg-deb", "--build", "next")
	return filepath.Join(dir, "next.deb")
}

func TestTheDebsDoTheMainJobAndLeaveTheSiteWhenUpgradedOrPurged(t *testing.T) {
	debs := glob(t, realDist(t), "*.deb")
	require.Len(t, debs, len(packageNames))
	systemctl := stacktest.Tool(t, "systemctl", "systemd")
	root := t.TempDir()
	write(t, root, "var/lib/dpkg/status", "")
	require.NoError(t, os.Mkdir(filepath.Join(root, "etc"), 0o755))
	// The root has no shell, so the packages' scripts run outside it, and find it by DPKG_ROOT.
	dpkg := func(action string, args ...string) {
		run(t, root, stacktest.Tool(t, "dpkg", "dpkg"), append([]string{
			"--root=" + root, "--log=" + filepath.Join(root, "dpkg.log"), "--force-script-chrootless", "--force-not-root",
			"--force-bad-path", "--ignore-depends=systemd", "--path-include=*", action,
		}, args...)...)
	}
	enabled := func() []string { return glob(t, root, "etc/systemd/system/*.wants/*") }

	dpkg("--install", debs...)
	requireInstalled(t, root)
	assert.Contains(t, run(t, root, "dpkg-deb", "--field", debs[2], "Depends"), "tenantctl (>= 1.2.3~rc.1)")
	assert.Contains(t, read(t, root, "etc/passwd"), "tenantzone:")
	assert.Empty(t, enabled())

	h := bareHost(t)
	installed(filepath.Join(root, "usr/bin/tenantctl"), filepath.Join(root, "usr/bin/tenantzone-dns"), root).doMainJob(t, h)
	run(t, root, systemctl, "--root="+root, "enable", "tenantzone-dns", "tenantctl-renew.timer", "tenantctl-sync@lxd")
	siteFiles := func() string {
		return run(t, root, "find", "etc/tenantzone", "var/lib/tenantzone", h.PluginDir, "-type", "f", "-exec", "sha256sum", "{}", "+")
	}
	before := siteFiles()

	dpkg("--install", debs[0], debs[1], nextVersion(t, debs[2])) // To the scripts, the same version again is an upgrade too.
	require.Equal(t, nextEngine, read(t, root, packagedEngine))
	assert.Len(t, enabled(), 3)
	assert.Equal(t, before, siteFiles())
	dpkg("--purge", packageNames...)
	assert.Empty(t, enabled())
	assert.NoDirExists(t, filepath.Join(root, "usr/lib/tenantzone"))
	assert.Equal(t, before, siteFiles())

	require.NoError(t, h.Restart(t.Context()))
	_, err := h.Root.Read(t.Context(), stack.PluginName+"/tenants/tdemo")
	require.NoError(t, err, "OpenBao cannot start the engine without the package")
}

func TestTheRPMsInstallVerifyAndErase(t *testing.T) {
	rpms := glob(t, realDist(t), "*.rpm")
	require.Len(t, rpms, len(packageNames))
	needRoot(t)
	root := t.TempDir()
	rpm := func(args ...string) string {
		return run(t, root, stacktest.Tool(t, "rpm", "rpm"), append([]string{"--root", root, "--dbpath", "/rpmdb"}, args...)...)
	}
	// rpm runs scripts only inside the root, which has no shell. They are those of the .deb.
	rpm(append([]string{"--install", "--nodeps", "--noscripts"}, rpms...)...)
	requireInstalled(t, root)
	assert.Empty(t, rpm("--verify", "--all", "--nodeps", "--nouser", "--nogroup"))
	assert.Equal(t, "1.2.3~rc.1", rpm("--query", "--queryformat", "%{VERSION}", "tenantctl"))
	assert.Contains(t, rpm("--query", "--requires", "tenantzone-engine"), "tenantctl >= 1.2.3~rc.1")
	assert.Contains(t, rpm("--query", "--scripts", "tenantzone-dns"), "systemd-sysusers")
	for path := range strings.Lines(rpm("--query", "--all", "--list")) {
		assert.Regexp(t, "^/usr/", path)
	}
	rpm(append([]string{"--erase", "--noscripts"}, packageNames...)...)
	assert.NoDirExists(t, filepath.Join(root, "usr/lib/tenantzone"))
}

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		stacktest.Missing(t, errors.New("this test changes the root directory of a program, which only root may"))
	}
}
