// Package siteinit_test runs `tenantctl site init`, and the operator's guide that starts with it.
//
// A script in testdata has a host of its own with no plugin, and these variables: BAO_ADDR and the root token in BAO_TOKEN,
// PLUGINS (the host's plugin directory), PLUGIN (the built engine), and DNS (a free port on loopback).
package siteinit_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/host"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// bareHost is OpenBao as a new operator has it. path is a PATH with its command line, as bao, and the built programs.
func bareHost(t *testing.T) (h *stack.Host, path string) {
	t.Helper()
	stacktest.Built(t, stack.PluginBinary)
	stacktest.Built(t, stack.CoreDNSBinary)
	stacktest.Tool(t, "openssl", "openssl")
	stacktest.Tool(t, "curl", "curl")
	h, err := stack.StartBareHost(t.Context(), stacktest.HostBinary(t).Path, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(h.Close)
	require.NoError(t, h.Root.Delete(t.Context(), "sys/auth/approle"))
	cli := t.TempDir()
	require.NoError(t, h.WriteCLI(cli))
	return h, cli + ":" + filepath.Dir(stacktest.Built(t, stack.CLIBinary)) + ":" + os.Getenv("PATH")
}

func runScript(t *testing.T, name string) {
	h, path := bareHost(t)
	variables := append(host.QuietEnv(),
		"PATH="+path, "BAO_ADDR="+h.Addr, "BAO_TOKEN="+h.Root.Token(), "TENANTCTL_CONFIG="+os.DevNull, stack.NoResolver,
		"PLUGINS="+h.PluginDir, "PLUGIN="+stacktest.Built(t, stack.PluginBinary), "DNS="+stacktest.Port(t).V4().String(),
	)
	testscript.Run(t, testscript.Params{
		Files: []string{filepath.Join("testdata", name+".txtar")}, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, variables...)
			env.Vars = append(env.Vars, "HOME="+env.WorkDir, "TENANTCTL_STATE_DIR="+filepath.Join(env.WorkDir, "state"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"init": siteInit},
	})
}

// siteInit is the script command `init CODE ARG...`, which runs `tenantctl site init` and expects an exit code.
func siteInit(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 {
		ts.Fatalf("usage: init CODE ARG...")
	}
	code := 0
	err := ts.Exec(stack.CLIBinary, append([]string{"site", "init"}, args[1:]...)...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d", code)
	}
}

func TestANewRootIsConstrainedAndNeverLost(t *testing.T) {
	t.Parallel()
	runScript(t, "root")
}

func TestACeremonyOnAnotherMount(t *testing.T) {
	t.Parallel()
	runScript(t, "ceremony")
}

func TestASiteThatExistsKeepsWhatItHas(t *testing.T) {
	t.Parallel()
	stacktest.Tool(t, "named-checkzone", "bind9-utils")
	runScript(t, "existing")
}
