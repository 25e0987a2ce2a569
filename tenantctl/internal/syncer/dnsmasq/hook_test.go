package dnsmasq

import (
	"os"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session/sessiontest"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// call runs the script once, and reports whether it started the background process.
func call(t *testing.T, s *session.Session, args ...string) (hook *Hook, result syncer.Result, retrying bool) {
	t.Helper()
	event, err := ParseEvent(args, func(string) string { return "" })
	require.NoError(t, err)
	hook, err = NewHook(s, syncer.Options{Subdomain: "dhcp", NoPTR: true})
	require.NoError(t, err)
	hook.StartRetry = func(*os.File) error {
		retrying = true
		return nil
	}
	result, err = hook.Handle(t.Context(), event)
	require.NoError(t, err)
	return hook, result, retrying
}

func TestALeaseGetsItsNameAndLosesIt(t *testing.T) {
	s, server := sessiontest.New(t)
	s.DryRun = true
	_, planned, _ := call(t, s, "add", macA, "10.0.0.1", "web")
	saved, err := os.ReadDir(s.Settings.StateDir)
	require.NoError(t, err)
	require.Empty(t, saved)
	require.Empty(t, server.Records())

	s.DryRun = false
	_, done, retrying := call(t, s, "add", macA, "10.0.0.1", "web")
	require.Equal(t, planned, done)
	require.False(t, retrying)
	require.Contains(t, server.Records(), "web.dhcp A 10.0.0.1")

	call(t, s, "del", macA, "10.0.0.1", "web")
	require.Empty(t, server.Records())
}

func TestAFailedEventIsPublishedInTheBackgroundAsItsLatestEventHasIt(t *testing.T) {
	s, server := sessiontest.New(t)
	server.JudgeUpdates(func(*dns.Msg) int { return dns.RcodeServerFailure })
	call(t, s, "add", macA, "10.0.0.1", "web")
	call(t, s, "del", macA, "10.0.0.1", "web")
	hook, result, retrying := call(t, s, "add", macA, "10.0.0.2", "web")
	require.Equal(t, fault.KindUnavailable, fault.KindOf(result.Err()))
	require.True(t, retrying)

	server.JudgeUpdates(nil)
	var rounds []syncer.Result
	require.NoError(t, hook.Retry(t.Context(), RetryOptions{
		LoadSettings: func() (settings.Settings, error) { return s.Settings, nil },
		Report:       func(round syncer.Result) { rounds = append(rounds, round) },
	}))
	require.Len(t, rounds, 1)
	require.Contains(t, server.Records(), "web.dhcp A 10.0.0.2")
	require.NotContains(t, server.Records(), "web.dhcp A 10.0.0.1")
}
