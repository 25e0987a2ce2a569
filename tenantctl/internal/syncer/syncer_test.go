package syncer

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session/sessiontest"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

// list is a source of hosts that are written as NAME=ADDRESS.
type list struct {
	hosts string
	err   error
}

func (*list) Info() Info { return Info{Kind: "list"} }

func (l *list) Read(context.Context) (hosts []Host, err error) {
	for word := range strings.FieldsSeq(l.hosts) {
		name, address, _ := strings.Cut(word, "=")
		hosts = append(hosts, Host{Name: name, Addrs: []netip.Addr{netip.MustParseAddr(address)}})
	}
	return hosts, l.err
}

func oneRound(t *testing.T, s *session.Session, source list) Result {
	t.Helper()
	syncer, err := New(s, &source, Options{Owner: "me", TTL: 60})
	require.NoError(t, err)
	return syncer.Round(t.Context())
}

func withoutMarkers(server *sessiontest.Server) []string {
	return slices.DeleteFunc(server.Records(), func(line string) bool { return strings.Contains(line, markerTag) })
}

func TestARoundFollowsTheSourceAsItsDryRunSaid(t *testing.T) {
	s, server := sessiontest.New(t)
	for _, step := range []struct {
		hosts string
		want  []string
	}{
		{"a=192.0.2.1 b=192.0.2.2", []string{"1 PTR a", "2 PTR b", "a A 192.0.2.1", "b A 192.0.2.2"}},
		{"a=192.0.2.3", []string{"3 PTR a", "a A 192.0.2.3"}},
	} {
		before := server.Records()
		s.DryRun = true
		planned := oneRound(t, s, list{hosts: step.hosts})
		require.Equal(t, before, server.Records())
		s.DryRun = false
		done := oneRound(t, s, list{hosts: step.hosts})
		require.NoError(t, done.Err())
		require.ElementsMatch(t, planned.Changes, done.Changes)
		require.Equal(t, step.want, withoutMarkers(server))
		require.False(t, oneRound(t, s, list{hosts: step.hosts}).Changed())
	}
}

func TestASourceThatIsUnreadableOrEmptyDeletesNothing(t *testing.T) {
	s, server := sessiontest.New(t)
	require.NoError(t, oneRound(t, s, list{hosts: "a=192.0.2.1"}).Err())
	before := server.Records()
	require.ErrorContains(t, oneRound(t, s, list{err: errors.New("unreadable")}).Err(), "unreadable")
	require.ErrorContains(t, oneRound(t, s, list{}).Err(), "--allow-empty")
	require.Equal(t, before, server.Records())
}

func refuseName(name string) func(*dns.Msg) int {
	return func(update *dns.Msg) int {
		if slices.ContainsFunc(update.Ns, func(rr dns.RR) bool { return rr.Header().Name == name }) {
			return dns.RcodeRefused
		}
		return dns.RcodeSuccess
	}
}

func TestANameThatCannotBePublishedHoldsUpNoOther(t *testing.T) {
	s, server := sessiontest.New(t)
	_, err := s.Apply(t.Context(), records.Add{Name: "taken", Data: []string{"10.0.0.9"}})
	require.NoError(t, err)
	server.JudgeUpdates(refuseName("refused.lab.test."))

	result := oneRound(t, s, list{hosts: "a=10.0.0.1 refused=10.0.0.2 taken=10.0.0.3 b_ad=10.0.0.4 z=10.0.0.5"})
	require.Equal(t, []string{"a A 10.0.0.1", "taken A 10.0.0.9", "z A 10.0.0.5"}, withoutMarkers(server))
	require.Equal(t, fault.KindRefused, fault.KindOf(result.Err()))
	require.ErrorContains(t, result.Err(), "refused.lab.test.: ")
	require.Regexp(t, "^skipped b_ad: .*\nconflict at taken.lab.test.: .*$", strings.Join(result.Notes(), "\n"))
}

func TestAWatchLogsAProblemOnceAndThenItsEnd(t *testing.T) {
	s, server := sessiontest.New(t)
	var log []string
	s.Progress = func(line string) { log = append(log, line) }
	source := &list{err: errors.New("the source is away")}
	syncer, err := New(s, source, Options{Owner: "me"})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	signals := make(chan os.Signal, 1)
	rounds := 0
	require.NoError(t, syncer.Watch(ctx, WatchOptions{Interval: time.Hour, Signals: signals, Report: func(Result) {
		rounds++
		switch rounds {
		case 3:
			*source = list{hosts: "a=10.0.0.1"}
		case 5:
			stop()
			return
		}
		signals <- os.Interrupt
	}}))
	require.Equal(t, []string{"watching as owner me", "the source is away", "working again"}, log)
	require.Equal(t, []string{"a A 10.0.0.1"}, withoutMarkers(server))
}

func TestTheDefaultOwnerDiffersForEachPlaceAndZone(t *testing.T) {
	owner := func(place string, zones ...string) string {
		name, err := Owner(settings.Settings{Zones: zones}, Info{Kind: "list", Place: place}, "")
		require.NoError(t, err)
		return name
	}
	require.Regexp(t, ownerForm, owner("a"))
	require.NotEqual(t, owner("a"), owner("b"))
	require.NotEqual(t, owner("a", "one.test"), owner("a", "two.test"))
	require.Equal(t, owner("a", "one.test"), owner("a", "ONE.test."))
	_, err := Owner(settings.Settings{}, Info{}, "../x")
	require.ErrorContains(t, err, "lower-case letters")
}
