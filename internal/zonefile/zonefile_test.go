package zonefile

import (
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/rrtype"
)

const zone = "example.org."

func TestAMistakeNamesItsLineAndCause(t *testing.T) {
	for line, cause := range map[string]string{
		"www.example.com. A 192.0.2.1":              "outside the zone",
		"xexample.org. A 192.0.2.1":                 "outside the zone",
		"$include /etc/passwd":                      "is not supported",
		"$GENERATE 1-9 h$ A 192.0.2.$":              "is not supported",
		"#old A 192.0.2.1":                          "starts with a semicolon",
		"# a remark":                                "starts with a semicolon",
		"www A 192.0.2.300":                         "192.0.2.300",
		"www A":                                     "",
		"www 300":                                   "",
		"www":                                       "",
		"www TXT ":                                  "no data",
		"www CH TXT x":                              "only IN",
		"www 3000000000 A 192.0.2.1":                "TTL is over",
		"wéb A 192.0.2.1":                           "xn--",
		"www CNAME wéb":                             "xn--",
		"www CNAME mail\x1b[0m":                     "control character",
		"www CNAME é b":                             "xn--",
		"www TXT “a b”":                             "typographic quote",
		"www CAA 0 issue “a”":                       "typographic quote",
		"www HINFO ‘a’ b":                           "typographic quote",
		"www HTTPS 1 . alpn=„h2“":                   "typographic quote",
		"www URI 1 1 «a»":                           "typographic quote",
		`www TXT "a b”`:                             "typographic quote",
		`www TXT "“a b”"`:                           "typographic quote",
		"www TXT \x93a\x94":                         "not UTF-8",
		"www\u00a0A 192.0.2.1":                      "no-break space",
		"\u00a0 A 192.0.2.1":                        "no-break space",
		"www A 192.0.2.1\u200b":                     "zero-width space",
		"\ufeffwww A 192.0.2.1":                     "invisible character",
		"www TXT a\u00adb":                          "invisible character",
		"```":                                       "Markdown fence",
		"a TXT \"one\nwww A 192.0.2.1\nb TXT \"two": "ends inside quotes",
		"example.com 1 SOA a b 1 1 1 1 1":           "the SOA is that of",
		"www.example.org A 192.0.2.1":               "could be www.example.org. or",
		"$ORIGIN example.org":                       "could be example.org. or",
		"www CNAME pages.dev":                       "could be pages.dev. or",
		"www HTTPS 1 cdn.example.com":               "could be cdn.example.com. or",
		`www CAA 0 is-sue "a"`:                      "letters and digits",
		`www HTTPS 1 . mandatory=port`:              "mandatory lists only",
		`www NAPTR 1 1 u sip "!(a!b!" .`:            "POSIX substitution",
		`www RP \# 2 00c0`:                          "form of its type",
		`www TYPE250 \# 0`:                          "not a type of record",
	} {
		_, err := Read("ok A 192.0.2.1\n; remark\n"+line, zone, DotlessIsError)
		if assert.ErrorContains(t, err, cause, line) {
			assert.ErrorContains(t, err, "line 3: ", line)
		}
	}
}

func TestAFileThatIsCutShortIsAnError(t *testing.T) {
	for _, text := range []string{`www TXT "a`, "www TXT ( a", "www MX 10", "www SRV 0 0 1", "www (", "www 300 IN ", "www CAA 0 issue"} {
		_, err := Read(text, zone, DotlessIsError)
		assert.Error(t, err, text)
	}
}

func TestWhatMayNotBeMeantGetsANote(t *testing.T) {
	f, err := Read("@ 60 NS ns.\na 60 A 192.0.2.1\na 90 A 192.0.2.2\nb 60 TXT \"v=spf1\u00a0-all\"\n", zone, DotlessIsError)
	require.NoError(t, err)
	assert.Regexp(t, `^skipped .*1 NS\nline 3: a set has one TTL.*\nline 4: .*no-break space.*$`, strings.Join(f.Notes(), "\n"))
	assert.EqualValues(t, 60, f.Records[1].Header().Ttl)
}

func read(t *testing.T, text string, dotless Dotless) (*File, string) {
	t.Helper()
	f, err := Read(text, zone, dotless)
	require.NoError(t, err, text)
	var records []string
	for _, rr := range f.Records {
		records = append(records, strings.Join(strings.Fields(rr.String()), " "))
	}
	return f, strings.Join(records, "; ")
}

func TestAFileIsReadAsBINDReadsIt(t *testing.T) {
	for text, want := range map[string]string{
		"@ SOA a. b. (6 900 600 86400 3600)\npc 0 TXT a\nwww TXT b": "" +
			`pc.example.org. 0 IN TXT "a"; www.example.org. 3600 IN TXT "b"`,
		"@ 5 SOA a. b. 6 9 6 8 3600\npc 0 TXT a\nwww TXT b": `pc.example.org. 0 IN TXT "a"; www.example.org. 0 IN TXT "b"`,
		"t 1 HTTPS 1 . (\nalpn=h2\nport=8443\n)":            `t.example.org. 1 IN HTTPS 1 . alpn="h2" port="8443"`,
		"@ 1 IPSECKEY 1 0 2 . AAAA\n TXT a":                 `example.org. 1 IN IPSECKEY 1 0 2 . AAAA; example.org. 1 IN TXT "a"`,
		"@ 1 TXT \"a\\\nb\"":                                `example.org. 1 IN TXT "a\010b"`,
		"$ORIGIN .\nexample.org 1 MX 1 mx.example.net":      "example.org. 1 IN MX 1 mx.example.net.",
		"@ 1 MX 1 mail.site1":                               "example.org. 1 IN MX 1 mail.site1.example.org.",
	} {
		_, got := read(t, text, DotlessIsError)
		assert.Equal(t, want, got)
	}
}

func TestAnSOAIsReadInEachOfCloudflaresForms(t *testing.T) {
	for _, start := range []string{"example.org", "Example.ORG.", "@", "$ORIGIN example.org.\nexample.org"} {
		for _, names := range []string{"a.test dns.test", "a.test. dns.test.", "example.org root.example.org"} {
			text := start + " 3600 IN SOA " + names + " 2049453583 10000 2400 604800 3600\n TXT a"
			f, got := read(t, text, DotlessIsError)
			assert.Equal(t, `example.org. 3600 IN TXT "a"`, got)
			assert.EqualValues(t, 2049453583, f.SOA.Serial)
		}
	}
	f, _ := read(t, "@ SOA a. b. 20494535830 1 1 1 1", DotlessIsError)
	assert.Nil(t, f.SOA)
	assert.Contains(t, f.Notes()[1], "too large")
}

func TestEachReadingOfADotlessName(t *testing.T) {
	const text = "$ORIGIN example.org\n@ 1 SOA a b 1 1 1 1 1\nwww CNAME web.example.net"
	_, got := read(t, text, DotlessIsFull)
	assert.Equal(t, "www.example.org. 1 IN CNAME web.example.net.", got)
	_, got = read(t, "www.example.org 1 CNAME web.example.net", DotlessIsRelative)
	assert.Equal(t, "www.example.org.example.org. 1 IN CNAME web.example.net.example.org.", got)
}

func TestAFileNamesItsZone(t *testing.T) {
	for text, want := range map[string]string{
		"; $ORIGIN a.\n$origin Example.org.\n$ORIGIN b.": zone,
		"$ORIGIN .\nexample.org IN SOA a b 1 1 1 1 1":    zone,
		"@ SOA a b 1 1 1 1 1\nwww A 192.0.2.1":           "",
	} {
		assert.Equal(t, want, Zone(text), text)
	}
}

func TestAValueIsOneRecordAndNothingElse(t *testing.T) {
	for _, data := range []string{"0 issue \"a\"\nx. A 192.0.2.1", `0 issue a;b`, ""} {
		_, err := Record(zone, dns.TypeCAA, 0, data)
		assert.Error(t, err, data)
	}
}

func FuzzWhatIsReadIsWrittenAndReadBackTheSame(f *testing.F) {
	for _, seed := range []string{
		"$TTL 1h\n@ MX 10 mail\n  TXT \"a\\\"; \\\\ é\" \"\"\n$ORIGIN sub\n* 5 AAAA ::1\n", `\036TTL 1 A 192.0.2.1`,
		`\035a\.b\032 1 CNAME \@`,
		`a 1 TYPE65280 \# 0`, `a 1 NULL \# 2 0a3b`, `a 1 CAA 0 issue "a; \\b"`, `a 1 HTTPS 1 . alpn=h2,h3`, `a 1 SSHFP 1 9 AB`,
		"a LOC 1 2 3.4 N 5 E 6m 7", "a APL !1:192.0.2.0/24", "a A6 9 ::1 b", "a WKS 192.0.2.1 6 25",
		"a.example.org.example.org. TXT x",
	} {
		f.Add(seed)
	}
	for recordType := range layouts {
		f.Add("a 1 " + rrtype.Type(recordType).String() + " 1 1 1 AAAA")
	}
	f.Fuzz(func(t *testing.T, text string) {
		Zone(text)
		text = "$TTL 1\n" + text // a file that is written gives every record a TTL
		first, err := Read(text, zone, DotlessIsError)
		if err != nil {
			return
		}
		written, err := Write(zone, first.Records)
		require.NoError(t, err)
		second, err := Read(written, zone, DotlessIsError)
		require.NoError(t, err, written)
		require.Len(t, second.Records, len(first.Records))
		for i, rr := range first.Records {
			assert.Equal(t, rr.String(), second.Records[i].String())
		}
	})
}
