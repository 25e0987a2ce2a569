package delegations

import (
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

func TestTheDSOfAnUnconfirmedZoneStaysAsItIs(t *testing.T) {
	const child = "a." + zone
	record := func(text string) dns.RR {
		rr, err := dns.NewRR(child + " 60 " + text)
		require.NoError(t, err)
		return rr
	}
	ns, working, fresh := record("NS ns1.example.org."), record("DS 1 13 2 AA"), record("DS 2 13 2 BB")
	for name, c := range map[string]struct {
		has, listed []dns.RR
		notes       int
	}{
		"replaced": {[]dns.RR{ns, working}, []dns.RR{ns, fresh}, 1},
		"removed":  {[]dns.RR{ns, working}, []dns.RR{ns}, 1},
		"added":    {[]dns.RR{ns}, []dns.RR{ns, fresh}, 1},
		"the same": {[]dns.RR{ns, working}, []dns.RR{ns, working}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			above := parent{zone: zone, ours: byName{child: c.has}}
			confirmed := listing{records: map[string]byName{zone: {child: c.listed}}}
			unconfirmed := listing{records: confirmed.records, unconfirmed: map[string]bool{child: true}}
			p := newPlan(nil, above, unconfirmed)
			require.Equal(t, c.has, p.wanted[child])
			require.Empty(t, p.stale)
			require.Len(t, p.skipped, c.notes)

			require.Equal(t, c.listed, newPlan(nil, above, confirmed).wanted[child])
			require.NotEqual(t, confirmed.text(zone), unconfirmed.text(zone), "a watch must notice the confirmation")
		})
	}
}
