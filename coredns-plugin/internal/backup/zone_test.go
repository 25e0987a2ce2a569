package backup_test

import (
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/backup"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnstest"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
	"github.com/tenantzone/tenantzone/internal/textfile"
)

var apex = dnstest.Name("@")

const (
	head = "@ 300 SOA ns.test. admin.test. 7 1 2 3 10\n"
	end  = "\n; end of zone\n"
)

func requireRoundTrip(t *testing.T, z *zone.Zone) {
	text := string(backup.WriteZone(z))
	require.NotRegexp(t, `[^\t\n -~]`, text)
	back, err := backup.ReadZone(text, apex)
	require.NoError(t, err, text)
	require.Equal(t, maps.Collect(z.Nodes()), maps.Collect(back.Nodes()), text)
	require.Equal(t, z.Head().Serial(), back.Head().Serial())
}

func TestAZoneIsWrittenPlainly(t *testing.T) {
	edit := dnstest.Zone(t, `\036x TXT "a;b\010"`, "svc HTTPS 1 .").Edit()
	edit.At(dnstest.Name("p")).Put(dns.TypePTR, 5, zone.Record{Data: "\x01A\x00", Expires: 1893456000, Derived: true})
	z := edit.Finish().After
	assert.Equal(t, `$ORIGIN z.test.
z.test.	300	IN	SOA	ns.test. admin.test. 3 1 2 3 10
z.test.	300	IN	NS	ns.test.
p.z.test.	5	IN	PTR	A. ; tenantzone: expires=2030-01-01T00:00:00Z derived
\036x.z.test.	60	IN	TXT	"a;b\010"
svc.z.test.	60	IN	TYPE65	\# 3 000100
; end of zone
`, string(backup.WriteZone(z)))
	requireRoundTrip(t, z)
}

// roundTripRecord reports whether an update could have added the record.
func roundTripRecord(t *testing.T, label string, rrtype uint16, data []byte) bool {
	checked, err := rdata.Read(rrtype, data, 0)
	if err != nil || label == "" || len(label) > 63 || len(checked) > update.MaxNameBytes-12 || rrtype == dns.TypeDS {
		return false
	}
	owner := apex + dnsname.FromWire(string([]byte{byte(len(label))})+label+"\x00")
	edit := dnstest.Zone(t).Edit()
	if update.Insert(edit, apex, zone.RR{Owner: owner, Type: rrtype, Data: checked}, 0) != nil {
		return false
	}
	requireRoundTrip(t, edit.Finish().After)
	return true
}

func TestAnyNameAndDataComeBackByteForByte(t *testing.T) {
	for b := range 256 {
		odd := byte(b)
		for rrtype, data := range map[uint16][]byte{
			dns.TypeTXT: {1, odd, 0}, dns.TypeCNAME: {1, odd, 0}, dns.TypeHINFO: {1, odd, 0}, dns.TypeCAA: {0, 1, 'a', odd},
			dns.TypeNULL: {odd}, dns.TypeURI: {0, 0, 0, 0, odd},
		} {
			require.True(t, roundTripRecord(t, string([]byte{odd}), rrtype, data))
		}
	}
	random, taken := rand.New(rand.NewPCG(1, 2)), 0
	const alphabet = "\x00\x00\x00\x01\x01\x02\x03\xff\\\" ;.A0"
	for range 20_000 {
		data := make([]byte, random.IntN(17))
		for i := range data {
			data[i] = alphabet[random.IntN(len(alphabet))]
		}
		if roundTripRecord(t, "x", uint16(random.IntN(70)+random.IntN(8)/7*230), data) {
			taken++
		}
	}
	assert.Greater(t, taken, 1500)
}

func TestAFileIsReadAsPeopleWriteIt(t *testing.T) {
	const text = `; edited
$ttl 1h
@ IN SOA ns.test. admin.test. ( 2030010100 ; serial
	1 2 3 10 )
	NS elsewhere.test.

WWW in 5m a 192.0.2.1 ; TENANTZONE: EXPIRES=2030-01-01t01:00:00+01:00 ; a remark
	TXT "a ; (b" plain "é" ; a remark
$ORIGIN sub
mx MX 10 mail
mx MX 10 mail
svc HTTPS 1 . alpn="h2"
raw A \# 4 C0 000202
; End of zone
late 1 A 192.0.2.3`
	for _, eol := range []string{"\n", "\r\n", "\r", "  \n"} {
		z, err := backup.ReadZone(textfile.Decode([]byte(strings.ReplaceAll(text, "\n", eol))), apex)
		require.NoError(t, err)
		assert.ElementsMatch(t, []string{
			"www 300 A 192.0.2.1", `www 3600 TXT "a ; (b" "plain" "\195\169"`, "mx.sub 3600 MX 10 mail.sub",
			`svc.sub 3600 HTTPS 1 . alpn="h2"`, "raw.sub 3600 A 192.0.2.2", "late.sub 1 A 192.0.2.3",
		}, dnstest.Dump(z))
		assert.EqualValues(t, 2030010100, z.Head().Serial())
		assert.Contains(t, string(backup.WriteZone(z)), "192.0.2.1 ; tenantzone: expires=2030-01-01T00:00:00Z\n")
	}
}

func TestWhatAnImportWouldSkipOrRefuseIsRestoredAsWritten(t *testing.T) {
	for lines, want := range map[string]string{
		" $TTL 1h30\na TXT x":        `a 3630 TXT "x"`,
		"```.z.test. 1m5 TXT x":      "``` 65 TXT \"x\"",
		`a TXT "“x”"`:                `a 300 TXT "\226\128\156x\226\128\157"`,
		"a CNAME web.example.net":    "a 300 CNAME web.example.net",
		`a TYPE65534 \# 1 07`:        `a 300 TYPE65534 \# 1 07`,
		"a TXT x ;; tenantzone: old": `a 300 TXT "x"`,
	} {
		z, err := backup.ReadZone(head+lines+end, apex)
		require.NoError(t, err, lines)
		assert.Equal(t, []string{want}, dnstest.Dump(z))
	}
}

func TestAFileMeansWhatItMeansToBIND(t *testing.T) {
	for text, want := range map[string][]string{
		"@ SOA a. b. (6 900 600 86400 3600)\npc 0 A 192.0.2.1\nwww A 192.0.2.2": {"pc 0 A 192.0.2.1", "www 3600 A 192.0.2.2"},
		head + "pc 0 A 192.0.2.1\nwww A 192.0.2.2":                              {"pc 0 A 192.0.2.1", "www 0 A 192.0.2.2"},
		head + "t HTTPS 1 . (\nalpn=h2\nport=8443\n)":                           {`t 300 HTTPS 1 . alpn="h2" port="8443"`},
		head + "a IPSECKEY 1 0 2 . AAAA\nb TXT x":                               {"a 300 IPSECKEY 1 0 2 . AAAA", `b 300 TXT "x"`},
	} {
		z, err := backup.ReadZone(text+end, apex)
		require.NoError(t, err, text)
		assert.ElementsMatch(t, want, dnstest.Dump(z))
	}
	z, err := backup.ReadZone(head+`a ISDN "1 2"`+end, apex)
	require.NoError(t, err)
	assert.Equal(t, "\x031 2", z.Set(dnstest.Name("a"), dns.TypeISDN).First())
}

var mistakes = map[string]string{
	`a TXT "\300"`:                         "three digits",
	`a\12 TXT x`:                           "three digits",
	"a HINFO a b c":                        "one field too many",
	`a HINFO "a b"`:                        "a text should follow",
	"a CAA 0 issue “x”":                    "typographic quote",
	"a.other.test. A 192.0.2.1":            "line 2: a.other.test. is outside the zone",
	"a.z.test A 192.0.2.1":                 "name twice",
	"a A 192.0.2":                          `line 2: a.z.test. A: "192.0.2" is not an IPv4 address`,
	"a A":                                  "no data",
	"a 60":                                 "no type",
	"a CH TXT x":                           "only IN",
	"a 4294967295 A 192.0.2.1":             "TTL is over",
	`a A \# 3 010203`:                      "form of its type",
	`a TYPE999 \# 2 01`:                    "announces 2 bytes",
	`a CNAME \# 2 c000`:                    "form of its type",
	"a TXT \"x\nb TXT y\"":                 "line 2: the line ends inside quotes",
	"a TXT ( x":                            "not closed",
	"a TXT x )":                            ") with no (",
	"a TXT “x”":                            "typographic quote",
	"a TXT \"\xe9\"":                       "not UTF-8",
	"a TXT \x1b":                           "control character",
	`"a" TXT x`:                            "take the quotes off",
	"# a TXT x":                            "semicolon",
	"$INCLUDE other.zone":                  "is not supported",
	"$GENERATE 1-9 a$ A 192.0.2.$":         "is not supported",
	"a CNAME b\na TXT x":                   "line 3: a.z.test. TXT: a CNAME stands alone",
	"a CNAME b\na CNAME c":                 "only one",
	"@ CNAME b":                            "cannot be an alias",
	"a SOA a b 1 2 3 4 5":                  "the SOA is that of",
	"a 1 TXT x\na 2 TXT y":                 "one TTL",
	"a DS 1 8 9 AB":                        "no delegation",
	"a DNSKEY 256 3 8 AAAA":                "signing records itself",
	"a TXT x ; tenantzone: derived":        "derives no TXT",
	"a TXT x ; tenantzone: expires=Friday": "nor a lease",
}

func TestAMistakeNamesItsCause(t *testing.T) {
	for lines, cause := range mistakes {
		_, err := backup.ReadZone(head+lines+end, apex)
		assert.ErrorContains(t, err, cause, lines)
	}
	for text, cause := range map[string]string{
		head: "cut short", end: "no SOA", " 1 TXT x": "no name", "a TXT x": "no TTL",
		head + strings.Repeat("a TXT x\n", 5000): "over 64000 bytes",
	} {
		_, err := backup.ReadZone(text, apex)
		assert.ErrorContains(t, err, cause)
	}
}

func FuzzWhatIsReadIsWrittenAndReadAlike(f *testing.F) {
	for lines := range mistakes {
		f.Add(lines)
	}
	f.Add("$TTL 1h\np PTR ( a ) ; tenantzone: derived expires=2030-01-01T00:00:00Z\n HTTPS 1 . alpn=h2\n LOC 1 N 2 E 3m")
	f.Fuzz(func(t *testing.T, lines string) {
		if z, err := backup.ReadZone(head+lines+end, apex); err == nil {
			requireRoundTrip(t, z)
		}
	})
}

func FuzzAnyRecordComesBack(f *testing.F) {
	f.Add("a", dns.TypeTXT, []byte("\x01a"))
	f.Add("$", dns.TypeSVCB, []byte("\x00\x01\x00\x00\x01\x00\x03\x02h2"))
	f.Fuzz(func(t *testing.T, label string, rrtype uint16, data []byte) { roundTripRecord(t, label, rrtype, data) })
}
