package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// runMain, in the environment, makes the test binary be the program.
const runMain = "TENANTZONE_TEST_RUN_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(runMain) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

var debianPackages = map[string]string{"nsupdate": "bind9-dnsutils", "dig": "bind9-dnsutils", "openssl": "openssl", "curl": "curl"}

// stateDir has a name that a shell would trip over.
func stateDir(t *testing.T) string {
	t.Helper()
	parent, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return filepath.Join(parent, "it's a $dir")
}

// start runs the program with nothing on PATH but the named tools.
func start(t *testing.T, dir string, tools []string, args ...string) *proc.Process {
	t.Helper()
	stacktest.Built(t, stack.PluginBinary)
	stacktest.Built(t, stack.CoreDNSBinary)
	path := t.TempDir()
	for _, name := range tools {
		require.NoError(t, os.Symlink(stacktest.Tool(t, name, debianPackages[name]), filepath.Join(path, name)))
	}
	self, err := os.Executable()
	require.NoError(t, err)

	cmd := exec.Command(self, append([]string{"-dir", dir}, args...)...)
	// A user's own settings must not reach the demo's commands.
	cmd.Env = stack.Environ(runMain+"=1", "PATH="+path, "BAO="+stacktest.HostBinary(t).Path,
		"VAULT_TOKEN=theirs", "BAO_NAMESPACE=theirs", "https_proxy=http://"+stacktest.Port(t).V4().String())
	process, err := proc.Start(cmd, filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	t.Cleanup(func() {
		process.Stop()
		if t.Failed() {
			t.Log(process.Log())
		}
	})
	return process
}

func waitForOutput(t *testing.T, process *proc.Process, text string) {
	t.Helper()
	require.NoError(t, process.WaitFor(t.Context(), text, func(context.Context) error {
		if !strings.Contains(process.Log(), text) {
			return errors.New("it is not printed yet")
		}
		return nil
	}))
}

// runningIn maps the id of each process whose working directory is under dir to its program.
func runningIn(t *testing.T, dir string) map[int]string {
	t.Helper()
	entries, err := os.ReadDir("/proc")
	require.NoError(t, err)
	programs := map[int]string{}
	for _, entry := range entries {
		pid, notProcess := strconv.Atoi(entry.Name())
		cwd, _ := os.Readlink(filepath.Join("/proc", entry.Name(), "cwd"))
		if notProcess == nil && strings.HasPrefix(cwd, dir) {
			program, _ := os.Readlink(filepath.Join("/proc", entry.Name(), "exe"))
			programs[pid] = filepath.Base(program)
		}
	}
	return programs
}

func waitForNoneIn(t *testing.T, dir string) {
	t.Helper()
	stacktest.Eventually(t, "every child to end", func() error {
		if left := runningIn(t, dir); len(left) > 0 {
			return fmt.Errorf("still running: %v", left)
		}
		return nil
	})
}

func TestTheDemoShowsTheMainJobAndExitsZeroWhicheverToolsAreInstalled(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		tools   []string
		goSteps int
	}{
		"all":  {[]string{"nsupdate", "dig", "openssl", "curl"}, 0},
		"none": {nil, 7},
		// What most fresh machines have: a Go client then meets OpenSSL's server.
		"no DNS tools": {[]string{"openssl", "curl"}, 5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := stateDir(t)
			process := start(t, dir, c.tools, "-exit")
			require.NoError(t, process.Wait())

			output := process.Log()
			for _, want := range []string{
				stacktest.HostBinary(t).String(), "$ nsupdate -k tdemo.key", "\n" + page + "\n", "\nupdate failed: REFUSED\n", "Code: 400",
			} {
				assert.Contains(t, output, want)
			}
			assert.Equal(t, 2, strings.Count(output, "\n127.0.0.1\n"), "the address, before and after the other tenant's try")
			assert.Equal(t, c.goSteps, strings.Count(output, "is not installed, so this step is done in Go"))
			waitForNoneIn(t, dir)
		})
	}
}

func TestDevStaysUpWithAWorkingEnvFileAndCtrlCLeavesNothing(t *testing.T) {
	t.Parallel()
	dir := stateDir(t)
	process := start(t, dir, []string{"nsupdate", "dig", "openssl", "curl"})
	waitForOutput(t, process, "The next start begins afresh.")

	second := start(t, dir, nil, "-exit")
	require.Error(t, second.Wait())
	require.Contains(t, second.Log(), "stop it with Ctrl-C first")

	// The commands that it suggests, as printed, and then the tenant that they onboarded and the web server.
	_, advice, _ := strings.Cut(process.Log(), "Everything stays up")
	var script []string
	for line := range strings.Lines(advice) {
		if strings.HasPrefix(line, "    ") {
			script = append(script, line)
		}
	}
	script = append(script,
		`BAO_TOKEN=$ROOT_TOKEN bao list tenant-pki/tenants`,
		`curl -q -sS --cacert root.pem --resolve `+apiName+`:$HTTPS_PORT:127.0.0.1 https://`+apiName+`:$HTTPS_PORT/hello`)
	shell := exec.CommandContext(t.Context(), "/bin/sh", "-ec", strings.Join(script, "\n"))
	shell.Env = stack.Environ("BAO_NAMESPACE=theirs", "VAULT_NAMESPACE=theirs")
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
	for _, want := range []string{"tdemo." + stack.Domain, "\ntthird\n", page} {
		assert.Contains(t, string(output), want)
	}

	assert.Contains(t, process.Log(), "This link to the console works once: http://127.0.0.1:")
	require.Len(t, runningIn(t, dir), 5, "the host, the plugin, CoreDNS, the web server and the console")
	require.NoError(t, process.Signal(os.Interrupt))
	require.NoError(t, process.Wait())
	require.Empty(t, runningIn(t, dir))

	// The next start begins afresh, and an interruption on the way up leaves nothing either.
	again := start(t, dir, nil)
	waitForOutput(t, again, "CoreDNS is at")
	require.NoFileExists(t, filepath.Join(dir, "https.log"))
	require.NoError(t, again.Signal(os.Interrupt))
	<-again.Done()
	waitForNoneIn(t, dir)
}

func TestNoChildOutlivesADevThatIsKilled(t *testing.T) {
	t.Parallel()
	dir := stateDir(t)
	process := start(t, dir, []string{"openssl"})
	waitForOutput(t, process, "Everything stays up")
	require.Len(t, runningIn(t, dir), 5)

	require.NoError(t, process.Signal(syscall.SIGKILL))
	waitForNoneIn(t, dir)
}

func TestADirectoryOfSomeoneElsesIsLeftAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	precious := filepath.Join(dir, "precious")
	require.NoError(t, stack.WriteFile(precious, "text"))

	_, err := claimState(dir)
	require.ErrorContains(t, err, "did not make")
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	require.FileExists(t, precious)
}
