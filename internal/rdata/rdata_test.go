package rdata_test

import (
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/rdata"
)

func read(rrtype uint16, data []byte) (string, error) { return rdata.Read(rrtype, data, 0) }

func fromText(t testing.TB, text string) (uint16, string) {
	rr, err := dns.NewRR(". " + text)
	require.NoError(t, err)
	const header = 11 // with the root as the owner
	message := make([]byte, dns.Len(rr)+1)
	end, err := dns.PackRR(rr, message, 0, nil, false)
	require.NoError(t, err)
	data, err := rdata.Read(rr.Header().Rrtype, message[:end], header)
	require.NoError(t, err, text)
	return rr.Header().Rrtype, data
}

func TestANameMayPointIntoAMessageButNotIntoBareData(t *testing.T) {
	message := append(make([]byte, 12), "\x01a\x00\x00\x01\xc0\x0c"...)
	data, err := rdata.Read(dns.TypeMX, message, 15)
	require.NoError(t, err)
	assert.Equal(t, "\x00\x01\x01a\x00", data)

	twoNames := []byte("\x0bfirst-label\x01a\x00\xc0\x0c")
	_, err = rdata.Read(dns.TypeRP, twoNames, 0)
	require.NoError(t, err)
	assert.ErrorIs(t, rdata.Check(dns.TypeRP, twoNames), rdata.ErrMalformed)
}

var samples = []string{
	"A 192.0.2.1", "AAAA 2001:db8::1", "MX 10 Mail.z.test.", `TXT "a b" "" "\010"`, "SRV 1 2 3 a.z.test.",
	`NAPTR 1 2 "U" "sip" "!a!b!" a.z.test.`, `CAA 0 issue "ca.test"`, `HTTPS 1 . alpn="h2"`, `URI 1 2 "https://a"`,
	"DHCID AAIBY2/AuCccgoJbsaxcQc9TUapptP69lOjxfNuVAA2kjEA=", "TLSA 3 1 1 abcd", `HINFO "a" "b"`,
	"LOC 52 22 23.000 N 04 53 32.000 E -2m 1m 10000m 10m", `TYPE65280 \# 2 abcd`,
}

func TestDataComesBackAsItWasWritten(t *testing.T) {
	for _, text := range samples {
		rrtype, data := fromText(t, text)
		assert.Equal(t, text, dns.Type(rrtype).String()+" "+rdata.Text(rrtype, data))
	}
}

func TestDataThatIsNotOfItsTypeIsRefused(t *testing.T) {
	for _, c := range []struct {
		rrtype uint16
		data   string
	}{
		{dns.TypeA, ""}, {dns.TypeA, "12345"}, {dns.TypeMX, "\x00\x01"}, {dns.TypeTXT, ""}, {dns.TypeTXT, "\x05ab"},
		{dns.TypeCNAME, "\x01a"}, {dns.TypeCNAME, "\x00\x00"}, {dns.TypeSRV, "123456"}, {dns.TypeLOC, "\x00\x12"},
		{dns.TypeCAA, "\x00\x00"}, {dns.TypeCAA, "\x00\x03a-b"}, {dns.TypeDS, "\x00\x01\x08\x02short"}, {dns.TypeDHCID, ""},
	} {
		_, err := read(c.rrtype, []byte(c.data))
		assert.ErrorIs(t, err, rdata.ErrMalformed, "%s %q", dns.Type(c.rrtype), c.data)
	}
}

func TestEachTypesRulesSeparateGoodDataFromBad(t *testing.T) {
	zeros := func(n int) string { return strings.Repeat("\x00", n) }
	naptr := func(rule string) string { return zeros(6) + string([]byte{byte(len(rule))}) + rule + "\x00" }
	const service, alpn, equator = "\x00\x01\x00", "\x00\x01\x00\x03\x02h2", "\x80\x00\x00\x00"
	for _, c := range []struct {
		rrtype    uint16
		good, bad string
	}{
		{11, zeros(5) + "\x01", zeros(6)}, {22, "a", ""}, {38, "\x80\x00", "\x81\x00"}, {38, zeros(17), zeros(16)},
		{40, "abc", "ab"}, {66, zeros(6), zeros(5)}, {67, "a", ""}, {68, "a", ""}, {259, zeros(10), zeros(9)}, {262, "\x00", ""},
		{dns.TypeL32, zeros(6), zeros(2)}, {dns.TypeLP, zeros(3), zeros(2)}, {dns.TypeTALINK, "\x00\x00", "\x00\xc0\x0c"},
		{dns.TypeX25, "\x041234", "\x04123a"}, {dns.TypeISDN, "\x01a", "\x02a"}, {dns.TypeATMA, "\x011", "\x01a"},
		{dns.TypeDLV, zeros(5), "\x00\x01\x0d\x01ab"}, {dns.TypeZONEMD, zeros(18), zeros(17)}, {dns.TypeSSHFP, zeros(2), "\x00\x01"},
		{dns.TypeKEY, "\xc0\x00\x03\x0d", "\x02\x00\x03\x0d"}, {dns.TypeRKEY, zeros(5), "\x01" + zeros(4)},
		{dns.TypeHIP, "\x01\x02\x00\x01ab", zeros(6)}, {dns.TypeIPSECKEY, zeros(4), "\x00\x04\x00\x00"},
		{dns.TypeAMTRELAY, "\x00\x81abcd", "\x00\x01"}, {dns.TypeAPL, "\x00\x01\x08\x01\x0a", "\x00\x01\x08\x01\x00"},
		{dns.TypeLOC, zeros(4) + equator + equator + zeros(4), zeros(16)},
		{dns.TypeNAPTR, naptr(`!^(\d+)$!\1!i`), naptr(`!^(\d+)$!\2!i`)}, {dns.TypeNAPTR, naptr(`!a\!!b!`), naptr("!a!b")},
		{dns.TypeNAPTR, naptr("!(a)!!"), naptr("!(a!!")}, {dns.TypeNAPTR, naptr("![*?]!!"), naptr("!.*?!!")},
		{dns.TypeNAPTR, naptr("!a|b!!"), naptr("!a|!!")},
		{dns.TypeHTTPS, service + alpn + "\x00\x02\x00\x00", service + "\x00\x02\x00\x00"},
		{dns.TypeHTTPS, service + "\x00\x00\x00\x02\x00\x01" + alpn, service + "\x00\x00\x00\x02\x00\x03" + alpn},
		{dns.TypeSVCB, service + "\x00\x07\x00\x07/{?dns}", service + "\x00\x07\x00\x02/q"},
	} {
		_, err := read(c.rrtype, []byte(c.good))
		assert.NoError(t, err, "%s %q", dns.Type(c.rrtype), c.good)
		_, err = read(c.rrtype, []byte(c.bad))
		assert.ErrorIs(t, err, rdata.ErrMalformed, "%s %q", dns.Type(c.rrtype), c.bad)
	}
}

func TestOnlyNamesCompareWithoutCase(t *testing.T) {
	for _, c := range []struct {
		a, b  string
		equal bool
	}{
		{"MX 1 A", "MX 1 a", true}, {"MX 65 a", "MX 97 a", false}, {"A 65.0.0.1", "A 97.0.0.1", false},
		{"TXT A", "TXT a", false}, {`TXT "ab"`, `TXT "a" "b"`, false},
		{`NAPTR 1 1 "u" "" "" A`, `NAPTR 1 1 "u" "" "" a`, true}, {`NAPTR 1 1 "U" "" "" a`, `NAPTR 1 1 "u" "" "" a`, false},
	} {
		rrtype, a := fromText(t, c.a)
		_, b := fromText(t, c.b)
		assert.Equal(t, c.equal, rdata.Compare(rrtype, a, b) == 0, "%s, %s", c.a, c.b)
	}
}

func FuzzAcceptedDataIsServedByteForByte(f *testing.F) {
	for _, text := range samples {
		rrtype, data := fromText(f, text)
		f.Add(rrtype, []byte(data))
	}
	f.Add(dns.TypeCAA, []byte("\x00\x05issuea\\065"))
	f.Fuzz(func(t *testing.T, rrtype uint16, in []byte) {
		data, err := read(rrtype, in)
		if err != nil || len(in) > 60000 {
			return
		}
		buf := make([]byte, len(data)+12)
		n, err := dns.PackRR(rdata.RR(".", rrtype, 1, data), buf, 0, nil, false)
		require.NoError(t, err)
		require.Equal(t, data, string(buf[11:n]))
		require.Zero(t, rdata.Compare(rrtype, data, data))
		require.NotRegexp(t, `[^ -~]`, rdata.Text(rrtype, data))
	})
}
