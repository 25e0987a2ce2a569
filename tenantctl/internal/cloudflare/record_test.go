package cloudflare

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/rdata"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// forms pairs a type and its data, as a zone file has them, with the fields of the API.
var forms = map[string]string{
	`A 192.0.2.1`:                    `"content":"192.0.2.1","proxied":false`,
	`AAAA 2001:db8::1`:               `"content":"2001:db8::1","proxied":false`,
	`CNAME b.example.`:               `"content":"b.example","proxied":false`,
	`NS b.example.`:                  `"content":"b.example"`,
	`PTR b.example.`:                 `"content":"b.example"`,
	`MX 10 b.example.`:               `"content":"b.example","priority":10`,
	`MX 0 .`:                         `"content":".","priority":0`,
	`TXT "a; b" "" "\"\\\255"`:       `"content":"\"a; b\" \"\" \"\\\"\\\\\\255\""`,
	`OPENPGPKEY AAEC`:                `"content":"AAEC"`,
	`SRV 0 5 443 b.example.`:         `"data":{"priority":0,"weight":5,"port":443,"target":"b.example"}`,
	`CAA 0 issue "ca.example; a=b"`:  `"data":{"flags":0,"tag":"issue","value":"ca.example; a=b"}`,
	`CERT PKIX 7 RSASHA256 AAEC`:     `"data":{"type":1,"key_tag":7,"algorithm":8,"certificate":"AAEC"}`,
	`DS 7 13 99 ABCD`:                `"data":{"key_tag":7,"algorithm":13,"digest_type":99,"digest":"ABCD"}`,
	`HTTPS 1 . alpn=h2,h3 port=8443`: `"data":{"priority":1,"target":".","value":"alpn=\"h2,h3\" port=\"8443\""}`,
	`SVCB 0 b.example.`:              `"data":{"priority":0,"target":"b.example","value":""}`,
	`SSHFP 4 9 ABCD`:                 `"data":{"algorithm":4,"type":9,"fingerprint":"ABCD"}`,
	`TLSA 3 1 0 abcd`:                `"data":{"usage":3,"selector":1,"matching_type":0,"certificate":"abcd"}`,
	`SMIMEA 3 1 0 abcd`:              `"data":{"usage":3,"selector":1,"matching_type":0,"certificate":"abcd"}`,
	`URI 1 2 "https://b.example/"`:   `"priority":1,"data":{"weight":2,"target":"https://b.example/"}`,
	`NAPTR 1 2 "U" "" "!a b!c!" .`:   `"data":{"order":1,"preference":2,"flags":"U","service":"","regex":"!a b!c!","replacement":"."}`,
	`LOC 52 2 3.5 N 4 53 32 W -2.25m 1m 10000m 10m`: `"data":{"lat_degrees":52,"lat_minutes":2,"lat_seconds":3.5,"lat_direction":"N",
		"long_degrees":4,"long_minutes":53,"long_seconds":32,"long_direction":"W",
		"altitude":-2.25,"size":1,"precision_horz":10000,"precision_vert":10}`,
}

func parseData(t testing.TB, line string) (uint16, string) {
	t.Helper()
	name, value, _ := strings.Cut(line, " ")
	data, err := zonefile.Data(dns.StringToType[name], value)
	require.NoError(t, err, line)
	return dns.StringToType[name], data
}

func TestEachTypeHasTheFieldsOfTheSchema(t *testing.T) {
	tested := map[uint16]bool{}
	for line, fields := range forms {
		rrtype, data := parseData(t, line)
		tested[rrtype] = true
		r, err := encode("a.example.", rrtype, 60, data)
		require.NoError(t, err, line)
		sent, err := json.Marshal(r)
		require.NoError(t, err)
		assert.JSONEq(t, `{"name":"a.example","ttl":60,"type":"`+dns.Type(rrtype).String()+`",`+fields+`}`, string(sent))
	}
	assert.Len(t, tested, len(layouts))
}

func TestWhatWouldComeBackChangedIsNotWritten(t *testing.T) {
	for _, line := range []string{`NAPTR 1 2 "U" "" "!(.*)!\\1!" .`, `CAA 0 issue "a\"b"`, `CNAME a\.b.example.`, `HINFO a b`} {
		rrtype, data := parseData(t, line)
		_, err := encode("a.example.", rrtype, 60, data)
		assert.Error(t, err, line)
	}
	_, err := encode(`a\.b.example.`, dns.TypeA, 60, "\x01\x02\x03\x04")
	assert.ErrorIs(t, err, errEscape)
}

func TestTXTContent(t *testing.T) {
	full := strings.Repeat("x", 255)
	for content, want := range map[string]string{
		`v=spf1 a; "b" \c`:   `"v=spf1 a; \"b\" \\c"`,
		``:                   `""`,
		`"a""b"  "\065\;" `:  `"a" "b" "A;"`,
		`"é"`:                `"\195\169"`,
		full + "y":           `"` + full + `" "y"`,
		`"` + full + `y" ""`: `"` + full + `" "y" ""`,
	} {
		data, err := decodeTXT(content)
		require.NoError(t, err, content)
		assert.Equal(t, want, rdata.Text(dns.TypeTXT, data))
	}
	for _, content := range []string{`"a`, `"a" b`, `"a\"`, `"\256"`, `"\12"`, strings.Repeat("x", 70000)} {
		_, err := decodeTXT(content)
		assert.ErrorIs(t, err, errTXT, "%.20s", content)
	}
}

func FuzzDecodedRecordIsValid(f *testing.F) {
	for line, fields := range forms {
		f.Add(`{"type":"` + strings.Fields(line)[0] + `",` + fields + `}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var r record
		if json.Unmarshal([]byte(text), &r) != nil {
			return
		}
		data, err := r.decode()
		if err != nil {
			return
		}
		rrtype := dns.StringToType[r.Type]
		require.NoError(t, rdata.Check(rrtype, []byte(data)))
		// What is listed must match itself when it comes back in a plan, or it could never be deleted.
		header := dns.RR_Header{Name: "a.", Rrtype: rrtype, Class: dns.ClassINET, Rdlength: uint16(len(data))}
		back, err := wireData([]dns.RR{zonefile.Unpack(header, []byte(data), 0)})
		require.NoError(t, err)
		require.Equal(t, []string{data}, back)
	})
}

func FuzzAnyTXTCanBeWritten(f *testing.F) {
	f.Add(`"a" "\"\255"`)
	f.Add("older; text\n")
	f.Fuzz(func(t *testing.T, content string) {
		data, err := decodeTXT(content)
		if err != nil {
			return
		}
		_, err = encode("a.example.", dns.TypeTXT, 60, data)
		require.NoError(t, err)
	})
}
