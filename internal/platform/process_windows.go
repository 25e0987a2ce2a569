package platform

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// Shell prepares a user's command line. When ctx ends, it is killed with all that it started.
func Shell(ctx context.Context, command string) *exec.Cmd {
	system := filepath.Join(os.Getenv("SystemRoot"), "System32")
	cmd := exec.CommandContext(ctx, filepath.Join(system, "cmd.exe"))
	Detach(cmd)
	// cmd.exe does not undo the quoting that package exec gives to arguments. With /s it drops only the outer quotes.
	cmd.SysProcAttr.CmdLine = `cmd.exe /d /s /c "` + command + `"`
	cmd.Cancel = func() error {
		return exec.Command(filepath.Join(system, "taskkill.exe"), "/f", "/t", "/pid", strconv.Itoa(cmd.Process.Pid)).Run()
	}
	return cmd
}

// Detach keeps the Ctrl-C of this program's console from a command.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
