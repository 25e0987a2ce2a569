package overview

import (
	"context"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/api/feed"
)

const (
	// maxSilence is far more than the 10 s between two polls, because a Corefile may set a longer refresh.
	maxSilence = 5 * time.Minute
	// maxLag is how long a peer of a whole pool may lack a change.
	maxLag = 5 * time.Minute
)

// Silent is the state of a server that has stopped polling. What it last said may no longer be so.
const Silent api.ServerState = "silent"

// Server is a DNS server of one pool.
type Server struct {
	Pool     string          `json:"pool"`
	Name     string          `json:"name"`
	Version  string          `json:"version"`
	State    api.ServerState `json:"state"`
	LastPoll time.Time       `json:"last_poll"`
	// ReportsHealth is false for a server that has not told of its peers and its tenants' records.
	ReportsHealth bool `json:"reports_health"`
}

// Peer is a secondary of one pool.
type Peer struct {
	Pool string `json:"pool"`
	feed.PeerLag
}

func (s *Site) gatherPools(ctx context.Context, client *api.Client) error {
	pools, err := client.Pools().List(ctx)
	if err != nil {
		return err
	}
	if len(pools) == 0 {
		s.problem("there is no pool")
	}
	for _, pool := range pools {
		reports, err := client.Pools().Servers(ctx, pool)
		if err != nil {
			return err
		}
		s.addPool(pool, reports.Servers, time.Now())
		if err := s.gatherSigning(ctx, client, pool); err != nil {
			return err
		}
	}
	return nil
}

// addPool counts a silent server as no problem while another serves, since a retired one stays listed for 30 days.
func (s *Site) addPool(pool string, reports []api.Server, now time.Time) {
	var serving []api.Server
	for _, report := range reports {
		server := Server{pool, report.Name, report.Version, report.State, report.LastPoll, report.Health != nil}
		switch {
		case now.Sub(report.LastPoll) > maxSilence:
			server.State = Silent
		case report.State == api.ServerHeldBack:
			s.problem("pool %s: %s holds back, and answers SERVFAIL", pool, report.Name)
		default:
			serving = append(serving, report)
		}
		s.Servers = append(s.Servers, server)
	}
	if len(serving) == 0 {
		s.problem("pool %s: no DNS server that serves it has polled in the last %.0f minutes", pool, maxSilence.Minutes())
	}
	s.addHealth(pool, serving)
}

// addHealth takes each peer's longest lag at any of a pool's servers. They share one store, so any of them knows the records.
func (s *Site) addHealth(pool string, serving []api.Server) {
	serving = slices.DeleteFunc(serving, func(server api.Server) bool { return server.Health == nil })
	if len(serving) == 0 {
		return
	}
	latest := slices.MaxFunc(serving, func(a, b api.Server) int { return a.LastPoll.Compare(b.LastPoll) }).Health
	s.addNearLimits(pool, latest.NearLimit, latest.NearLimitCount)

	var lags []feed.PeerLag
	for _, server := range serving {
		lags = append(lags, server.Health.Peers...)
	}
	slices.SortFunc(lags, feed.LongestLagFirst)
	seen := map[[2]string]bool{}
	for _, lag := range lags {
		id := [2]string{lag.Tenant, lag.Name}
		if seen[id] {
			continue
		}
		seen[id] = true
		s.Peers = append(s.Peers, Peer{pool, lag})
		if behind := time.Duration(lag.Seconds) * time.Second; lag.Tenant == "" && behind > maxLag {
			s.problem("pool %s: peer %s is %s behind", pool, lag.Name, behind)
		}
	}
	s.PeerCount += max(latest.PeerCount, len(seen))
}
