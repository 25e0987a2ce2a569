package virt_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const wakeUp = "--no-ask-password kill --kill-who=main --signal=HUP tenantctl-sync@libvirt.service\n"

func hook(t *testing.T) string {
	t.Helper()
	repo, err := stack.Repo()
	require.NoError(t, err)
	return filepath.Join(repo, "deploy/libvirt/tenantctl-hook")
}

// runHook gives the hook more XML than a pipe holds, and a PATH with only dir. It returns as libvirt would: once the
// hook has ended and nothing holds its outputs open.
func runHook(t *testing.T, dir string) {
	t.Helper()
	var output strings.Builder
	cmd := exec.CommandContext(t.Context(), hook(t), "web", "prepare", "begin", "-")
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, []string{"PATH=" + dir}, &output, &output
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	_, err = stdin.Write([]byte(strings.Repeat("<disk type='file'/>\n", 5000) + "</domain>"))
	require.NoError(t, err)
	require.NoError(t, stdin.Close())
	require.NoError(t, cmd.Wait())
	require.Empty(t, output.String())
}

// Not parallel: a script that was just written cannot run while another test's fork holds it open.
func TestTheHookSucceedsInSilenceWhateverSystemctlDoes(t *testing.T) {
	withSystemctl := func(t *testing.T, script string) string {
		dir := t.TempDir()
		require.NoError(t, os.Symlink(stacktest.Tool(t, "timeout", "coreutils"), filepath.Join(dir, "timeout")))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "systemctl"), []byte("#!/bin/sh\n"+script), 0o700))
		return dir
	}
	awaitCall := func(t *testing.T, dir string) {
		awaitText(t, wakeUp, func() string {
			text, _ := os.ReadFile(filepath.Join(dir, "call"))
			return string(text)
		})
	}
	t.Run("missing", func(t *testing.T) { runHook(t, t.TempDir()) })
	t.Run("fails aloud", func(t *testing.T) {
		dir := withSystemctl(t, `echo out; echo error >&2; echo "$*" >call; exit 1`)
		runHook(t, dir)
		awaitCall(t, dir)
	})
	t.Run("hangs", func(t *testing.T) {
		// It goes on only when told to after the hook has ended. Had the hook waited, its time limit would have killed it.
		dir := withSystemctl(t, `read -r _ <gate; echo "$*" >call`)
		require.NoError(t, unix.Mkfifo(filepath.Join(dir, "gate"), 0o600))
		gate, err := os.OpenFile(filepath.Join(dir, "gate"), os.O_RDWR, 0)
		require.NoError(t, err)
		defer gate.Close()
		runHook(t, dir)
		_, err = gate.WriteString("\n")
		require.NoError(t, err)
		awaitCall(t, dir)
	})
}
