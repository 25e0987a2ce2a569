//go:build unix

package platform

import (
	"context"
	"os/exec"
	"syscall"
)

// Shell prepares a user's command line. When ctx ends, it is killed with all that it started.
func Shell(ctx context.Context, command string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	Detach(cmd)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// Detach keeps the signals of this program's terminal from a command.
func Detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }
