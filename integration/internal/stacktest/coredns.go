package stacktest

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// StoppedCoreDNS prepares a DNS server for a site, and leaves starting it to the test. Unless config says otherwise it
// polls four times a second.
func StoppedCoreDNS(t testing.TB, s *stack.Site, config stack.CoreDNSConfig) *stack.CoreDNS {
	t.Helper()
	Built(t, stack.CoreDNSBinary)
	config.Refresh = cmp.Or(config.Refresh, 250*time.Millisecond)
	c, err := s.NewCoreDNS(t.TempDir(), config)
	require.NoError(t, err)
	t.Cleanup(func() {
		c.Close()
		if t.Failed() && c.Process != nil {
			t.Logf("CoreDNS's log:\n%s", proc.Tail(c.Process.Log()))
		}
	})
	return c
}

// CoreDNS starts a DNS server for a site, and returns once it has read the feed.
func CoreDNS(t testing.TB, s *stack.Site, config stack.CoreDNSConfig) *stack.CoreDNS {
	t.Helper()
	c := StoppedCoreDNS(t, s, config)
	require.NoError(t, c.Start(t.Context()))
	require.NoError(t, c.WaitFirstPoll(t.Context()))
	return c
}

// Port reserves a port until the test ends.
func Port(t testing.TB) *port.Port {
	t.Helper()
	p, err := port.Reserve()
	require.NoError(t, err)
	t.Cleanup(p.Release)
	return p
}
