package freeipa

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

const zone = "example.net."

const sampleSearch = `{"count": 8, "truncated": false, "result": [
	{"idnsName": ["WWW"], "dNSTTL": [60], "cNAMERecord": ["web", "web.example.net."], "dn": "idnsname=WWW"},
	{"idnsName": ["example.net."], "objectClass": ["idnsRecord", "idnsZone"], "idnsSOAmName": ["ipa"], "idnsZoneActive": [true],
	 "dNSdefaultTTL": ["900"], "nSRecord": ["IPA"], "nSEC3PARAMRecord": ["1 0 0 -"], "UnknownRecord;TYPE257": ["\\# 1 00"]},
	{"idnsname": [{"__dns_name__": "web"}], "txtrecord": [{"__base64__": "ImEgYiI="}, "c d"], "arecord": ["192.0.2.1", "oops"]},
	{"idnsname": ["_ldap._tcp"], "srvrecord": ["0 0 389 ipa"], "idnsTemplateAttribute;cnamerecord": ["x"]},
	{"idnsname": ["_ldap._tcp.hq._locations"], "srvrecord": ["0 0 389 ipa"]},
	{"idnsname": ["full.example.net."], "arecord": ["192.0.2.2"]},
	{"idnsname": ["elsewhere.example.org."], "arecord": ["192.0.2.3"]},
	{"idnsname": ["two"], "txtrecord": ["a\nevil 0 IN A 192.0.2.4"], "a6record": ["0 ::1"]}
]}`

func sampleDirectory(t *testing.T) directory {
	t.Helper()
	found, err := parseSearch([]byte(sampleSearch), zone)
	require.NoError(t, err)
	entries, err := readDirectory(zone, found)
	require.NoError(t, err)
	return entries
}

func TestListingHasWhatBINDWouldServe(t *testing.T) {
	listing := sampleDirectory(t).listing(zone)
	var lines []string
	for _, rr := range listing.Records {
		lines = append(lines, strings.ReplaceAll(rr.String(), "\t", " "))
	}
	for _, foreign := range listing.Foreign {
		lines = append(lines, foreign.String())
	}
	assert.Equal(t, []string{
		"example.net. 900 IN NS IPA.example.net.",
		`web.example.net. 900 IN TXT "a b"`,
		`web.example.net. 900 IN TXT "c" "d"`,
		"www.example.net. 60 IN CNAME web.example.net.",
		"_ldap._tcp.example.net. CNAME is made from a template",
		"_ldap._tcp.example.net. SRV is made from a template",
		"_ldap._tcp.hq._locations.example.net. SRV is kept by FreeIPA for a location",
		"example.net. CAA is of a type that FreeIPA's API does not have",
		"full.example.net. A is stored under its full name, which FreeIPA's API cannot reach",
		"a set at two.example.net. is stored in a form that cannot be read",
		"two.example.net. TXT is stored in a form that cannot be read",
		"web.example.net. A is stored in a form that cannot be read",
	}, lines)
	assert.Equal(t, []string{"ipa.example.net."}, listing.NameServers)
}

func TestSearchMustShowThatItIsWhole(t *testing.T) {
	for _, result := range []string{
		`{}`, `{"count": 0, "result": []}`, `{"count": 0, "result": [], "truncated": true}`,
		`{"count": 1, "result": [], "truncated": false}`,
	} {
		_, err := parseSearch([]byte(result), zone)
		assert.Error(t, err, result)
	}
}

// set has the values, relative to the zone, before and after.
func set(t *testing.T, label string, rrtype uint16, was, now []string) backend.Set {
	t.Helper()
	s := backend.Set{Name: label + "." + zone, Type: rrtype}
	records := func(values []string) (rrs []dns.RR) {
		for _, stored := range values {
			data, ok := parseValue(rrtype, stored, zone)
			require.True(t, ok, stored)
			rrs = append(rrs, record(s.Name, rrtype, 60, data))
		}
		return rrs
	}
	s.Was, s.Now = records(was), records(now)
	return s
}

func TestCommandsReplaceACNAME(t *testing.T) {
	const removal = `"delattr":["cnamerecord=web","cnamerecord=web.example.net."]`
	for rrtype, want := range map[uint16][]string{
		dns.TypeMX: {`dnsrecord_mod {"addattr":["mxrecord=1 ns.example.net."],` + removal + `}`},
		dns.TypeNS: {`dnsrecord_mod {` + removal + `}`, `dnsrecord_add {"dnsttl":60,"force":true,"nsrecord":["ns.example.net."]}`},
	} {
		now := map[uint16][]string{dns.TypeMX: {"1 ns"}, dns.TypeNS: {"ns"}}[rrtype]
		sets := []backend.Set{set(t, "www", rrtype, nil, now), set(t, "www", dns.TypeCNAME, []string{"WEB"}, nil)}
		c, err := newChange(zone, sampleDirectory(t)["www."+zone], sets)
		require.NoError(t, err)
		var got []string
		for _, command := range c.commands() {
			options, err := json.Marshal(command.options)
			require.NoError(t, err)
			assert.Equal(t, []string{zone, "www"}, command.args)
			got = append(got, command.method+" "+string(options))
		}
		assert.Equal(t, want, got)
	}
}

func TestMarkersStayAroundTheirRecords(t *testing.T) {
	var order []string
	for _, sets := range byName([]backend.Set{
		{Name: "a", Type: dns.TypeTXT}, {Name: "gained", Type: dns.TypeTXT}, {Name: "a", Type: dns.TypeA}, {Name: "b", Type: dns.TypeA},
		{Name: "lost", Type: dns.TypeTXT}, {Name: "b", Type: dns.TypeTXT},
	}) {
		order = append(order, strings.Repeat(sets[0].Name, len(sets)))
	}
	assert.Equal(t, []string{"gained", "aa", "bb", "lost"}, order)
}

func FuzzReply(f *testing.F) {
	f.Add(`{"result": ` + sampleSearch + `, "error": null}`)
	f.Add(`{"result": null, "error": {"code": 4001, "message": "not found"}}`)
	f.Fuzz(func(t *testing.T, body string) {
		result, err := parseReply([]byte(body))
		if err != nil {
			return
		}
		found, err := parseSearch(result, zone)
		if err != nil {
			return
		}
		entries, err := readDirectory(zone, found)
		if err != nil {
			return
		}
		listing := entries.listing(zone)
		for _, rr := range listing.Records {
			require.True(t, dns.IsSubDomain(zone, rr.Header().Name))
			for _, foreign := range listing.Foreign {
				require.False(t, foreign.Name == rr.Header().Name && foreign.Type == rr.Header().Rrtype, foreign)
			}
		}
	})
}

// A value that is written must be listed with the same data, or else a repeat would change it.
func FuzzValueSurvivesWriting(f *testing.F) {
	long := strings.Repeat("ab", 600)
	for rrtype, stored := range map[uint16]string{
		dns.TypeA: "192.0.2.1", dns.TypeAAAA: "::ffff:192.0.2.1", dns.TypeTXT: `"a\"; \\ \255" b ""`, dns.TypeMX: `0 .`,
		dns.TypeTLSA: "3 0 0 " + long, dns.TypeSSHFP: "4 9 AB CD", dns.TypeURI: `0 1 "krb5srv:m:tcp:ipa."`,
		dns.TypeDS: "1 13 2 " + long[:64],
	} {
		_, ok := parseValue(rrtype, stored, zone)
		require.True(f, ok, stored)
		f.Add(uint8(slices.Index(writableTypes, rrtype)), stored)
	}
	f.Fuzz(func(t *testing.T, index uint8, stored string) {
		rrtype := writableTypes[int(index)%len(writableTypes)]
		data, ok := parseValue(rrtype, stored, zone)
		if !ok {
			return
		}
		values, err := valuesOf([]dns.RR{record(zone, rrtype, 0, data)})
		require.NoError(t, err)
		again, ok := parseValue(rrtype, values[0].stored, zone)
		require.True(t, ok, values[0].stored)
		require.Zero(t, rdata.Compare(rrtype, data, again), values[0].stored)
	})
}
