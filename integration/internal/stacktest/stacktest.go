// Package stacktest gives tests a stack that is cleaned up, and that shows its logs when a test fails.
//
// A test package calls Main from TestMain. Its tests then share one host, each on a mount of its own, and can run in
// parallel.
package stacktest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/host"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/wait"
)

var shared struct {
	once   sync.Once
	dir    string
	host   *stack.Host
	err    error
	mounts atomic.Int64

	closersMu sync.Mutex
	closers   []func()
}

// AtExit has Main call stop after the tests, for something that they share. The last that was added is called first.
func AtExit(stop func()) {
	shared.closersMu.Lock()
	defer shared.closersMu.Unlock()
	shared.closers = append(shared.closers, stop)
}

// SharedDir makes a folder that lasts until the package's tests have ended.
func SharedDir(t testing.TB) string {
	t.Helper()
	require.NotEmpty(t, shared.dir, "call stacktest.Main from TestMain")
	dir, err := os.MkdirTemp(shared.dir, "") //nolint:usetesting // It outlives the test.
	require.NoError(t, err)
	return dir
}

// Main runs a package's tests, and then stops the shared host and cluster.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "tenantzone-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	shared.dir = dir
	code := m.Run()
	for _, stop := range slices.Backward(shared.closers) {
		stop()
	}
	if shared.host != nil {
		shared.host.Close()
	}
	if sharedCluster.cluster != nil {
		sharedCluster.cluster.Close()
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// Missing ends a test that lacks something: with CI=true it fails, and elsewhere it skips.
func Missing(t testing.TB, err error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(err)
	}
	t.Skip(err)
}

// Tool is the path of a program that the named Debian package provides.
func Tool(t testing.TB, name, debianPackage string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrNotFound) {
		path, err = exec.LookPath("/usr/sbin/" + name)
	}
	if err != nil {
		Missing(t, fmt.Errorf("%s is not on PATH: install it (Debian: %s)", name, debianPackage))
	}
	return path
}

// Built is the path of a program that `make build` makes.
func Built(t testing.TB, name string) string {
	t.Helper()
	path, err := stack.Binary(name)
	if err != nil {
		Missing(t, err)
	}
	return path
}

var installed = sync.OnceValues(host.Installed)

// HostBinary is the installed OpenBao or Vault.
func HostBinary(t testing.TB) host.Host {
	t.Helper()
	found, err := installed()
	if errors.Is(err, host.ErrNotFound) {
		Missing(t, err)
	}
	require.NoError(t, err)
	return found
}

// SharedHost is the package's host. A test that seals or restarts one takes OwnHost.
func SharedHost(t testing.TB) *stack.Host {
	t.Helper()
	require.NotEmpty(t, shared.dir, "call stacktest.Main from TestMain")
	binary := HostBinary(t)
	Built(t, stack.PluginBinary)
	shared.once.Do(func() { shared.host, shared.err = stack.StartHost(context.Background(), binary.Path, shared.dir) })
	require.NoError(t, shared.err)
	return shared.host
}

// OwnHost starts a host for one test, which takes some seconds.
func OwnHost(t testing.TB) *stack.Host {
	t.Helper()
	Built(t, stack.PluginBinary)
	h, err := stack.StartHost(t.Context(), HostBinary(t).Path, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(h.Close)
	return h
}

// EmptySite is a fresh mount on h, with nothing written to it.
func EmptySite(t testing.TB, h *stack.Host) *stack.Site {
	t.Helper()
	logStart := len(h.Process.Log())
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the host's log:\n%s", proc.Tail(h.Process.Log()[logStart:]))
		}
	})
	s, err := h.NewSite(t.Context(), fmt.Sprintf("site%d", shared.mounts.Add(1)))
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

// SiteWithoutCA is a fresh mount on h, with config and the default pool.
func SiteWithoutCA(t testing.TB, h *stack.Host) *stack.Site {
	t.Helper()
	s := EmptySite(t, h)
	require.NoError(t, s.Configure(t.Context()))
	return s
}

// Site is a fresh mount on h, ready to sign.
func Site(t testing.TB, h *stack.Host) *stack.Site {
	t.Helper()
	s := SiteWithoutCA(t, h)
	require.NoError(t, s.Ceremony(t.Context()))
	return s
}

// Onboard makes a tenant with its own login.
func Onboard(t testing.TB, s *stack.Site, name string, fields stack.Fields) *stack.Tenant {
	t.Helper()
	tenant, err := s.Onboard(t.Context(), name, fields)
	require.NoError(t, err)
	return tenant
}

// Eventually waits until check returns nil.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	require.NoError(t, wait.For(t.Context(), what, func(context.Context) error { return check() }))
}
