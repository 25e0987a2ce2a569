// Package dhcp_test runs tenantctl as the script of a real dnsmasq, whose guests are real DHCP clients. All of it
// lives in network namespaces that the test makes.
package dhcp_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

// clientScript takes the address, so that the client can release it, and notes when.
const clientScript = `#!/bin/sh
[ "$1" = bound ] || exit 0
: > "$BOUND"
[ -z "$ip" ] || "$IP" address replace "$ip/24" dev "$interface"
`

// network is a bridge, with dnsmasq's addresses on it.
type network struct {
	t           *testing.T
	dir         string
	ip, busybox string
}

func newNetwork(t *testing.T) *network {
	t.Helper()
	n := &network{t: t, dir: t.TempDir(), ip: stacktest.Tool(t, "ip", "iproute2"), busybox: stacktest.Tool(t, "busybox", "busybox")}
	require.NoError(t, os.WriteFile(n.path("client.sh"), []byte(clientScript), 0o700))
	if out, err := exec.Command(n.ip, "link", "add", "br0", "address", "02:00:00:00:01:00", "type", "bridge").CombinedOutput(); err != nil {
		stacktest.Missing(t, fmt.Errorf("this test needs a kernel with bridges: %w: %s", err, out))
	}
	n.run(n.ip, "address add 10.20.129.1/24 dev br0")
	n.run(n.ip, "address add fe80::1/64 dev br0 nodad")
	n.run(n.ip, "address add fd00::1/64 dev br0 nodad")
	n.run(n.ip, "link set br0 up")
	return n
}

func (n *network) path(name string) string { return filepath.Join(n.dir, name) }

func (n *network) run(program, args string) {
	n.t.Helper()
	out, err := exec.Command(program, strings.Fields(args)...).CombinedOutput()
	require.NoError(n.t, err, "%s: %s", args, out)
}

func (n *network) start(cmd *exec.Cmd) *proc.Process {
	n.t.Helper()
	process, err := proc.Start(cmd, filepath.Join(n.t.TempDir(), "log"))
	require.NoError(n.t, err)
	n.t.Cleanup(func() {
		if process.Stop(); n.t.Failed() {
			n.t.Logf("%s:\n%s", cmd, process.Log())
		}
	})
	return process
}

// guest is a network namespace with one link to the bridge.
type guest struct {
	*network
	pid, bound string
}

func (n *network) guest(number int) guest {
	n.t.Helper()
	holder := exec.Command(n.busybox, "sleep", "3600")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	g := guest{n, strconv.Itoa(n.start(holder).PID()), n.path(fmt.Sprint("bound", number))}
	n.run(n.ip, fmt.Sprintf("link add guest%d type veth peer name eth0 address 02:00:00:00:00:%02d netns %s", number, number, g.pid))
	n.run(n.ip, fmt.Sprintf("link set guest%d master br0 up", number))
	n.run(n.busybox, fmt.Sprintf("nsenter -t %s -n %s link set eth0 addrgenmode none up", g.pid, n.ip))
	return g
}

// hasAddress is nil once the client has put an IPv4 address on its link, which it needs to release the lease.
func (g guest) hasAddress() error {
	out, err := exec.Command(g.busybox, "nsenter", "-t", g.pid, "-n", g.ip, "-4", "address", "show", "eth0").CombinedOutput()
	if err == nil && !strings.Contains(string(out), "inet ") {
		return fmt.Errorf("the link has no address: %s", out)
	}
	return err
}

func (g guest) askForIPv6(name string) {
	g.run(g.busybox, fmt.Sprintf("nsenter -t %s -n %s address add fe80::2/64 dev eth0 nodad", g.pid, g.ip))
	require.NoError(g.t, os.WriteFile(g.path("dhclient.conf"), fmt.Appendf(nil, "send fqdn.fqdn %q;\n", name), 0o600))
	g.start(exec.Command(g.busybox, "nsenter", "-F", "-t", g.pid, "-n", stacktest.Tool(g.t, "dhclient", "isc-dhcp-client"), "-6", "-d",
		"--no-pid",
		"-sf", "/bin/true", "-cf", g.path("dhclient.conf"), "-lf", g.path("dhclient.leases"), "eth0"))
}

// ask starts a DHCP client that gives a host name. Stop releases its lease, and Kill does not.
func (g guest) ask(name string) *proc.Process {
	cmd := exec.Command(g.busybox, "nsenter", "-F", "-t", g.pid, "-n",
		g.busybox, "udhcpc", "-f", "-R", "-t", "0", "-T", "1", "-i", "eth0", "-s", g.path("client.sh"), "-x", "hostname:"+name)
	cmd.Env = []string{"BOUND=" + g.bound, "IP=" + g.ip}
	return g.start(cmd)
}
