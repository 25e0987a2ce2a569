package siteinit_test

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

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

var (
	codeBlock = regexp.MustCompile("(?s)```\\w*\n(.*?)```")
	// command is a line, with its continuations and its here-document.
	command = regexp.MustCompile(`(?:.*\\\n)*(?:.*<<'EOF'\n(?s:.*?)\nEOF|.+)\n`)
	// compound finds the ways to hide a second command in a line.
	compound = regexp.MustCompile("[;|`]|\\$\\(|& *\\S")
)

// guideCommands returns every command of the operator's guide.
func guideCommands(t *testing.T) (commands []string) {
	repo, err := stack.Repo()
	require.NoError(t, err)
	page, err := os.ReadFile(filepath.Join(repo, "docs/guides/operator.md"))
	require.NoError(t, err)
	for _, block := range codeBlock.FindAllStringSubmatch(string(page), -1) {
		commands = append(commands, command.FindAllString(block[1], -1)...)
	}
	require.NotEmpty(t, commands)
	return commands
}

func TestTheGuideHasAtMostEightCommands(t *testing.T) {
	commands := guideCommands(t)
	assert.LessOrEqual(t, len(commands), 8, strings.Join(commands, "\n"))
	for _, text := range commands {
		assert.NotRegexp(t, compound, text)
	}
}

// The guide runs with its own addresses and ports, in a network that has nothing else.
func TestTheGuideReachesTrustedHTTPS(t *testing.T) {
	t.Parallel()
	stacktest.InOwnNetwork(t, func(t *testing.T) {
		dir := t.TempDir()
		for _, address := range []string{"10.20.99.30", "10.20.129.10"} {
			out, err := exec.Command(stacktest.Tool(t, "ip", "iproute2"), "address", "add", address, "dev", "lo").CombinedOutput()
			require.NoError(t, err, "%s", out)
		}
		h, path := bareHost(t)
		require.NoError(t, os.Symlink(filepath.Dir(stacktest.Built(t, stack.CLIBinary)), filepath.Join(dir, "bin")))
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "media/offline"), 0o700))
		path = startResolver(t, dir) + ":" + path

		// System directories move into dir. OpenBao is on loopback, which site init has to be told. The web server gets time to start.
		script := strings.NewReplacer(
			"/etc/", "etc/",
			"/media/", "media/",
			"site init", "site init --dir etc/tenantzone --data-dir data --url "+h.Addr,
			"chain.pem &\n", "chain.pem >server.log &\nuntil grep -q ACCEPT server.log; do kill -0 $!; sleep 0.1; done\n",
		).Replace(strings.Join(guideCommands(t), ""))
		const done = "every command has run"
		// doctor fails ACME here, since OpenBao has no TLS, so it is off for that check.
		const afterwards = "getent hosts 10.20.129.10\nbao write tenant-pki/config acme=false\nbin/tenantctl doctor --resolver 127.0.0.1\n"
		cmd := exec.Command("/bin/sh", "-ec", "trap 'trap - TERM; kill 0' TERM\n"+script+afterwards+"echo "+done+"\nwait")
		cmd.Dir = dir
		cmd.Env = stack.Environ("BAO_ADDR="+h.Addr, "BAO_TOKEN="+h.Root.Token(), "TENANTCTL_STATE_DIR="+filepath.Join(dir, "state"),
			"PATH="+path, "no_proxy=*")
		shell, err := proc.Start(cmd, filepath.Join(dir, "output"))
		require.NoError(t, err)
		t.Cleanup(shell.Stop)
		awaitLog(t, shell, done)

		assert.Contains(t, shell.Log(), "Ciphers supported in s_server binary", "curl did not get the page")
		assert.Regexp(t, `(?m)^10\.20\.129\.10 +www\.tdemo\.mobile\.example\.net$`, shell.Log())

		// The resolver was set up before the tenant existed.
		for name, rrtype := range map[string]uint16{"www.tdemo.mobile.example.net.": dns.TypeA, "10.129.20.10.in-addr.arpa.": dns.TypePTR} {
			reply, err := dns.Exchange(new(dns.Msg).SetQuestion(name, rrtype).SetEdns0(1232, true), "127.0.0.1:53")
			require.NoError(t, err)
			assert.True(t, reply.AuthenticatedData && len(reply.Answer) > 0, "%s", reply)
		}
	})
}

const unboundConfig = `
server:
    interface: 127.0.0.1
    username: ""
    chroot: ""
    directory: %q
    pidfile: ""
    use-syslog: no
    do-ip6: no
remote-control:
    control-enable: yes
    control-interface: 127.0.0.1
    control-use-cert: no
include-toplevel: "%[1]s/unbound.conf.d/*.conf"
`

// startResolver starts an Unbound that knows nothing of the site, and makes it the only resolver of this mount namespace.
// It returns a directory with an unbound-control for it.
func startResolver(t *testing.T, dir string) string {
	etc, cli := filepath.Join(dir, "etc/unbound"), t.TempDir()
	config := filepath.Join(etc, "unbound.conf")
	require.NoError(t, os.MkdirAll(filepath.Join(etc, "unbound.conf.d"), 0o700))
	require.NoError(t, stack.WriteFile(config, fmt.Sprintf(unboundConfig, etc)))
	control := fmt.Sprintf("#!/bin/sh\nexec %s -c %s \"$@\"\n",
		stack.ShellQuote(stacktest.Tool(t, "unbound-control", "unbound")), stack.ShellQuote(config))
	require.NoError(t, os.WriteFile(filepath.Join(cli, "unbound-control"), []byte(control), 0o700))

	for name, text := range map[string]string{"resolv.conf": "nameserver 127.0.0.1\n", "nsswitch.conf": "hosts: dns\n"} {
		require.NoError(t, stack.WriteFile(filepath.Join(dir, name), text))
		if err := unix.Mount(filepath.Join(dir, name), "/etc/"+name, "", unix.MS_BIND, ""); err != nil {
			stacktest.Missing(t, fmt.Errorf("this test needs to mount in a user namespace: %w", err))
		}
	}
	// The C library would ask a name service cache first, by a socket that leads out of the namespace.
	if _, err := os.Stat("/run/nscd"); err == nil {
		require.NoError(t, unix.Mount("tmpfs", "/run/nscd", "tmpfs", 0, ""))
	}

	unbound, err := proc.Start(exec.Command(stacktest.Tool(t, "unbound", "unbound"), "-d", "-c", config), filepath.Join(etc, "log"))
	require.NoError(t, err)
	t.Cleanup(unbound.Stop)
	awaitLog(t, unbound, "start of service")
	return cli
}

func awaitLog(t *testing.T, process *proc.Process, text string) {
	t.Helper()
	require.NoError(t, process.WaitFor(t.Context(), fmt.Sprintf("%q", text), func(context.Context) error {
		if !strings.Contains(process.Log(), text) {
			return errors.New("it is not in the output")
		}
		return nil
	}))
}
