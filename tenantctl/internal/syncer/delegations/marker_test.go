package delegations

import (
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/records"
)

const zone = "example.net."

// Parents hold markers of this form, so every release must read them.
func TestOnlyARecordWithTheOwnersMarkerIsOurs(t *testing.T) {
	var all []dns.RR
	for line := range strings.Lines(`a.example.net. 60 NS NS1.example.net.
		a.example.net. 60 NS ns2.example.net.
		b.example.net. 60 NS ns1.example.net.
		c.example.net. 60 NS ns1.example.net.
		example.net. 60 A 192.0.2.1
		a._tenantctl.example.net. 60 TXT "tenantctl-sync=1 owner=site NS ns1.example.net."
		b._tenantctl.example.net. 60 TXT "tenantctl-sync=1 owner=site2 NS ns1.example.net."
		c.example.net. 60 TXT "tenantctl-sync=1 owner=site NS ns1.example.net."
		_tenantctl.example.net. 60 TXT "tenantctl-sync=1 owner=site A 192.0.2.1"`) {
		rr, err := dns.NewRR(strings.TrimSpace(line))
		require.NoError(t, err)
		all = append(all, rr)
	}
	p := readParent(zone, "site", all)
	require.Equal(t, byName{"a." + zone: all[:1], zone: all[4:5]}, p.ours)
	require.Equal(t, map[string]string{"b." + zone: "site2"}, p.otherOwners)
}

func FuzzAMarkerThatIsReadIsWrittenTheSame(f *testing.F) {
	f.Add("tenantctl-sync=1 owner=site NS ns1.example.net.")
	f.Add("tenantctl-sync=1 owner=site CNAME " + strings.Repeat(`a\.`, 100))
	f.Add("tenantctl-sync=1 owner=")
	f.Fuzz(func(t *testing.T, text string) {
		txt := records.TXT(markerName(zone, "a."+zone), text, markerTTL)
		if m, ok := markerIn(zone, txt); ok {
			require.Equal(t, txt, m.record(zone))
		}
	})
}
