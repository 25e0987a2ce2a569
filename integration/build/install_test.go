package build_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// These tests take the module as a stranger does: by its URL, from git, into an empty module cache. A whole CoreDNS
// takes minutes to compile, so that short form stops at `go build -n`, which fetches, resolves and loads every package.

const release = "v0.99.0"

// stranger is a shell in which the module's URL leads to a local git repository that has this checkout's files.
type stranger struct {
	t   *testing.T
	bin string
	env []string
	// shell is the first words of a command line.
	shell []string
}

func newStranger(t *testing.T) stranger {
	origin := copyOfCheckout(t, t.TempDir())
	run(t, origin, "git", "-c", "tag.gpgsign=false", "tag", release)

	goEnv := func(name string) string { return strings.TrimSpace(run(t, repo, "go", "env", name)) }
	usualCache, emptyCache, fullCache := goEnv("GOMODCACHE"), t.TempDir(), t.TempDir()
	s := stranger{t: t, bin: t.TempDir()}
	s.shell = slices.Concat(inPlaceOf(t, fullCache, usualCache), inPlaceOf(t, usualCache, emptyCache), []string{"sh", "-ec"})
	s.env = []string{
		"GOBIN=" + s.bin,
		"GOFLAGS=-modcacherw -buildvcs=false",
		"GODEBUG=goindex=0", // Go's index would remember the files that this release had in an earlier run.
		"GOPROXY=file://" + filepath.Join(fullCache, "cache/download") + "," + strings.TrimSuffix(goEnv("GOPROXY"), ",direct"),
		"GOPRIVATE=github.com/tenantzone", "GONOPROXY=github.com/tenantzone", "GONOSUMDB=github.com/tenantzone",
		"GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + origin + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	return s
}

// sh returns all that a script prints.
func (s stranger) sh(dir, script string) string {
	s.t.Helper()
	cmd := command(s.t, dir, s.shell[0], slices.Concat(s.shell[1:], []string{script})...)
	cmd.Env = append(cmd.Env, s.env...)
	out, err := cmd.CombinedOutput()
	require.NoError(s.t, err, "%s\n%s", script, out[max(0, len(out)-4000):])
	return string(out)
}

func TestTheProgramsInstallFromTheirURLsAndDoTheMainJob(t *testing.T) {
	s := newStranger(t)
	mains := regexp.MustCompile(`(?m)^PROGRAMS [:+]= (\S+)`).FindAllStringSubmatch(read(t, repo, "Makefile"), -1)
	require.Len(t, mains, len(programs))
	for _, main := range mains {
		url := module + "/" + main[1] + "@" + release
		binary := filepath.Join(s.bin, filepath.Base(main[1]))
		s.sh(s.bin, "go install "+url)
		assert.Contains(t, s.sh(s.bin, "go version -m "+binary), module+"\t"+release)
	}
	installed(filepath.Join(s.bin, "tenantctl"), filepath.Join(s.bin, "coredns"), t.TempDir()).doMainJob(t, bareHost(t))
}

func TestSoakTheRecipeForYourOwnCoreDNSWorks(t *testing.T) {
	recipe := regexp.MustCompile("(?s)## Your own CoreDNS\n\nIn CoreDNS (v[\\d.]+),.*?```\n(.*?)```\n\n```sh\n(.*?)\n```").
		FindStringSubmatch(read(t, repo, "coredns-plugin/README.md"))
	require.NotNil(t, recipe, "the README's recipe has another shape")
	version, line, script := recipe[1], recipe[2], recipe[3]

	used := run(t, repo, "go", "list", "-m", "-f", "{{.Version}} {{.Dir}}", "github.com/coredns/coredns")
	usedVersion, source, _ := strings.Cut(strings.TrimSpace(used), " ")
	require.Equal(t, usedVersion, version, "the README names another CoreDNS than go.mod does")
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(source)))

	// The short form leaves out the plugins that bin/coredns leaves out, and so fetches no cloud's SDK.
	ours := read(t, repo, "coredns-plugin/cmd/coredns/main.go")
	var config strings.Builder
	for plugin := range strings.Lines(read(t, dir, "plugin.cfg")) {
		if plugin == "cache:cache\n" {
			config.WriteString(line)
		}
		_, path, _ := strings.Cut(strings.TrimSpace(plugin), ":")
		if stacktest.Soak() || strings.Contains(ours, "/"+path+`"`) {
			config.WriteString(plugin)
		}
	}
	write(t, dir, "plugin.cfg", config.String())

	s := newStranger(t)
	if !stacktest.Soak() {
		plan := s.sh(dir, script+" -n")
		assert.True(t, strings.Contains(plan, "packagefile "+module+"/coredns-plugin="), "the plugin would not be linked")
		return
	}
	s.sh(dir, script)
	assert.Contains(t, s.sh(dir, "./coredns -plugins"), "tenantzone")
}
