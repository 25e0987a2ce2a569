package zonefile

import (
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
)

const zone = "example.org."

func TestAMistakeNamesItsLineAndCause(t *testing.T) {
	for line, cause := range map[string]string{
		"www.example.com. A 192.0.2.1": "outside the zone",
		"xexample.org. A 192.0.2.1":    "outside the zone",
		"$include /etc/passwd":         "is not supported",
		"$GENERATE 1-9 h$ A 192.0.2.$": "is not supported",
		"#old A 192.0.2.1":             "starts with a semicolon",
		"# a remark":                   "starts with a semicolon",
		"www A 192.0.2.300":            "192.0.2.300",
		"www A":                        "",
		"www 300":                      "",
		"www":                          "",
		"www TXT ":                     "no data",
		"www CH TXT x":                 "only IN",
		"www 3000000000 A 192.0.2.1":   "TTL is over",
		"wéb A 192.0.2.1":              "xn--",
		"www CNAME wéb":                "xn--",
		"www CNAME mail\x1b[0m":        "control character",
		"www CNAME é b":                "xn--",
		"www TXT “a b”":                "curly quotes",
		`www TYPE250 \# 0`:             "not a type of record",
	} {
		_, err := Read("ok A 192.0.2.1\n; remark\n"+line, zone)
		if assert.ErrorContains(t, err, cause, line) {
			assert.ErrorContains(t, err, "line 3: ", line)
		}
	}
}

func TestAFileThatIsCutShortIsAnError(t *testing.T) {
	for _, text := range []string{`www TXT "a`, "www TXT ( a", "www MX 10", "www SRV 0 0 1", "www (", "www 300 IN ", "www CAA 0 issue"} {
		_, err := Read(text, zone)
		assert.Error(t, err, text)
	}
}

func TestWhatMayNotBeMeantGetsANote(t *testing.T) {
	f, err := Read("@ 60 NS ns.\na 60 A 192.0.2.1\na 90 A 192.0.2.2\nb.example.org 60 A 192.0.2.3\n", zone)
	require.NoError(t, err)
	assert.Regexp(t, `^skipped .*1 NS\nline 3: a set has one TTL.*\nline 4: .*needs a final dot$`, strings.Join(f.Notes(), "\n"))
	assert.EqualValues(t, 60, f.Records[1].Header().Ttl)
}

func TestAValueIsOneRecordAndNothingElse(t *testing.T) {
	for _, data := range []string{"0 issue \"a\"\nx. A 192.0.2.1", `0 issue a;b`, ""} {
		_, err := Record(zone, dns.TypeCAA, 0, data)
		assert.Error(t, err, data)
	}
}

func FuzzWhatIsReadIsWrittenAndReadBackTheSame(f *testing.F) {
	for _, seed := range []string{
		"$TTL 1h\n@ MX 10 mail\n  TXT \"a\\\"; \\\\ é\" \"\"\n$ORIGIN sub\n* 5 AAAA ::1\n", `\036TTL 1 A 192.0.2.1`, `\035a\.b\032 1 CNAME \@`,
		`a 1 TYPE65280 \# 0`, `a 1 NULL \# 2 0a3b`, `a 1 CAA 0 issue "a; \\b"`, `a 1 HTTPS 1 . alpn=h2,h3`, `a 1 SSHFP 1 1 AB`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := Read(text, zone)
		if err != nil {
			return
		}
		written, err := Write(zone, first.Records)
		require.NoError(t, err)
		second, err := Read(written, zone)
		require.NoError(t, err, written)
		require.Len(t, second.Records, len(first.Records))
		for i, rr := range first.Records {
			assert.Equal(t, records.Show(rr), records.Show(second.Records[i]))
		}
	})
}
