// Package machine pins processes to cores, and reads what they use. It works on Linux.
package machine

import (
	"errors"
	"fmt"
	"math/big"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// ErrUnfit is wrapped by the error for a machine that lacks something.
var ErrUnfit = errors.New("this machine cannot run the benchmark")

// Tool is the path of a program that the named Debian package provides.
func Tool(name, debianPackage string) (string, error) {
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%w: %s is not on PATH: install it (Debian: %s)", ErrUnfit, name, debianPackage)
}

// Cores is one core for the servers, and one for all else.
type Cores struct {
	taskset string
	allowed []string
}

// Split moves this process, and so the children that it starts, to the last core that it may use, until Release.
func Split() (Cores, error) {
	mask, err := status(os.Getpid(), "Cpus_allowed")
	if err != nil {
		return Cores{}, fmt.Errorf("%w: it takes Linux: %w", ErrUnfit, err)
	}
	var c Cores
	if bits, ok := new(big.Int).SetString(strings.ReplaceAll(mask, ",", ""), 16); ok {
		for i := range bits.BitLen() {
			if bits.Bit(i) == 1 {
				c.allowed = append(c.allowed, strconv.Itoa(i))
			}
		}
	}
	if len(c.allowed) < 2 {
		return Cores{}, fmt.Errorf("%w: it takes two cores, and this process may use %d", ErrUnfit, len(c.allowed))
	}
	if c.taskset, err = Tool("taskset", "util-linux"); err != nil {
		return Cores{}, err
	}
	return c, c.pin(os.Getpid(), c.last())
}

func (c Cores) last() string { return c.allowed[len(c.allowed)-1] }

func (c Cores) all() string { return strings.Join(c.allowed, ",") }

// Lend gives a process group every core while work runs, and then leaves it beside this process.
func (c Cores) Lend(group int, work func() error) error {
	if err := c.pinGroup(group, c.all()); err != nil {
		return err
	}
	return errors.Join(work(), c.pinGroup(group, c.last()))
}

func (c Cores) pinGroup(group int, list string) error {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, notProcess := strconv.Atoi(entry.Name()); notProcess == nil {
			if its, gone := unix.Getpgid(pid); gone == nil && its == group {
				err = errors.Join(err, c.pin(pid, list))
			}
		}
	}
	return err
}

// Release gives this process all of its cores again.
func (c Cores) Release() error { return c.pin(os.Getpid(), c.all()) }

// Launcher goes before a server's command line, so that the server sees one core from its start.
func (c Cores) Launcher() []string { return []string{c.taskset, "--cpu-list", c.allowed[0]} }

// Confine brings back the threads of a server that chooses cores by itself, as Knot does.
func (c Cores) Confine(pid int) error { return c.pin(pid, c.allowed[0]) }

func (c Cores) pin(pid int, list string) error {
	// The second pass catches a thread that began during the first, which also fails if a thread ends.
	var out []byte
	var err error
	for range 2 {
		out, err = exec.Command(c.taskset, "--all-tasks", "--pid", "--cpu-list", list, strconv.Itoa(pid)).CombinedOutput()
	}
	if err != nil {
		return fmt.Errorf("taskset: %w: %s", err, out)
	}
	return nil
}

// CPU is the user and system time of all threads that a process has had. It is the scheduler's count, not a sample.
func CPU(pid int) (time.Duration, error) {
	const scheduler = 2 // CPUCLOCK_SCHED, as in clock_getcpuclockid(3)
	var now unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|scheduler), &now); err != nil {
		return 0, fmt.Errorf("reading the CPU time of process %d: %w", pid, err)
	}
	return time.Duration(now.Nano()), nil
}

// Resident is a process's resident memory, in millions of bytes.
func Resident(pid int) (float64, error) { return megabytes(pid, "VmRSS") }

// Anonymous is the part of Resident that no file backs, so that the kernel cannot just drop it.
func Anonymous(pid int) (float64, error) { return megabytes(pid, "RssAnon") }

func megabytes(pid int, field string) (float64, error) {
	text, err := status(pid, field)
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseFloat(strings.TrimSuffix(text, " kB"), 64)
	return kib * 1024 / 1e6, err
}

func status(pid int, field string) (string, error) {
	path := fmt.Sprintf("/proc/%d/status", pid)
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, field+":"); ok {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, field)
}
