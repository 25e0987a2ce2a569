package virt_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// daemon has its own network, mounts and processes: it reaches nothing, and its children end with it. Its unix socket
// is in dir.
type daemon struct {
	t       *testing.T
	dir     string
	env     []string
	process *proc.Process
	guests  int
}

func newDaemon(t *testing.T) *daemon {
	t.Helper()
	if os.Geteuid() != 0 {
		stacktest.Missing(t, errors.New("LXD and libvirt make bridges, so this test needs root"))
	}
	stacktest.Tool(t, "ip", "iproute2")
	stacktest.Tool(t, "dnsmasq", "dnsmasq-base")
	dir, err := os.MkdirTemp("", "virt-") //nolint:usetesting // t.TempDir can outgrow the 108 bytes of a socket's path
	require.NoError(t, err)
	require.NoError(t, os.Chmod(dir, 0o711)) // dnsmasq drops its privileges
	d := &daemon{t: t, dir: dir, env: []string{"HOME=" + dir, "PATH=" + dir + "/bin:" + os.Getenv("PATH") + ":/usr/sbin:/sbin"}}
	t.Cleanup(func() {
		if d.process != nil {
			d.process.Kill()
			if t.Failed() {
				t.Logf("the daemon's log:\n%s", proc.Tail(d.process.Log()))
			}
		}
		require.NoError(t, os.RemoveAll(dir))
	})
	return d
}

func (d *daemon) path(name string) string { return filepath.Join(d.dir, name) }

func (d *daemon) save(name, text string) string {
	d.t.Helper()
	require.NoError(d.t, os.MkdirAll(filepath.Dir(d.path(name)), 0o700))
	require.NoError(d.t, os.WriteFile(d.path(name), []byte(text), 0o700))
	return d.path(name)
}

// start runs a script that ends by becoming the daemon, and returns once the command ready succeeds.
func (d *daemon) start(script string, ready ...string) {
	d.t.Helper()
	cmd := exec.Command(
		"/bin/sh", "-ec", "mount --make-rprivate /; mount -t proc proc /proc; mount -t sysfs sysfs /sys; ip link set lo up\n"+script,
	)
	cmd.Dir, cmd.Env = d.dir, d.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID}
	var err error
	if d.process, err = proc.Start(cmd, d.path("output")); err != nil {
		stacktest.Missing(d.t, fmt.Errorf("this test needs namespaces: %w", err))
	}
	require.NoError(d.t, d.process.WaitFor(d.t.Context(), "the daemon", func(context.Context) error {
		_, err := d.try(ready...)
		return err
	}))
}

func (d *daemon) try(args ...string) (string, error) {
	enter := []string{"--target", strconv.Itoa(d.process.PID()), "--net", "--"}
	cmd := exec.CommandContext(d.t.Context(), stacktest.Tool(d.t, "nsenter", "util-linux"), append(enter, args...)...)
	cmd.Env = d.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%q: %w\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// run runs a command in the daemon's network.
func (d *daemon) run(args ...string) string {
	d.t.Helper()
	out, err := d.try(args...)
	require.NoError(d.t, err)
	return out
}

// lease has a real DHCP client ask on a bridge, as a guest would, and returns the last number of the address it got.
func (d *daemon) lease(bridge, mac, hostname string) string {
	d.t.Helper()
	d.guests++
	nic := "guest" + strconv.Itoa(d.guests)
	d.run("ip", "link", "add", nic, "address", mac, "type", "veth", "peer", "name", nic+"p")
	d.run("ip", "link", "set", nic+"p", "master", bridge, "up")
	d.run("ip", "link", "set", nic, "up")
	out := d.run(stacktest.Tool(d.t, "busybox", "busybox"), "udhcpc", "-fqn", "-t", "60", "-T", "1", "-s", "/bin/true", "-i", nic,
		"-x", "hostname:"+hostname)
	got := regexp.MustCompile(`lease of 10\.20\.129\.(\d+) obtained`).FindStringSubmatch(out)
	require.NotNil(d.t, got, out)
	return got[1]
}

// expose relays a loopback port of the test's to one of the daemon's.
func (d *daemon) expose(port int) netip.AddrPort {
	d.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(d.t, err)
	network, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", d.process.PID()))
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _, _ = listener.Close(), network.Close() })
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with this goroutine
		if unix.Setns(int(network.Fd()), unix.CLONE_NEWNET) != nil {
			_ = listener.Close()
		}
		for {
			outside, err := listener.Accept()
			if err != nil {
				return
			}
			inside, err := net.Dial("tcp4", "127.0.0.1:"+strconv.Itoa(port))
			if err != nil {
				_ = outside.Close()
				continue
			}
			go relay(inside, outside)
			go relay(outside, inside)
		}
	}()
	return netip.MustParseAddrPort(listener.Addr().String())
}

func relay(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}
