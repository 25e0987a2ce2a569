package delegations

import (
	"context"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
)

// limitedService stands for a service with narrow rules, in a dry run.
type limitedService struct {
	backend.Backend
	records []dns.RR
}

func (s limitedService) List(context.Context, string) (backend.Listing, error) {
	return backend.Listing{Records: s.records}, nil
}

func (limitedService) Rules() backend.Rules {
	return backend.Rules{Types: []uint16{dns.TypeA, dns.TypeNS, dns.TypeTXT}, OneTTLPerName: true}
}

func TestAPlanKeepsToWhatAServiceStores(t *testing.T) {
	const child, host = "a." + zone, "ns1." + zone
	record := func(text string) dns.RR {
		rr, err := dns.NewRR(text)
		require.NoError(t, err)
		return rr
	}
	service := limitedService{records: []dns.RR{record(host + ` 900 TXT "someone else's"`)}}
	publisher := &records.Publisher{Service: records.NewService(service, "limited", ""), Zones: []string{zone}}
	listed := listing{records: map[string]byName{zone: {
		child: {record(child + " 60 NS " + host), record(child + " 60 DS 1 13 2 AA"), record(child + " 60 DS 2 13 2 BB")},
		host:  {record(host + " 60 A 192.0.2.1")},
	}}}
	keeper := &Keeper{session: &session.Session{DryRun: true}, options: Options{Owner: "site"}, settled: map[string]settled{}}
	var result syncer.Result
	require.NoError(t, keeper.keep(t.Context(), publisher, zone, listed, &result))

	var changes []string
	for _, change := range result.Changes {
		if change.TTL != markerTTL {
			changes = append(changes, change.String())
		}
	}
	require.Equal(t, []string{"add " + host + " 900 A 192.0.2.1", "add " + child + " 60 NS " + host}, changes)
	require.Equal(t, []syncer.Note{{Name: child, Reason: "the service cannot store its DS records"}}, result.Skipped)
	require.Empty(t, result.Conflicts)
}
