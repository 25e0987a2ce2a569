package dhcp_test

import (
	"crypto/tls"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

type world struct {
	*network
	server *stack.CoreDNS
	zone   string
}

func newWorld(t *testing.T) world {
	t.Helper()
	n := newNetwork(t)
	site := stacktest.Site(t, stacktest.SharedHost(t))
	tenant := stacktest.Onboard(t, site, "tdemo", stack.Fields{"index": 1})
	require.NoError(t, stack.WriteFile(n.path("config.yaml"), fmt.Sprintf(
		"addr: %s\nmount: %s\nrole_id: %s\nsecret_id: %s\nstate_dir: state\ndhcp_certs: tls\n",
		site.Host.Addr, site.Mount, tenant.RoleID, tenant.SecretID)))
	return world{n, stacktest.CoreDNS(t, site, stack.CoreDNSConfig{}), dns.Fqdn(tenant.Zone)}
}

// dnsmasq gives guest N the address 10.20.129.1N. It reads its script's output to the end, as a daemon does and as it
// would not with --no-daemon. It changes no user or group, which a user namespace would forbid.
func (w world) dnsmasq(script string) *proc.Process {
	cmd := exec.Command(stacktest.Tool(w.t, "dnsmasq", "dnsmasq-base"), "--conf-file=/dev/null", "--port=0", "--no-ping",
		"--keep-in-foreground", "--log-facility=-", "--pid-file=", "--user=", "--group=",
		"--interface=br0", "--dhcp-authoritative", "--dhcp-range=10.20.129.0,static", "--dhcp-range=fd00::100,fd00::100",
		"--dhcp-leasefile="+w.path("leases"), "--dhcp-script="+script)
	for guest := 1; guest <= 9; guest++ {
		cmd.Args = append(cmd.Args, fmt.Sprintf("--dhcp-host=02:00:00:00:00:0%d,10.20.129.1%[1]d", guest))
	}
	cmd.Env = []string{"TENANTCTL_CONFIG=" + w.path("config.yaml")}
	process := w.start(cmd)
	w.awaitLog(process, "DHCP, static leases only")
	return process
}

func (w world) awaitLog(p *proc.Process, text string) {
	w.t.Helper()
	stacktest.Eventually(w.t, text, func() error {
		if !strings.Contains(p.Log(), text) {
			return fmt.Errorf("the log is:\n%s", p.Log())
		}
		return nil
	})
}

func (w world) awaitFailures(dnsmasq *proc.Process, want int) {
	w.t.Helper()
	stacktest.Eventually(w.t, "a script to fail", func() error {
		if got := strings.Count(dnsmasq.Log(), "exited with status 4"); got < want {
			return fmt.Errorf("%d of %d have", got, want)
		}
		return nil
	})
}

// awaitEndOfRetry returns once no process holds the lock of the retry's log.
func (w world) awaitEndOfRetry() {
	w.t.Helper()
	locks, err := filepath.Glob(w.path("state/dnsmasq/*.log.lock"))
	require.NoError(w.t, err)
	require.Len(w.t, locks, 1)
	flock := stacktest.Tool(w.t, "flock", "util-linux")
	stacktest.Eventually(w.t, "the retry to end", func() error { return exec.Command(flock, "-n", locks[0], "true").Run() })
}

// answers is nil if the name, or the address, has just these records.
func (w world) answers(name string, want ...string) error {
	if reverse, err := dns.ReverseAddr(name); err == nil {
		return w.has(reverse, dns.TypePTR, want...)
	}
	return w.has(name+"."+w.zone, dns.TypeA, want...)
}

func (w world) has(name string, rrtype uint16, want ...string) error {
	reply, err := dns.Exchange(new(dns.Msg).SetQuestion(name, rrtype), w.server.Addr().String())
	if err != nil {
		return err
	}
	var got []string
	for _, rr := range reply.Answer {
		got = append(got, strings.TrimSuffix(dns.Field(rr, 1), "."+w.zone))
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("%s has %q, not %q", name, got, want)
	}
	return nil
}

func (w world) await(name string, want ...string) {
	w.t.Helper()
	stacktest.Eventually(w.t, name, func() error { return w.answers(name, want...) })
}

func (w world) certified(name string) error {
	pair, err := tls.LoadX509KeyPair(w.path("tls/"+name+"/fullchain.pem"), w.path("tls/"+name+"/key.pem"))
	if err != nil {
		return err
	}
	return pair.Leaf.VerifyHostname(name + "." + w.zone)
}

// when polls more finely than Eventually does, and returns the time of the first success.
func (w world) when(check func() error) time.Time {
	w.t.Helper()
	for end := time.Now().Add(time.Minute); check() != nil && time.Now().Before(end); {
		time.Sleep(5 * time.Millisecond)
	}
	at := time.Now()
	require.NoError(w.t, check())
	return at
}

func TestAGuestOfDnsmasqHasItsNameAndCertificateWhileItHasItsLease(t *testing.T) {
	// The body runs in another process, whose log is shown only if it fails.
	const figuresVariable = "TENANTZONE_DHCP_FIGURES"
	if os.Getenv(figuresVariable) == "" {
		t.Setenv(figuresVariable, filepath.Join(t.TempDir(), "figures"))
	}
	stacktest.InOwnNetwork(t, func(t *testing.T) {
		w := newWorld(t)
		tenantctl := stacktest.Built(t, stack.CLIBinary)
		server := w.dnsmasq(tenantctl)

		var figures []byte
		var guests []guest
		var clients []*proc.Process
		for i, name := range []string{"web", "db", "cache", "queue", "mail"} {
			g := w.guest(i + 1)
			guests, clients = append(guests, g), append(clients, g.ask(name))
			addr := fmt.Sprintf("10.20.129.1%d", i+1)
			named := w.when(func() error { return w.answers(name, addr) })
			certified := w.when(func() error { return w.certified(name) })
			w.await(addr, name)
			w.when(func() error { _, err := os.Stat(g.bound); return err })
			bound, err := os.Stat(g.bound)
			require.NoError(t, err)
			figures = fmt.Appendf(figures, "\nfrom lease to name %s, to certificate %s",
				named.Sub(bound.ModTime()).Round(time.Millisecond), certified.Sub(bound.ModTime()).Round(time.Millisecond))
		}

		require.NoError(t, os.WriteFile(os.Getenv(figuresVariable), figures, 0o600))

		guests[4].askForIPv6("mail")
		stacktest.Eventually(t, "the IPv6 address", func() error { return w.has("mail."+w.zone, dns.TypeAAAA, "fd00::100") })

		// dnsmasq itself hands a name to the last guest that asks for it.
		w.guest(6).ask("web")
		w.awaitLog(server, "10.20.129.16 waits for the name web")
		require.NoError(t, w.answers("web", "10.20.129.11"))

		clients[1].Kill()
		guests[1].ask("renamed")
		w.await("10.20.129.12", "renamed")
		require.NoError(t, w.answers("db"))
		w.awaitLog(server, "revoked the certificate of db.")

		clients[2].Stop()
		w.await("cache")
		require.NoError(t, w.answers("10.20.129.13"))

		// Events that fail are mended with no further event. The second guest comes and goes in the outage, which dnsmasq
		// could not report if the first one's retry held up its script.
		w.server.Process.Stop()
		w.guest(7).ask("late")
		w.awaitLog(server, "trying again in the background")
		brief := w.guest(8)
		client := brief.ask("brief")
		w.awaitFailures(server, 2)
		w.when(brief.hasAddress)
		client.Stop()
		w.awaitFailures(server, 3)
		require.NoError(t, w.server.Start(t.Context()))
		w.await("late", "10.20.129.17")
		w.when(func() error { return w.certified("late") })
		w.awaitEndOfRetry()
		require.NoError(t, w.answers("brief"))
		require.Error(t, w.certified("brief"))

		// dnsmasq replays its leases at its start, here through a wrapper.
		server.Stop()
		require.NoError(t,
			os.WriteFile(w.path("wrapper"), fmt.Appendf(nil, "#!/bin/sh\nexec '%s' --dhcp-script \"$@\"\n", tenantctl), 0o700))
		server = w.dnsmasq(w.path("wrapper"))
		w.awaitLog(server, "10.20.129.16 waits for the name web")

		// dnsmasq's own file says that the second guest has the name, which changes nothing.
		out, err := exec.Command(tenantctl, "--config", w.path("config.yaml"), "sync", "dnsmasq", w.path("leases")).CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.NoError(t, w.answers("web", "10.20.129.11"))
		require.NoError(t, w.answers("mail", "10.20.129.15"))
		require.NoError(t, w.has("mail."+w.zone, dns.TypeAAAA, "fd00::100"))

		clients[0].Stop()
		w.await("web", "10.20.129.16")
	})
	figures, err := os.ReadFile(os.Getenv(figuresVariable))
	require.NoError(t, err)
	t.Logf("%s", figures)
}
