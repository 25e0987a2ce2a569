// Package layouts_test runs the commands and Corefiles of docs/guides/layouts.md and docs/guides/public.md.
package layouts_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

const (
	zone = "tdemo." + stack.Domain + "."
	www  = "www." + zone

	// siteNetworks stands for the pages' 10.20.0.0/16. BIND is outside it and Knot inside, the reverse of the views that
	// their keys give them.
	siteNetworks = "127.0.1.0/24"
	inside       = "127.0.1.9"
	outside      = "127.0.2.9"
	knotAddress  = "127.0.1.2"
)

// layout is a site that has only its config, and a directory to run a page's commands in.
type layout struct {
	t        *testing.T
	site     *stack.Site
	dir      string
	server   netip.AddrPort
	bindPort *port.Port
	knot     netip.AddrPort
}

func newLayout(t *testing.T) *layout {
	t.Helper()
	site := stacktest.EmptySite(t, stacktest.SharedHost(t))
	l := &layout{
		t: t, site: site, dir: t.TempDir(), server: site.DNSPort.V4(), bindPort: stacktest.Port(t),
		knot: netip.AddrPortFrom(netip.MustParseAddr(knotAddress), stacktest.Port(t).Number()),
	}
	l.write("config", stack.Fields{"domain": stack.Domain, "organization": stack.Organization, "site": stack.SiteName})
	require.NoError(t, site.Host.WriteCLI(filepath.Join(l.dir, "cli")))
	require.NoError(t, stack.WriteFile(filepath.Join(l.dir, "role-id"), site.DNS.RoleID))
	require.NoError(t, stack.WriteFile(filepath.Join(l.dir, "secret-id"), site.DNS.SecretID))
	return l
}

func (l *layout) write(path string, fields stack.Fields) {
	l.t.Helper()
	_, err := l.site.Operator.Write(l.t.Context(), path, fields)
	require.NoError(l.t, err)
}

// block is the code in one language under a heading of a page. Only addresses and paths are changed.
func (l *layout) block(page, heading, language string) string {
	l.t.Helper()
	blocks := stacktest.Recipes(l.t, page, "## "+heading, language)
	require.Len(l.t, blocks, 1, "%s blocks under %q in %s", language, heading, page)

	code := strings.NewReplacer(
		"https://bao.mobile.example.net:8200", l.site.Host.Addr,
		".:53 ", fmt.Sprintf(".:%d ", l.server.Port()),
		"bind 10.20.99.30", "bind "+l.server.Addr().String(),
		"10.20.99.30", l.server.String(),
		"10.20.99.31", l.bindPort.V4().String(),
		"192.0.2.1", l.bindPort.V4().String(),
		"192.0.2.2", l.knot.String(),
		"10.20.0.0/16", siteNetworks,
		"tenant-pki/", l.site.Mount+"/",
		"tenantzone {", "tenantzone {\nmount "+l.site.Mount,
		"/etc/tenantzone/", "",
		"/var/lib/tenantzone", "data",
	).Replace(blocks[0])
	for _, address := range regexp.MustCompile(`\d+(\.\d+){3}`).FindAllString(code, -1) {
		require.True(l.t, netip.MustParseAddr(address).IsLoopback(), "%s is still aimed at %s", page, address)
	}
	require.NotRegexp(l.t, `https://|:53\b|/etc/|/var/`, code)
	return code
}

// run runs a section's commands as the operator.
func (l *layout) run(page, heading string) {
	l.t.Helper()
	cmd := exec.CommandContext(l.t.Context(), "/bin/sh", "-ec", l.block(page, heading, "sh"))
	cmd.Dir = l.dir
	cmd.Env = stack.Environ("BAO_ADDR="+l.site.Host.Addr, "BAO_TOKEN="+l.site.Operator.Token(),
		"PATH="+filepath.Join(l.dir, "cli")+":"+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	require.NoError(l.t, err, "%s", out)
}

// serve starts the DNS server with a section's Corefile, and waits until it has the tenant's zone.
func (l *layout) serve(page, heading string) {
	l.t.Helper()
	corefile := l.block(page, heading, "corefile")
	require.Contains(l.t, corefile, "bind 127.0.0.1\n")
	require.NoError(l.t, stack.WriteFile(filepath.Join(l.dir, "Corefile"), corefile))
	cmd := exec.Command(stacktest.Built(l.t, stack.CoreDNSBinary), "-conf", "Corefile")
	cmd.Dir, cmd.Env = l.dir, stack.Environ()
	server, err := proc.Start(cmd, filepath.Join(l.dir, "coredns.log"))
	require.NoError(l.t, err)
	l.t.Cleanup(func() {
		server.Stop()
		if l.t.Failed() {
			l.t.Logf("CoreDNS's log:\n%s", proc.Tail(server.Log()))
		}
	})
	require.NoError(l.t, server.WaitFor(l.t.Context(), "CoreDNS to listen", func(context.Context) error {
		if !strings.Contains(server.Log(), "listening on") {
			return errors.New("it has not said so")
		}
		return nil
	}))
	l.await(l.server, inside, zone, "SOA", "NOERROR")
}

// secondaries starts BIND and Knot with the files that a section's commands wrote.
func (l *layout) secondaries() (bind, knot netip.AddrPort) {
	l.t.Helper()
	tool.StartNamed(l.t, tool.NamedConfig{Port: l.bindPort, Options: l.file("bind-options.conf"), Body: l.file("bind.conf")})
	tool.StartKnot(l.t, tool.KnotConfig{Addr: l.knot, Body: l.file("knot.conf")})
	return l.bindPort.V4(), l.knot
}

func (l *layout) file(name string) string {
	l.t.Helper()
	text, err := os.ReadFile(filepath.Join(l.dir, name))
	require.NoError(l.t, err)
	return string(text)
}

// publish gives a name in the tenant's zone an address, with a key file and from a source.
func (l *layout) publish(keyFile, source, name, address string) {
	l.t.Helper()
	tool.NSUpdate{Server: l.server, Key: stack.Key{File: l.file(keyFile)}}.Apply(l.t,
		"local "+source, "zone "+zone, "update add "+name+" 60 A "+address)
}

// await waits for a status and, if any are given, for exactly these values.
func (l *layout) await(server netip.AddrPort, source, name, rrtype, status string, values ...string) {
	l.t.Helper()
	stacktest.Eventually(l.t, fmt.Sprintf("%s to answer %s for %s", server, source, name), func() error {
		reply := tool.Dig(l.t, server, "-b", source, name, rrtype)
		if reply.Status != status || values != nil && !slices.Equal(values, reply.Values()) {
			return fmt.Errorf("want %s %v, got %s %v", status, values, reply.Status, reply.Values())
		}
		return nil
	})
}

// in is the layout for a subtest.
func (l *layout) in(t *testing.T) *layout {
	sub := *l
	sub.t = t
	return &sub
}

// slipped sends a burst of one query, and reports whether a reply was truncated before all had come.
func (l *layout) slipped(source string) bool {
	l.t.Helper()
	const burst = 60
	socket, err := net.DialUDP("udp", &net.UDPAddr{IP: net.ParseIP(source)}, net.UDPAddrFromAddrPort(l.server))
	require.NoError(l.t, err)
	defer socket.Close()
	conn := dns.Conn{Conn: socket}
	for range burst {
		require.NoError(l.t, conn.WriteMsg(new(dns.Msg).SetQuestion(zone, dns.TypeSOA)))
	}
	require.NoError(l.t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
	for range burst {
		reply, err := conn.ReadMsg()
		require.NoError(l.t, err)
		if reply.Truncated {
			return true
		}
	}
	return false
}
