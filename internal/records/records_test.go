package records

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

const zone = "t.site.example.net."

func TestANameIsRelativeOnlyWhereItCannotBeMeantAsFull(t *testing.T) {
	p := Publisher{Zones: []string{zone, "2.0.192.in-addr.arpa."}}
	for text, want := range map[string]string{
		"@": zone, "API": "api." + zone, "api.T.site.example.net": "api." + zone, "api." + zone: "api." + zone,
		"api.dev": "api.dev." + zone, "br0.gw": "br0.gw." + zone, "*.apps.ocp4": "*.apps.ocp4." + zone,
		"1.2.0.192.in-addr.arpa": "1.2.0.192.in-addr.arpa.",
	} {
		name, err := p.Name(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, name)
	}
	for _, text := range []string{
		"api.", "example.org", "example.de", "www.example.dev", "db.corp.internal", "api.other.site.example.net", "xt.site.example.net",
		"1.3.0.192.in-addr.arpa", "", ".", "a..b", ".a", "a b", "a\nb", "\u212aey", "192.0.2.1",
		strings.Repeat("a", 64), strings.Repeat("a.", 120) + "a",
	} {
		_, err := p.Name(text)
		assert.Equal(t, fault.KindUsage, fault.KindOf(err), "%q", text)
	}
}

func FuzzANameThatIsAcceptedLiesInAZoneAndCanBeSent(f *testing.F) {
	for _, seed := range []string{"api", "@", "*.a", "x." + zone, strings.Repeat("a.", 117) + "a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, err := (&Publisher{Zones: []string{zone}}).Name(text); err == nil {
			assert.True(t, dns.IsSubDomain(zone, name))
			_, err = normal(TXT(name, "", 0))
			assert.NoError(t, err)
		}
	})
}

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"", `"a" \; \123 \`, "\x00\n\xff", strings.Repeat("é", 300), strings.Repeat(`\`, 600)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = text[:min(len(text), 60000)]
		rr, err := normal(TXT(zone, text, 0))
		require.NoError(t, err)
		assert.Equal(t, text, rfc2136.Text(rr.(*dns.TXT)))
		for _, part := range TXT(zone, text, 0).Txt {
			assert.True(t, utf8.ValidString(part) || !utf8.ValidString(text), "a character is cut in two")
		}
	})
}

// emptyZone is a draft that needs no server.
func emptyZone(t *testing.T) *Draft {
	d := (&Publisher{Zones: []string{zone}}).draft(t.Context())
	d.takeIn(zone, nil)
	return d
}

func TestANameAndItsUnderscoreChildrenShareAMessageThatFits(t *testing.T) {
	d := emptyZone(t)
	const hosts = 2000
	for i := range hosts {
		require.NoError(t, d.Add(Address(fmt.Sprintf("h%d.%s", i, zone), netip.MustParseAddr("192.0.2.1"), KeepTTL)))
	}
	for i := range hosts {
		require.NoError(t, d.Add(TXT(fmt.Sprintf("_owner.h%d.%s", i, zone), "me", KeepTTL)))
	}
	messages, err := d.compile(func(dns.RR) bool { return false })
	require.NoError(t, err)
	require.Greater(t, len(messages), 1)
	changes := 0
	for _, message := range messages {
		m := message.content(func(dns.RR) bool { return false })
		assert.LessOrEqual(t, rfc2136.Message(zone, m.Group).Len(), maxBytes)
		perHost := map[string]int{}
		for _, c := range m.changes {
			perHost[strings.TrimPrefix(c.rr.Header().Name, "_owner.")]++
		}
		assert.Len(t, m.changes, 2*len(perHost))
		changes += len(m.changes)
	}
	assert.Equal(t, 2*hosts, changes)
}

func TestANameThatFitsNoMessageIsRefusedBeforeAnythingIsSent(t *testing.T) {
	d := emptyZone(t)
	text := TXT(zone, strings.Repeat("a", 40000), KeepTTL)
	require.NoError(t, d.Add(text, &dns.SPF{Hdr: Header(zone, dns.TypeSPF, KeepTTL), Txt: text.Txt}))
	_, err := d.compile(func(dns.RR) bool { return false })
	assert.ErrorContains(t, err, "spread the records over more names")
}
