package recordset

import (
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var zones = []string{"t.example.net.", "2.0.192.in-addr.arpa.", "shop.example."}

func at(name string, rrtype uint16, lines ...string) set {
	return set{zones: zones, name: name, rrtype: rrtype, lines: lines}
}

func TestEachSpellingOfANameGivesOneName(t *testing.T) {
	for written, want := range map[string]string{
		"@": "t.example.net.", "API": "api.t.example.net.", "api.T.example.net": "api.t.example.net.",
		"www.shop.example": "www.shop.example.", "*.Bücher": "*.xn--bcher-kva.t.example.net.",
		"_sip._tcp.straße": "_sip._tcp.xn--strae-oqa.t.example.net.",
	} {
		got, err := fullName(zones, written)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, written := range []string{" ", "a b", "a..b", "www.other.example.", "192.0.2.1", "ü b"} {
		_, err := fullName(zones, written)
		assert.Error(t, err, written)
	}
}

func TestOnlyAnotherMeaningIsAChange(t *testing.T) {
	long := strings.Repeat("k", 300)
	for _, c := range []struct {
		name          string
		rrtype        uint16
		config, state string
		same          bool
	}{
		{"a.t.example.net.", dns.TypeAAAA, "2001:DB8:0::0001\n", "2001:db8::1", true},
		{"a.t.example.net.", dns.TypeCNAME, "Bücher", "xn--bcher-kva.t.example.net.", true},
		{"a.shop.example.", dns.TypeMX, "10  @", "10 shop.example.", true},
		{"a.shop.example.", dns.TypeMX, "10 mail", "10 mail.t.example.net.", false},
		{"1.2.0.192.in-addr.arpa.", dns.TypePTR, "api", "api.t.example.net.", true},
		{"a.t.example.net.", dns.TypeSSHFP, "1 1 " + strings.Repeat("ab", 20), "1 1 " + strings.Repeat("AB", 20), true},
		{"a.t.example.net.", dns.TypeHTTPS, "1 . port=443 alpn=h2", `1 . alpn="h2" port="443"`, true},
		{"a.t.example.net.", dns.TypeTXT, `"a b"`, "a b", true},
		{"a.t.example.net.", dns.TypeTXT, long, `"` + long[:100] + `" "` + long[100:] + `"`, true},
		{"a.t.example.net.", dns.TypeTXT, `"` + long[:255] + `" "` + long[255:] + `"`, long, true},
		{"a.t.example.net.", dns.TypeTXT, `"a=1" "b=2"`, "a=1b=2", false},
		{"a.t.example.net.", dns.TypeTXT, "A", "a", false},
	} {
		assert.Equal(t, c.same, at(c.name, c.rrtype, c.config).means(at(c.name, c.rrtype, c.state)), "%q and %q", c.config, c.state)
	}
}

func TestDriftKeepsTheSpellingOfWhatStays(t *testing.T) {
	s := at("a.t.example.net.", dns.TypeMX)
	there, err := s.parse([]string{"10 mail", "30 new"}, nil)
	require.NoError(t, err)
	require.Equal(t, []string{"10 MAIL", "30 new.t.example.net."}, s.spell(there, []string{"10 MAIL", "20 gone"}))
}

func FuzzAnIDIsReadBackAsItWasWritten(f *testing.F) {
	for _, seed := range []string{"api/A", "@/MX@edge", "t:5.0/26.2.0.192.in-addr.arpa./PTR", "api", "/", ":/@"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parseID(text)
		if err != nil {
			require.ErrorContains(t, err, "NAME/TYPE")
			return
		}
		again, err := parseID(parsed.String())
		require.NoError(t, err)
		require.Equal(t, parsed, again)
	})
}
