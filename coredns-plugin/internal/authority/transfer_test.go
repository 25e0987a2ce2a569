package authority

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/peers"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// snapshot is a transfer of the test zone that has given back its place.
func (s *server) snapshot(k feed.Key) *peers.Transfer {
	m, key := s.admit(k, new(dns.Msg).SetAxfr(origin))
	transfer, refused := s.Peers.BeginTransfer(m.Name, views.Asker{Key: key, Source: client})
	require.Nil(s.t, refused)
	transfer.End(false)
	return transfer
}

func TestIncrementsLeadFromAnyEarlierVersionToTheSnapshot(t *testing.T) {
	s, tenant := populated(t)
	random := rand.New(rand.NewPCG(3, 4))
	var versions []*peers.Transfer
	for range 60 {
		versions = append(versions, s.snapshot(tenant.Keys[0]))
		var lines []string
		for range 3 {
			verb := []string{"add", "add", "del"}[random.IntN(3)]
			lines = append(lines, fmt.Sprintf("%s h%d %d TXT %d", verb, random.IntN(3), random.IntN(2), random.IntN(3)))
		}
		require.Equal(t, "ok", s.send(tenant.Keys[0], origin, lines...))
	}

	for range 200 {
		from, to := versions[random.IntN(30)].Zone, versions[30+random.IntN(30)]
		if from == to.Zone {
			continue
		}
		// As a secondary does it: each SOA turns from deleting to adding or back, and both must be exact.
		has := slices.Collect(from.Transfer())[1:]
		records := slices.Collect(journal.Increments(to.Zone, to.Since(from.Head().Serial())))
		adding := true
		for _, rr := range records[1 : len(records)-1] {
			adding = adding != (rr.Type == dns.TypeSOA)
			require.Equal(t, !adding, slices.Contains(has, rr))
			has = slices.DeleteFunc(has, func(o zone.RR) bool { return o == rr })
			if adding {
				has = append(has, rr)
			}
		}
		require.ElementsMatch(t, slices.Collect(to.Zone.Transfer())[1:], has)
	}
}

func TestThereAreNoIncrementsPastTheJournalOrAChangeOfTheSOA(t *testing.T) {
	s, tenant := populated(t)
	key, first := tenant.Keys[0], s.serial()
	assert.Len(t, s.snapshot(key).Since(first-1), 1)
	assert.Empty(t, s.snapshot(key).Since(first-2), "before the zone was made")

	text := strings.Repeat(" "+strings.Repeat("x", 250), 200)
	for i := range store.JournalBytes/len(text) + 2 {
		require.Equal(t, "ok", s.send(key, origin, fmt.Sprint("add h", i, " TXT", text)))
	}
	last := s.serial()
	assert.Empty(t, s.snapshot(key).Since(first))
	assert.Len(t, s.snapshot(key).Since(last-5), 5)

	page := s.page("")
	page.Pool.Retry++
	require.NoError(t, s.take(page))
	require.Equal(t, "ok", s.send(key, origin, "del www"))
	assert.Empty(t, s.snapshot(key).Since(last))
	assert.Len(t, s.snapshot(key).Since(last+1), 1)
}
