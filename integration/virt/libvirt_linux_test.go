package virt_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// libvirtd sees empty system directories, and loads only the drivers for networks and for containers. A container is a
// domain that can be defined without an emulator.
const libvirtd = `
for dir in /run /var/lib /var/log /var/cache /etc/libvirt; do mount -t tmpfs none $dir; done
mkdir -p /run/drivers /etc/libvirt/hooks/network.d
cp "$HOOK" /etc/libvirt/hooks/network.d/
ln -s "$DRIVERS"/libvirt_driver_network.so "$DRIVERS"/libvirt_driver_lxc.so /run/drivers/
LIBVIRT_DRIVER_DIR=/run/drivers exec libvirtd --listen --config libvirtd.conf`

const libvirtdConf = `unix_sock_dir = %q
auth_unix_ro = "none"
auth_unix_rw = "none"
auth_tcp = "none"
listen_tls = 0
listen_tcp = 1
listen_addr = "127.0.0.1"
`

const (
	labXML = `<network xmlns:dnsmasq='http://libvirt.org/schemas/network/dnsmasq/1.0'>
  <name>lab</name><forward mode='open'/><bridge name='lab0' stp='off'/>
  <ip address='10.20.129.1' prefix='25'><dhcp><range start='10.20.129.50' end='10.20.129.99'/></dhcp></ip>
  <dnsmasq:options><dnsmasq:option value='no-ping'/></dnsmasq:options>
</network>`
	natXML = `<network>
  <name>nat</name><forward mode='nat'/>
  <ip address='10.20.129.129' prefix='25'><dhcp><host mac='52:54:00:00:01:01' name='other' ip='10.20.129.140'/></dhcp></ip>
  <ip family='ipv6' address='fd43::1' prefix='64'><dhcp><host id='0:3:0:1:52:54:0:0:1:1' ip='fd43::10'/></dhcp></ip>
</network>`
	bridgedXML = `<network><name>bridged</name><forward mode='bridge'/><bridge name='outside0'/></network>`
	domainXML  = `<domain type='lxc'><name>%s</name><memory>65536</memory><os><type>exe</type><init>/bin/sh</init></os><devices>
  <interface type='network'><source network='lab'/><mac address='52:54:00:00:00:%02[2]d'/></interface>
  <interface type='network'><source network='nat'/><mac address='52:54:00:00:01:%02[2]d'/></interface>
</devices></domain>`
)

type libvirt struct{ *daemon }

func startLibvirt(t *testing.T) libvirt {
	t.Helper()
	stacktest.Tool(t, "libvirtd", "libvirt-daemon")
	stacktest.Tool(t, "virsh", "libvirt-clients")
	drivers, _ := filepath.Glob("/usr/lib/*/libvirt/connection-driver/libvirt_driver_lxc.so")
	if len(drivers) == 0 {
		stacktest.Missing(t, errors.New("libvirt has no LXC driver: install it (Debian: libvirt-daemon-driver-lxc)"))
	}
	l := libvirt{newDaemon(t)}
	l.env = append(l.env, "HOOK="+hook(t), "DRIVERS="+filepath.Dir(drivers[0]))
	l.save("bin/systemctl", fmt.Sprintf("#!/bin/sh\necho \"$*\" >>%q\n", l.path("signals")))
	l.save("libvirtd.conf", fmt.Sprintf(libvirtdConf, l.dir))
	l.start(libvirtd, "virsh", "--connect", l.uri("libvirt-sock"), "list")
	for _, text := range []string{labXML, natXML, bridgedXML} {
		l.virsh("net-define", l.save("network.xml", text))
	}
	l.virsh("net-start", "lab")
	return l
}

func (l libvirt) uri(socket string) string { return "lxc+unix:///system?socket=" + l.path(socket) }

func (l libvirt) virsh(args ...string) string {
	l.t.Helper()
	return l.run(append([]string{"virsh", "--connect", l.uri("libvirt-sock")}, args...)...)
}

func (l libvirt) define(name string, number int) {
	l.t.Helper()
	l.virsh("define", l.save("domain.xml", fmt.Sprintf(domainXML, name, number)))
}

func TestLibvirtsDomainsAreJoinedToLeasesByMAC(t *testing.T) {
	t.Parallel()
	l := startLibvirt(t)
	w := newWorld(t, "libvirt", "--connect", l.uri("libvirt-sock-ro"))
	l.define("web", 1)
	l.define("db", 2)
	leased := l.lease("lab0", "52:54:00:00:00:01", "db")
	l.lease("lab0", "52:54:00:00:00:99", "nobody")
	for _, hostname := range []string{" db ", " nobody "} {
		awaitText(t, hostname, func() string { return l.virsh("net-dhcp-leases", "lab") })
	}

	routed := []string{"web 10.20.129." + leased, leased + " web", "web fd43::10"}
	w.sync(0, "--nat", "none")
	require.ElementsMatch(t, routed, w.published())
	w.sync(0)
	require.ElementsMatch(t, append(routed, "web 10.20.129.140", "140 web"), w.published())
	require.Regexp(t, `"changed": ?false`, w.sync(0, "--json"))

	before := w.published()
	require.Contains(t, w.sync(2, "--network", "mistyped"), "check --network")
	l.process.Stop()
	require.Contains(t, w.sync(4, "--timeout", "1s"), "cannot reach libvirt")
	require.Equal(t, before, w.published())
}

func TestAWatcherFollowsLibvirtsEventsAndItsHook(t *testing.T) {
	t.Parallel()
	l := startLibvirt(t)
	w := newWorld(t, "libvirt", "--connect", l.uri("libvirt-sock-ro"))
	l.define("db", 2)
	watcher := w.watch("1h")
	l.define("web", 1)
	web := []string{"web 10.20.129.140", "140 web", "web fd43::10"}
	w.await(web...)

	// A new static entry is no event of a domain's. libvirt runs the hook, and the test does what systemd would.
	signals := func() string {
		text, _ := os.ReadFile(l.path("signals"))
		return string(text)
	}
	awaitText(t, wakeUp, signals)
	earlier := signals()
	l.virsh("net-update", "lab", "add", "ip-dhcp-host", "<host mac='52:54:00:00:00:02' ip='10.20.129.20'/>", "--live")
	awaitText(t, earlier+wakeUp, signals)
	require.NoError(t, watcher.Signal(syscall.SIGHUP))
	db := []string{"db 10.20.129.20", "20 db"}
	w.await(slices.Concat(web, db)...)

	l.virsh("undefine", "web")
	w.await(db...)
	l.virsh("undefine", "db")
	w.await()

	l.process.Stop()
	awaitText(t, "cannot reach libvirt", watcher.Log)
}

// kcliXML has metadata as kcli writes it for a plan that gives the first NIC an address.
const kcliXML = `<domain type='lxc'><name>%s</name><memory>65536</memory><os><type>exe</type><init>/bin/sh</init></os>
<metadata>
<kvirt:info xmlns:kvirt="kvirt">
<kvirt:plan>lab</kvirt:plan><kvirt:ip >%s</kvirt:ip></kvirt:info></metadata>
<devices>%s<interface type='network'><source network='lab'/></interface></devices></domain>`

func TestKclisStaticAddressesArePublished(t *testing.T) {
	t.Parallel()
	l := startLibvirt(t)
	w := newWorld(t, "libvirt", "--connect", l.uri("libvirt-sock-ro"))
	define := func(name, address, kind, link string) {
		first := fmt.Sprintf("<interface type='%[1]s'><source %[1]s='%s'/></interface>", kind, link)
		l.virsh("define", l.save("domain.xml", fmt.Sprintf(kcliXML, name, address, first)))
	}
	define("routed", "10.20.129.21", "network", "lab")
	define("hidden", "10.20.129.150", "network", "nat")
	define("outside", "10.20.129.250", "bridge", "br9")
	routed, outside := []string{"routed 10.20.129.21", "21 routed"}, []string{"outside 10.20.129.250", "250 outside"}

	w.sync(0, "--network", "lab")
	require.ElementsMatch(t, routed, w.published())
	w.sync(0, "--nat", "none")
	require.ElementsMatch(t, slices.Concat(routed, outside), w.published())

	// kcli update vm replaces the metadata through the API, and kcli clone copies it.
	l.virsh("metadata", "hidden", "kvirt", "--key", "kvirt", "--set", "<info><ip>10.20.129.151</ip></info>", "--config")
	define("clone", "10.20.129.21", "network", "lab")
	require.Contains(t, w.sync(0), "another domain has its <kvirt:ip>, 10.20.129.21")
	require.ElementsMatch(t, slices.Concat(routed, outside, []string{"hidden 10.20.129.151", "151 hidden"}), w.published())
}

func TestADomainKeepsItsNameAndCertificateWhileItsNetworkCannotBeRead(t *testing.T) {
	t.Parallel()
	l := startLibvirt(t)
	w := newWorld(t, "libvirt", "--connect", l.uri("libvirt-sock-ro"), "--certs", t.TempDir())
	l.define("web", 1)
	l.define("db", 2)
	l.virsh("net-update", "lab", "add", "ip-dhcp-host", "<host mac='52:54:00:00:00:02' ip='10.20.129.20'/>", "--live")
	w.sync(0)
	before := w.published()
	require.Len(t, before, 5)

	leases := fmt.Sprintf("/proc/%d/root/var/lib/libvirt/dnsmasq/lab0.status", l.process.PID())
	require.NoError(t, os.WriteFile(leases, []byte("[{"), 0o644))
	out := w.sync(3)
	require.Contains(t, out, `cannot read network "lab"`)
	require.NotContains(t, out, "revoked")
	require.Equal(t, before, w.published())

	l.virsh("net-destroy", "lab")
	l.virsh("net-undefine", "lab")
	l.virsh("net-undefine", "nat")
	l.virsh("undefine", "web")
	out = w.sync(0)
	require.Contains(t, out, "revoked the certificate of web")
	require.NotContains(t, out, "revoked the certificate of db")
	require.Equal(t, []string{"20 db", "db 10.20.129.20"}, w.published())
}

func TestARemadeDomainGetsANewCertificate(t *testing.T) {
	t.Parallel()
	l := startLibvirt(t)
	l.define("web", 1)
	newWorld(t, "libvirt", "--connect", l.uri("libvirt-sock-ro")).requireNewCertificate(func() {
		l.virsh("undefine", "web")
		l.define("web", 1)
	})
}

func TestARemoteLibvirtIsReadAndFollowed(t *testing.T) {
	t.Parallel()
	l := startLibvirt(t)
	l.define("web", 1)
	w := newWorld(t, "libvirt", "--connect", "lxc+tcp://"+l.expose(16509).String()+"/system", "--nat", "none")
	w.watch("1h")
	w.await("web fd43::10")
	l.virsh("undefine", "web")
	w.await()
}
