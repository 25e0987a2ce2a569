package route53

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/fault"
)

const truncated = "<IsTruncated>true</IsTruncated>"

func TestListingNamesWhatIsForeign(t *testing.T) {
	sets := apex +
		setXML("alias."+zone, "A", "<AliasTarget><DNSName>x.</DNSName></AliasTarget>") +
		setXML("alias."+zone, "TXT", "", `"plain"`, `"\160lain"`) +
		setXML("weighted."+zone, "A", "<SetIdentifier>1</SetIdentifier>", "192.0.2.1") +
		setXML("weighted."+zone, "A", "<SetIdentifier>2</SetIdentifier>", "192.0.2.2") +
		setXML("checked."+zone, "A", "<HealthCheckId>1</HealthCheckId>", "192.0.2.1") +
		setXML("flow."+zone, "A", "<TrafficPolicyInstanceId>1</TrafficPolicyInstanceId>", "192.0.2.1") +
		setXML("odd."+zone, "A", "", "192.0.2.1", "what") +
		setXML("new."+zone, "NOVEL", "", "1")
	b, _ := scripted(Options{}, oneZone, setsPage(sets, ""))
	listing, err := b.List(t.Context(), zone)
	require.NoError(t, err)
	require.Equal(t, []backend.Foreign{
		{Name: "alias." + zone, Type: dns.TypeA, What: "an alias"},
		{Name: "weighted." + zone, Type: dns.TypeA, What: "under a routing policy"},
		{Name: "checked." + zone, Type: dns.TypeA, What: "tied to a health check"},
		{Name: "flow." + zone, Type: dns.TypeA, What: "made by a traffic policy"},
		{Name: "odd." + zone, Type: dns.TypeA, What: `one whose value "what" cannot be read`},
		{Name: "new." + zone, What: `of the unknown type "NOVEL"`},
	}, listing.Foreign)
	require.Len(t, listing.Records, 3)
	require.Equal(t, "alias.example.org.\t60\tIN\tTXT\t\"plain\"", listing.Records[2].String())
	require.Equal(t, []string{"ns.example.net."}, listing.NameServers)
}

func TestAPartOfAZoneIsNeverListed(t *testing.T) {
	next := truncated + "<NextRecordName>a.example.org.</NextRecordName><NextRecordType>A</NextRecordType>"
	first := setsPage(apex, next)
	for name, pages := range map[string][]reply{
		"no marker":       {setsPage(apex, truncated)},
		"no type":         {setsPage(apex, truncated+"<NextRecordName>a.example.org.</NextRecordName>")},
		"the same marker": {first, first},
		"an empty body":   {first, ok("")},
		"a web page":      {first, ok("<html><body>Log in</body></html>")},
		"half a page":     {first, ok(first.body[:len(first.body)/2])},
		"a failure":       {first, refusal(500, "InternalFailure", "")},
		"no SOA":          {setsPage("", "")},
	} {
		synctest.Test(t, func(t *testing.T) {
			b, _ := scripted(Options{Patience: time.Second}, append([]reply{oneZone}, pages...)...)
			listing, err := b.List(t.Context(), zone)
			require.Equal(t, fault.KindUnavailable, fault.KindOf(err), "%s: %v", name, err)
			require.Zero(t, listing, name)
		})
	}
}

func TestTheClosestZoneIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, s := scripted(Options{},
			zonesPage(zoneXML("Z1", zone, false), truncated+"<NextMarker>Z2</NextMarker>"),
			zonesPage(zoneXML("Z2", `0\05725.example.org.`, false), ""),
			zonesPage(zoneXML("Z3", "later.example.org.", false), ""))
		for name, want := range map[string]string{"a.0/25." + zone: "0/25." + zone, "later." + zone: zone, zone: zone} {
			found, err := b.FindZone(t.Context(), name)
			require.NoError(t, err)
			require.Equal(t, want, found)
		}
		_, err := b.FindZone(t.Context(), `a\.example.org.`)
		require.ErrorIs(t, err, backend.ErrNoZone)
		require.Len(t, s.times, 2)

		time.Sleep(zonesLifetime)
		found, err := b.FindZone(t.Context(), "later."+zone)
		require.NoError(t, err)
		require.Equal(t, "later."+zone, found)
	})
}

func TestAPartOfTheZonesIsAnError(t *testing.T) {
	for _, page := range []reply{zonesPage(zoneXML("Z1", zone, false), truncated), ok("")} {
		b, _ := scripted(Options{}, page)
		_, err := b.FindZone(t.Context(), zone)
		require.Equal(t, fault.KindUnavailable, fault.KindOf(err), err)
	}
}

func TestZonesOfOneNameNeedAnID(t *testing.T) {
	twins := zonesPage(zoneXML("Z1", zone, false)+zoneXML("Z2", zone, true), "")
	for _, c := range []struct {
		ids  []string
		want string
	}{
		{nil, "give --zone-id exactly one of Z1 (public), Z2 (private)"},
		{[]string{"Z1", "Z2"}, "exactly one of"},
		{[]string{"Z1", "Z9"}, `no hosted zone "Z9"`},
	} {
		b, _ := scripted(Options{ZoneIDs: c.ids}, twins)
		_, err := b.FindZone(t.Context(), "www."+zone)
		require.ErrorContains(t, err, c.want)
		require.Equal(t, fault.KindUsage, fault.KindOf(err))
	}

	b, _ := scripted(Options{ZoneIDs: []string{"/hostedzone/Z2"}}, twins, setsPage(apex, ""))
	listing, err := b.List(t.Context(), zone)
	require.NoError(t, err)
	require.Empty(t, listing.NameServers, "those of a private zone do not answer")
}
