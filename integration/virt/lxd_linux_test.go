package virt_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const (
	webMAC = "00:16:3e:00:00:01"
	webV6  = "fd42::216:3eff:fe00:1"
	bridge = " ipv4.firewall=false ipv6.firewall=false dns.zone.forward=" + zone + " dns.zone.reverse.ipv4=" + reverse
)

type lxd struct {
	*daemon
	dns netip.AddrPort
}

// startLXD has network zones of the tenant's names, and the bridge br0.
func startLXD(t *testing.T, br0 string) lxd {
	t.Helper()
	stacktest.Tool(t, "lxd", "lxd")
	stacktest.Tool(t, "lxc", "lxd-client")
	stacktest.Tool(t, "iptables", "iptables") // LXD looks for its old rules even with the firewall off
	l := lxd{daemon: newDaemon(t)}
	l.env = append(l.env, "LXD_DIR="+l.dir, "LXD_SOCKET="+l.socket(), "LXD_CONF="+l.path("client"),
		// LXD fetches a list of instance types at every start. That ends at a closed port of its own loopback.
		"HTTPS_PROXY=http://127.0.0.1:1")
	l.boot()
	l.lxc("config set images.auto_update_interval=0 core.dns_address=127.0.0.1:5353",
		"storage create pool dir", "profile device add default root disk path=/ pool=pool",
		"network zone create "+zone+" peers.test.address=127.0.0.1 network.nat=false",
		"network zone create "+reverse+" peers.test.address=127.0.0.1 network.nat=false",
		"network create br0 ipv4.address=10.20.129.1/25 "+br0+bridge)
	l.dns = l.expose(5353)
	return l
}

func (l lxd) boot()          { l.start("exec lxd", "lxd", "waitready", "--timeout", "5") }
func (l lxd) socket() string { return l.path("unix.socket") }

func (l lxd) lxc(commands ...string) {
	l.t.Helper()
	for _, command := range commands {
		l.run(append([]string{"lxc", "--force-local"}, strings.Fields(command)...)...)
	}
}

func (l lxd) ownZones() []string {
	return hostRecords(func(name string) tool.Reply { return tool.Dig(l.t, l.dns, name, "AXFR") })
}

func TestWePublishWhatLXDsOwnZonesHold(t *testing.T) {
	t.Parallel()
	l := startLXD(t, "ipv6.address=fd42::1/64 ipv4.dhcp.ranges=10.20.129.50-10.20.129.99")
	w := newWorld(t, "lxd", "--socket", l.socket())
	l.lxc("network create nat0 ipv4.address=10.20.129.129/25 ipv4.nat=true ipv6.address=fd43::1/64"+bridge,
		"init --empty Web",
		"config device add Web eth0 nic network=br0 ipv4.address=10.20.129.10 hwaddr="+webMAC,
		"config device add Web eth1 nic nictype=bridged parent=nat0 ipv4.address=10.20.129.140 hwaddr=00:16:3E:00:00:02",
		"init --empty db --network br0",
		"project create other -c features.profiles=false", "init --empty stranger --network br0 --project other")
	leased := l.lease("br0", l.run("lxc", "--force-local", "config", "get", "db", "volatile.eth0.hwaddr"), "db")
	awaitText(t, "db 10.20.129."+leased, func() string { return strings.Join(l.ownZones(), "\n") })

	require.Contains(t, w.sync(0), `network "nat0"`)
	require.Equal(t, l.ownZones(), w.published())
	require.Subset(t, w.published(), []string{
		"br0.gw 10.20.129.1", "1 br0.gw", "web 10.20.129.10", "10 web", "web " + webV6, "web fd43::216:3eff:fe00:2",
		"db 10.20.129." + leased,
	})
	require.NotContains(t, w.published(), "web 10.20.129.140")
	require.Regexp(t, `"changed": ?false`, w.sync(0, "--json"))

	for _, change := range []string{
		"network zone set " + zone + " network.nat=true;network zone set " + reverse + " network.nat=true",
		"rename Web www",
		"delete www;delete db",
	} {
		before := w.published()
		l.lxc(strings.Split(change, ";")...)
		w.sync(0, "--nat", "all")
		require.Equal(t, l.ownZones(), w.published(), change)
		require.NotEqual(t, before, w.published(), change)
	}

	before := w.published()
	require.Contains(t, w.sync(3, "--project", "mistyped"), "not found")
	require.Contains(t, w.sync(2, "--network", "mistyped"), "check --network")
	require.Equal(t, before, w.published())
	w.sync(0, "--project", "other")
	added := slices.DeleteFunc(w.published(), func(line string) bool { return slices.Contains(before, line) })
	require.Len(t, added, 1)
	require.Contains(t, added[0], "stranger fd42::")
	require.Subset(t, w.published(), before, "a project's round leaves another project's names")
}

func TestAWatcherFollowsLXDAndKeepsTheNamesWhileItIsStopped(t *testing.T) {
	t.Parallel()
	l := startLXD(t, "ipv6.address=none dns.mode=dynamic ipv4.dhcp.ranges=10.20.129.50-10.20.129.99")
	w := newWorld(t, "incus", "--socket", l.socket())
	gateway := []string{"br0.gw 10.20.129.1", "1 br0.gw"}

	// Polling alone can see a lease. The guest asks for a name that is not its own, and LXD's zone gives it that.
	watcher := w.watch("1s")
	l.lxc("init --empty web", "config device add web eth0 nic network=br0 hwaddr="+webMAC)
	w.await(gateway...)
	leased := l.lease("br0", webMAC, "bank")
	w.await(append(gateway, "web 10.20.129."+leased, leased+" web")...)
	require.Contains(t, l.ownZones(), "bank 10.20.129."+leased)
	watcher.Stop()

	// From here on there are only events.
	watcher = w.watch("1h")
	l.lxc("init --empty db", "config device add db eth0 nic network=br0 ipv4.address=10.20.129.20")
	l.lxc("delete web")
	w.await(append(gateway, "db 10.20.129.20", "20 db")...)
	l.lxc("rename db sql")
	w.await(append(gateway, "sql 10.20.129.20", "20 sql")...)

	before := w.published()
	l.process.Stop()
	awaitText(t, "cannot reach LXD", watcher.Log)
	require.Contains(t, w.sync(4, "--timeout", "1s"), "cannot reach LXD")
	require.Equal(t, before, w.published())

	l.boot()
	l.lxc("delete sql")
	w.await(gateway...)
}

func TestLXDIsReadOverHTTPSOnlyWhenEachSideTrustsTheOther(t *testing.T) {
	t.Parallel()
	l := startLXD(t, "ipv6.address=none")
	l.lxc("config set core.https_address=127.0.0.1:8443")
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	cert := l.save("me.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})))
	w := newWorld(t, "lxd", "--url", "https://"+l.expose(8443).String(), "--client-cert", cert,
		"--client-key", l.save("me.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}))))

	require.Contains(t, w.sync(3, "--server-cert", l.path("server.crt")), "have the daemon trust this client")
	l.lxc("project create lab -c features.profiles=false", "config trust add --restricted --projects lab "+cert)
	require.Contains(t, w.sync(3, "--server-cert", l.path("server.crt")), "for the project")
	require.Contains(t, w.sync(3), "give the daemon's server.crt")
	require.Contains(t, w.sync(3, "--server-cert", cert), "not the one in --server-cert")
	require.Empty(t, w.published())

	w.source = append(w.source, "--server-cert", l.path("server.crt"), "--project", "lab")
	l.lxc("init --empty web --project lab", "config device add web eth0 nic network=br0 ipv4.address=10.20.129.10 --project lab")

	// The daemon shows a restricted client no network's config, and so not whether it has NAT.
	require.Contains(t, w.sync(0), `whether network "br0" is behind NAT`)
	require.Empty(t, w.published())
	w.sync(0, "--nat", "ipv4")
	w.sync(0)
	require.Equal(t, []string{"10 web", "web 10.20.129.10"}, w.published(), "what it has stays")

	w.source = append(w.source, "--nat", "ipv4")
	w.watch("1h")
	l.lxc("rename web www --project lab")
	w.await("www 10.20.129.10", "10 www")
}

func TestARemadeInstanceGetsANewCertificateAndAGatewayNone(t *testing.T) {
	t.Parallel()
	l := startLXD(t, "ipv6.address=fd42::1/64")
	l.lxc("init --empty web --network br0")
	newWorld(t, "lxd", "--socket", l.socket()).requireNewCertificate(func() { l.lxc("delete web", "init --empty web --network br0") })
}
