// Package proc runs servers as children that do not outlive their parent.
package proc

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/wait"
)

// grace is how long Stop lets a server shut down by itself.
const grace = 20 * time.Second

// Process is a child that leads its own process group, so that a terminal's Ctrl-C reaches only the parent, and a kill
// reaches the child's own children.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	logFrom int64 // the log's size at the start
	done    chan struct{}
	exit    error // set before done is closed
}

// Start runs cmd with both of its outputs appended to the file logPath.
func Start(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, new(syscall.SysProcAttr))
	cmd.SysProcAttr.Setpgid = true
	endWithParent(cmd.SysProcAttr)

	p := &Process{cmd: cmd, logPath: logPath, logFrom: info.Size(), done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel sends the parent-death signal when the thread that forked ends, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err != nil {
			return
		}
		p.exit = cmd.Wait()
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // whatever it left behind
		close(p.done)
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", cmd.Path, err)
	}
	return p, nil
}

// PID is the process's id, and its group's.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns how the process ended: nil for exit status 0.
func (p *Process) Wait() error {
	<-p.done
	return p.exit
}

// Signal sends sig to the process alone.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Kill ends the process and its group with SIGKILL. It may be called on a process that has ended.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

// Stop asks the process to end, and kills it if it does not. It may be called on a process that has ended.
func (p *Process) Stop() {
	_ = p.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(grace):
		p.Kill()
	}
}

// Log is all that was written to the log file, by this process and by earlier ones.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// OwnLog is the part of Log that this process wrote.
func (p *Process) OwnLog() string {
	log := p.Log()
	return log[min(int(p.logFrom), len(log)):]
}

// WaitFor polls check, and gives up at once if the process ends. The error holds the end of the log.
func (p *Process) WaitFor(ctx context.Context, what string, check func(context.Context) error) error {
	err := wait.For(ctx, what, func(ctx context.Context) error {
		select {
		case <-p.done:
			return fmt.Errorf("%w: %s ended (%s)", wait.ErrHopeless, filepath.Base(p.cmd.Path), p.cmd.ProcessState)
		default:
			return check(ctx)
		}
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", err, Tail(p.OwnLog()))
	}
	return nil
}

// Tail is as much of the end of a log as is worth showing with a failure.
func Tail(log string) string {
	const size = 6000
	if len(log) <= size {
		return log
	}
	return "..." + log[len(log)-size:]
}
