// Package console_test drives `tenantctl console` against the real stack, with a plain HTTP client and with Chromium.
package console_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

// site is an engine with a CA, its DNS server, and a shared console on loopback.
type site struct {
	Stack   *stack.Site
	DNS     *stack.CoreDNS
	Console *proc.Process
	// URL has no slash at its end.
	URL string
}

var (
	packageSite   *site
	packageSiteMu sync.Mutex
	operators     atomic.Int64
)

// sharedSite is the package's site. Tests keep apart on it by making tenants of their own.
func sharedSite(t *testing.T) *site {
	t.Helper()
	host := stacktest.SharedHost(t)
	stacktest.Built(t, stack.CoreDNSBinary)
	packageSiteMu.Lock()
	defer packageSiteMu.Unlock()
	if packageSite != nil {
		return packageSite
	}
	ctx := context.WithoutCancel(t.Context())
	engine, err := host.NewSite(ctx, "console")
	require.NoError(t, err)
	require.NoError(t, engine.Configure(ctx))
	require.NoError(t, engine.Ceremony(ctx))
	dns, err := engine.NewCoreDNS(stacktest.SharedDir(t), stack.CoreDNSConfig{Refresh: 250 * time.Millisecond})
	require.NoError(t, err)
	stacktest.AtExit(dns.Close)
	require.NoError(t, dns.Start(ctx))
	require.NoError(t, dns.WaitFirstPoll(ctx))

	console := launchConsole(t, stacktest.SharedDir(t), engine, nil, "--listen", "127.0.0.1:0")
	stacktest.AtExit(console.Stop)
	packageSite = &site{Stack: engine, DNS: dns, Console: console, URL: printedURL(t, console, 1)}
	return packageSite
}

// ownConsole starts a console for one test, with further variables and with flags. dns may be nil.
// The URL of a personal console is its first link.
func ownConsole(t *testing.T, engine *stack.Site, dns *stack.CoreDNS, env []string, flags ...string) *site {
	t.Helper()
	console := launchConsole(t, t.TempDir(), engine, env, flags...)
	t.Cleanup(func() {
		console.Stop()
		if t.Failed() {
			t.Logf("the console's log:\n%s", proc.Tail(console.Log()))
		}
	})
	return &site{Stack: engine, DNS: dns, Console: console, URL: printedURL(t, console, 1)}
}

func consoleCommand(t *testing.T, home string, engine *stack.Site, env []string, flags ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(stacktest.Built(t, stack.CLIBinary), slices.Concat([]string{"console", "--mount", engine.Mount}, flags)...)
	cmd.Env = stack.Environ(slices.Concat([]string{"BAO_ADDR=" + engine.Host.Addr, "HOME=" + home}, env)...)
	return cmd
}

func launchConsole(t *testing.T, dir string, engine *stack.Site, env []string, flags ...string) *proc.Process {
	t.Helper()
	console, err := proc.Start(consoleCommand(t, dir, engine, env, flags...), filepath.Join(dir, "console.log"))
	require.NoError(t, err)
	return console
}

var openLine = regexp.MustCompile(`(?m)^Open (\S+?)/?\n`)

// printedURL waits for the nth URL that a console prints.
func printedURL(t *testing.T, console *proc.Process, n int) string {
	t.Helper()
	var lines [][]string
	require.NoError(t, console.WaitFor(t.Context(), "the console's link", func(context.Context) error {
		lines = openLine.FindAllStringSubmatch(console.Log(), -1)
		if len(lines) < n {
			return errors.New("it is not printed yet")
		}
		return nil
	}))
	return lines[n-1][1]
}

// operator logs in as an operator of its own, since one person's logins are limited.
func (s *site) operator(t *testing.T) *visitor {
	t.Helper()
	login, err := s.Stack.NewLogin(t.Context(), fmt.Sprintf("operator-%d", operators.Add(1)), s.Stack.OperatorPolicy, nil)
	require.NoError(t, err)
	return s.visit(t, login.Token())
}

// nodeModule returns a file of a package from npm, which is looked for in NODE_PATH and in .tools/node_modules.
func nodeModule(t *testing.T, file string) string {
	t.Helper()
	repo, err := stack.Repo()
	require.NoError(t, err)
	for _, dir := range append(filepath.SplitList(os.Getenv("NODE_PATH")), filepath.Join(repo, ".tools", "node_modules")) {
		if text, err := os.ReadFile(filepath.Join(dir, file)); err == nil {
			return string(text)
		}
	}
	stacktest.Missing(t, fmt.Errorf("%s is not in NODE_PATH: run `npm install --prefix .tools %s`", file, filepath.Dir(file)))
	return ""
}
