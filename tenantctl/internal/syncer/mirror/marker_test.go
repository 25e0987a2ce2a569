package mirror

import (
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

const zone = "tdemo.example.net."

// parse reads lines of a zone file whose origin is the zone.
func parse(t *testing.T, lines ...string) []dns.RR {
	t.Helper()
	parser := dns.NewZoneParser(strings.NewReader("$TTL 300\n"+strings.Join(lines, "\n")+"\n"), zone, "")
	var rrs []dns.RR
	for rr, ok := parser.Next(); ok; rr, ok = parser.Next() {
		rrs = append(rrs, rr)
	}
	require.NoError(t, parser.Err())
	return rrs
}

// Targets hold markers of this form, so a later release must make the same.
func TestAMarkerKeepsItsForm(t *testing.T) {
	for record, want := range map[string]string{
		"www 60 A 192.0.2.1": `9ab602eeb2aed3802bae._tenantctl 3600 TXT "tenantctl-mirror=1 owner=one A www.tdemo.example.net."`,
		"*.apps CNAME Www.Example.ORG.": `e62129c3d7bf0888d154._tenantctl 3600 TXT ` +
			`"tenantctl-mirror=1 owner=one CNAME *.apps.tdemo.example.net."`,
	} {
		require.Equal(t, parse(t, want)[0].String(), markerFor("one", parse(t, record)[0]).record(zone).String())
	}
}

func TestTheLongestNameHasAMarker(t *testing.T) {
	name := strings.Repeat(strings.Repeat("a", 58)+".", 4) + zone
	require.Len(t, name, maxNameLength)
	made := markerFor(strings.Repeat("o", 63), parse(t, name+" TXT x")[0])
	require.Len(t, made.record(zone).Header().Name, markerRoom+len(zone))
	read, ok := markerIn(zone, made.record(zone))
	require.True(t, ok)
	require.Equal(t, made, read)
}

func FuzzAMarkerIsWhatItsWriterMakesAndStaysInTheZone(f *testing.F) {
	const label = "0123456789abcdef0123._tenantctl."
	f.Add(label, "tenantctl-mirror=1 owner=one A www."+zone)
	f.Add(label, "tenantctl-mirror=1 owner=one A www.example.net.")
	f.Add(label, `tenantctl-mirror=1 owner=one A www\.`+zone)
	f.Add(label, "tenantctl-mirror=1 owner=one A www."+zone+"\n")
	f.Add(label+"child.", "tenantctl-mirror=1 owner=one NSAP-PTR *."+zone)
	f.Fuzz(func(t *testing.T, labels, text string) {
		rr := records.TXT(labels+zone, text, markerTTL)
		m, ok := markerIn(zone, rr)
		if !ok {
			return
		}
		again := m.record(zone).(*dns.TXT)
		require.Equal(t, rr.Hdr.Name, again.Hdr.Name)
		require.Equal(t, text, rfc2136.Text(again))
		require.True(t, strings.HasSuffix("."+m.name, "."+zone), m.name)
		require.NotContains(t, m.name, `\`)
		require.True(t, looksLikeMarker(rr) && isReserved(rr.Hdr.Name), "a tenant could forge it")
	})
}
