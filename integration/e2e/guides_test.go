package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// commandsOf is the shell blocks of a page, in order.
func commandsOf(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	var script strings.Builder
	for _, block := range shellBlock.FindAllStringSubmatch(string(text), -1) {
		script.WriteString(block[1])
	}
	require.NotZero(t, script.Len(), page)
	return script.String()
}

func TestTheSetUpByHandAndTheTenantsGuideWorkAsWritten(t *testing.T) {
	t.Parallel()
	ctx, dir, dnsPort := t.Context(), t.TempDir(), stacktest.Port(t)
	repo, err := stack.Repo()
	require.NoError(t, err)
	stacktest.Built(t, stack.PluginBinary)
	require.NoError(t, os.Symlink(filepath.Dir(stacktest.Built(t, stack.CoreDNSBinary)), filepath.Join(dir, "bin")))
	require.NoError(t, os.Symlink(filepath.Join(repo, "deploy"), filepath.Join(dir, "deploy")))
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "etc/unbound/unbound.conf.d"), 0o700))
	path := []string{filepath.Join(dir, "cli"), filepath.Dir(stacktest.Built(t, stack.CLIBinary))}
	for name, debianPackage := range map[string]string{
		"openssl": "openssl", "curl": "curl", "nsupdate": "bind9-dnsutils", "dig": "bind9-dnsutils", "unbound-checkconf": "unbound",
	} {
		path = append(path, filepath.Dir(stacktest.Tool(t, name, debianPackage)))
	}

	host, err := stack.StartBareHost(ctx, stacktest.HostBinary(t).Path, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(host.Close)
	require.NoError(t, host.Root.Delete(ctx, "sys/auth/approle")) // the guide enables it
	require.NoError(t, host.WriteCLI(path[0]))

	// Only addresses and system directories are changed.
	digHere := fmt.Sprintf("dig @127.0.0.1 -p %d", dnsPort.Number())
	script := strings.NewReplacer(
		"https://bao.mobile.example.net:8200", host.Addr,
		"addresses=10.20.99.30", "addresses="+dnsPort.V4().String(),
		".:53 ", fmt.Sprintf(".:%d ", dnsPort.Number()),
		"bind 10.20.99.30", "bind 127.0.0.1",
		"server 10.20.99.30", fmt.Sprintf("server 127.0.0.1 %d", dnsPort.Number()),
		"dig @10.20.99.30", digHere,
		"10.20.99.0/24", "127.0.0.0/8",
		"/etc/openbao/plugins", stack.ShellQuote(host.PluginDir),
		"/etc/", "etc/",
		"/var/", "var/",
		" &\n", " &\nuntil "+digHere+" +tries=1 >/dev/null; do kill -0 $!; sleep 0.1; done\n",
	).Replace(commandsOf(t, filepath.Join(repo, "docs/reference/setup.md")) + commandsOf(t, filepath.Join(repo, "docs/guides/tenant.md")))
	require.NotRegexp(t, `10\.20\.99\.|https://`, script, "a command is still aimed beyond loopback")

	// The shell stays up for the DNS server that it started, and takes that along when it is told to end.
	const done = "every command has run"
	cmd := exec.Command("/bin/sh", "-ec", "trap 'trap - TERM; kill 0' TERM\n"+script+"echo "+done+"\nwait")
	cmd.Dir = dir
	cmd.Env = stack.Environ("BAO_ADDR="+host.Addr, "BAO_TOKEN="+host.Root.Token(), "TENANTCTL_STATE_DIR="+filepath.Join(dir, "state"),
		"PATH="+strings.Join(path, ":")+":"+os.Getenv("PATH"))
	shell, err := proc.Start(cmd, filepath.Join(dir, "output"))
	require.NoError(t, err)
	t.Cleanup(shell.Stop)
	require.NoError(t, shell.WaitFor(ctx, "the guides' commands", func(context.Context) error {
		if !strings.Contains(shell.Log(), done) {
			return errors.New("they are still running")
		}
		return nil
	}))

	for _, want := range []string{
		"\n10.20.129.10\n", ";; XFR size: 5 records", "api.pem: OK", "reload the server here", "not due yet", "certificate revoked",
	} {
		assert.Contains(t, shell.Log(), want)
	}
	assert.Contains(t, tool.OpenSSL(t, dir, "storeutl", "-noout", "-certs", "fullchain.pem"), "Total found: 3")

	delegations, err := os.ReadFile(filepath.Join(dir, "etc/unbound/unbound.conf.d/tenantzone.conf"))
	require.NoError(t, err)
	resolver := tool.Unbound(t, string(delegations))
	assert.Equal(t, []string{"api." + demoZone, "10.20.129.10"}, tool.Dig(t, resolver, "www."+demoZone).Values())
	assert.Equal(t, []string{"api." + demoZone}, tool.Dig(t, resolver, "-x", "10.20.129.10").Values())
}
