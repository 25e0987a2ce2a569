package build_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// installation is the programs, wherever one way to install them has put them.
type installation struct {
	// tenantctl and dnsServer are the first words of their command lines.
	tenantctl, dnsServer []string
	// root is a directory for all files, and seenRoot is the same one as the programs see it.
	root, seenRoot string
	dataDir        string
	env            []string
}

func installed(tenantctl, dnsServer, root string) installation {
	return installation{
		tenantctl: []string{tenantctl}, dnsServer: []string{dnsServer}, root: root, seenRoot: root,
		dataDir: filepath.Join(root, "var/lib/tenantzone"), env: []string{"TENANTCTL_STATE_DIR=" + filepath.Join(root, "state")},
	}
}

// bareHost has never seen the engine.
func bareHost(t *testing.T) *stack.Host {
	h, err := stack.StartBareHost(t.Context(), stacktest.HostBinary(t).Path, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(h.Close)
	return h
}

// doMainJob sets up a site and onboards a tenant, which publishes a name and gets a certificate. It stops the DNS server again.
func (i installation) doMainJob(t *testing.T, h *stack.Host) {
	const name = "www.tdemo.mobile.example.net"
	seen := func(path string) string { return filepath.Join(i.seenRoot, path) }
	prepare := func(program []string, args ...string) *exec.Cmd {
		cmd := exec.Command(program[0], slices.Concat(program[1:], args)...)
		cmd.Dir = i.root
		cmd.Env = append(stack.Environ(i.env...), "BAO_ADDR="+h.Addr, "TENANTCTL_CONFIG="+seen("config.yaml"))
		return cmd
	}
	tenantctl := func(token, input string, args ...string) {
		cmd := prepare(i.tenantctl, args...)
		cmd.Env = append(cmd.Env, "BAO_TOKEN="+token)
		cmd.Stdin = strings.NewReader(input)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s\n%s", cmd, out)
	}
	write(t, i.root, "config.yaml", "")
	address := stacktest.Port(t).V4().String()
	tenantctl(h.Root.Token(), "", "site", "init", "--domain", "mobile.example.net", "--address", address, "--url", h.Addr,
		"--tenant-network", "10.20.128.0/17", "--new-root", seen("root.key"), "--dir", seen("etc/tenantzone"), "--data-dir", i.dataDir)
	tenantctl(h.Root.Token(), "tenants: [{name: tdemo, index: 1}]", "apply", "-", "--credentials", seen("handover"))

	server, err := proc.Start(prepare(i.dnsServer, "-conf", seen("etc/tenantzone/Corefile")), filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer server.Stop()
	awaitAnswer := func(name string, rrtype uint16) (answer []dns.RR) {
		require.NoError(t, server.WaitFor(t.Context(), "an answer for "+name, func(ctx context.Context) error {
			reply, err := dns.ExchangeContext(ctx, new(dns.Msg).SetQuestion(name+".", rrtype), address)
			if err != nil {
				return err
			}
			answer = reply.Answer
			if len(answer) == 0 {
				return fmt.Errorf("the reply is %s", reply)
			}
			return nil
		}))
		return answer
	}
	awaitAnswer("tdemo.mobile.example.net", dns.TypeSOA)

	tenantctl("", "", "host", "up", "www", "10.20.129.10", "--install", seen("tls"),
		"--role-id-file", seen("handover/tdemo.role-id"), "--secret-id-file", seen("handover/tdemo.secret-id"))
	require.Contains(t, awaitAnswer(name, dns.TypeA)[0].String(), "\t10.20.129.10")

	pair, err := tls.LoadX509KeyPair(filepath.Join(i.root, "tls/cert.pem"), filepath.Join(i.root, "tls/key.pem"))
	require.NoError(t, err)
	trust := x509.VerifyOptions{DNSName: name, Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	trust.Roots.AppendCertsFromPEM([]byte(read(t, i.root, "etc/tenantzone/root.pem")))
	trust.Intermediates.AppendCertsFromPEM([]byte(read(t, i.root, "tls/chain.pem")))
	_, err = pair.Leaf.Verify(trust)
	require.NoError(t, err)
}
