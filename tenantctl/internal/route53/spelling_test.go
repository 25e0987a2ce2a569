package route53

import (
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/zonefile"
)

var valueCases = []struct {
	recordType uint16
	// listed is a spelling that the service may hold, and written the one that a new record gets.
	listed, zoneFile, written string
}{
	{dns.TypeAAAA, "2001:0DB8:0:0:0:0:0:1", "2001:db8::1", "2001:db8::1"},
	{dns.TypeCNAME, "www.example.org", "www.example.org.", "www.example.org."},
	{dns.TypeCNAME, "@", `\@.`, `\100.`},
	{dns.TypePTR, `a\056b\040c.example.org`, `a\.b\ c.example.org.`, `a\056b\040c.example.org.`},
	{dns.TypeMX, "0 .", "0 .", "0 ."},
	{dns.TypeSRV, "1 2 3 sip.example.org", "1 2 3 sip.example.org.", "1 2 3 sip.example.org."},
	{dns.TypeTXT, `"ex\344mple\011"`, `"ex\228mple\009"`, `"ex\344mple\011"`},
	{dns.TypeTXT, `"\101\\101"`, `"A\\101"`, `"A\\101"`},
	{dns.TypeTXT, `"v=1\; (a) @ \"b\"""" "c"`, `"v=1; (a) @ \"b\"" "" "c"`, `"v=1; (a) @ \"b\"" "" "c"`},
	{dns.TypeCAA, `0 issue "ca.example.org; a=1"`, `0 issue "ca.example.org; a=1"`, `0 issue "ca.example.org; a=1"`},
	{dns.TypeNAPTR, `1 2 "u" "E2U+sip" "!^(.*)$!\\1!" .`, `1 2 "u" "E2U+sip" "!^(.*)$!\\1!" .`, `1 2 "u" "E2U+sip" "!^(.*)$!\\1!" .`},
	{dns.TypeHTTPS, `1 cdn.example.org alpn=h2,h3`, `1 cdn.example.org. alpn="h2,h3"`, `1 cdn.example.org. alpn="h2,h3"`},
}

func TestValuesAreRespelled(t *testing.T) {
	for _, c := range valueCases {
		rr, err := parseValue(setKey{zone, c.recordType}, 60, c.listed)
		require.NoError(t, err, c.listed)
		require.Equal(t, c.zoneFile, zonefile.Text(rr))
		written, err := formatValue(rr)
		require.NoError(t, err)
		require.Equal(t, c.written, written)
	}
	for _, bad := range []string{`"\089"`, `"\400"`, `"\12"`, `"a`, `a\`, ``} {
		_, err := parseValue(setKey{zone, dns.TypeTXT}, 60, bad)
		require.Error(t, err, bad)
	}
}

func TestNamesAreRespelled(t *testing.T) {
	for _, c := range []struct{ listed, zoneFile, written string }{
		{`\052.Example.org`, `*.example.org.`, `*.example.org.`},
		{`0\05725.example.org.`, `0/25.example.org.`, `0\05725.example.org.`},
		{`a\056b\040\344\134.org.`, `a\.b\ \228\\.org.`, `a\056b\040\344\134.org.`},
	} {
		name, err := parseName(c.listed)
		require.NoError(t, err)
		require.Equal(t, c.zoneFile, name)
		written, err := formatName(name)
		require.NoError(t, err)
		require.Equal(t, c.written, written)
	}
}

func FuzzNameSurvivesWriting(f *testing.F) {
	f.Add(`\052.a\056b.example.org.`)
	f.Fuzz(func(t *testing.T, listed string) {
		name, err := parseName(listed)
		if err != nil {
			return
		}
		written, err := formatName(name)
		require.NoError(t, err)
		back, err := parseName(written)
		require.NoError(t, err)
		require.Equal(t, name, back)
	})
}

func FuzzValueSurvivesWriting(f *testing.F) {
	for _, c := range valueCases {
		f.Add(c.recordType, c.listed)
	}
	f.Fuzz(func(t *testing.T, recordType uint16, listed string) {
		key := setKey{zone, recordType}
		rr, err := parseValue(key, 60, listed)
		if err != nil {
			return
		}
		written, err := formatValue(rr)
		if err != nil {
			// These are the types whose data the DNS library can always write.
			require.NotContains(t, []uint16{dns.TypeTXT, dns.TypeCNAME, dns.TypeMX, dns.TypeSRV, dns.TypePTR}, recordType, err)
			return
		}
		require.Regexp(t, `^([ -\[\]-~]|\\[0-3][0-7]{2}|\\["\\])+$`, written)
		back, err := parseValue(key, 60, written)
		require.NoError(t, err)
		require.Equal(t, rr.String(), back.String())
	})
}
