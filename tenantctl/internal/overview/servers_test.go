package overview

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/api/feed"
)

func TestOnlyServersThatServeSpeakForAPool(t *testing.T) {
	now := time.Now()
	report := func(name string, state api.ServerState, age time.Duration, lag int) api.Server {
		peers := []feed.PeerLag{{Name: "ns2", ZonesBehind: 1, Seconds: lag}, {Name: "ns2", Tenant: "tdemo", ZonesBehind: 1, Seconds: 9000}}
		health := feed.NewHealth(peers, []feed.Usage{{Tenant: "tdemo", Limit: "max_records", Used: lag, Max: 10}})
		return api.Server{Name: name, State: state, LastPoll: now.Add(-age), Health: &health}
	}
	var s Site
	s.addPool("a", []api.Server{
		report("retired", api.ServerHeldBack, time.Hour, 7000), report("one", api.ServerServing, time.Minute, 400),
		report("two", api.ServerServing, 0, 9), {Name: "old", State: api.ServerServing, LastPoll: now},
	}, now)
	s.addPool("b", []api.Server{report("new", api.ServerHeldBack, 0, 8000)}, now)

	require.Equal(t, []string{
		"pool a: peer ns2 is 6m40s behind",
		"pool b: new holds back, and answers SERVFAIL",
		"pool b: no DNS server that serves it has polled in the last 5 minutes",
	}, s.Problems)
	require.Equal(t, Silent, s.Servers[0].State)
	require.False(t, s.Servers[3].ReportsHealth)
	require.Equal(t, []int{2, 2}, []int{len(s.Peers), s.PeerCount})
	require.Equal(t, []Usage{{feed.Usage{Tenant: "tdemo", Limit: "max_records", Used: 9, Max: 10}, "a"}}, s.NearLimit)
}
