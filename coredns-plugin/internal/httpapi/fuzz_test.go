package httpapi

import (
	"encoding/base64"
	"net/http"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/update"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func FuzzAPatchIsRefusedOrGivesRecordsThatAnUpdateTakes(f *testing.F) {
	f.Add(`{"rrsets":[{"name":"a.z.","type":"A","ttl":"60","changetype":"replace","records":[{"content":"192.0.2.1"}]}]}`)
	f.Add(`{"rrsets":[{"name":"a.z.","type":"TXT","changetype":"DELETE"},` +
		`{"name":"A.z.","type":"TXT","ttl":1,"changetype":"REPLACE","records":[{"content":"\"a\" b"},{"content":"\\# 1 00"}]}]}`)
	f.Add("\ufeff" + `{"rrsets":[{"name":"\\046.z.","type":"MX","ttl":0,"changetype":"REPLACE","records":[{"content":"1 z."}]}]}`)
	f.Add(`{"rrsets":[{"name":7}]}`)
	f.Add(`[`)
	f.Fuzz(func(t *testing.T, body string) {
		sets, fault := parsePatch([]byte(body))
		if fault != nil {
			require.Contains(t, []int{http.StatusBadRequest, http.StatusUnprocessableEntity}, fault.status)
			return
		}
		for _, set := range sets {
			for _, data := range set.data {
				change := wire.Change{Owner: set.name, Type: set.rrtype, Class: dns.ClassINET, TTL: set.ttl, Data: data}
				message, err := wire.NewUpdate(dnsname.Root, []wire.Change{change})
				require.NoError(t, err)
				record := message.Authority[0]
				back := wire.Change{
					Owner: record.Owner, Type: record.Type, Class: record.Class, TTL: record.TTL,
					Data: string(message.Raw[record.Data:record.End]),
				}
				require.Equal(t, change, back)
				if _, refused := update.Parse(message); refused != nil {
					require.Equal(t, refusal.DNSSEC, refused.Rule, refused.Text)
				}
			}
		}
	})
}

func FuzzAZonesIDLeadsBackToIt(f *testing.F) {
	for _, id := range []string{"z.test", "=5Fa.z.test.", "0=2F25.2.0.192.in-addr.arpa.", `a\.b\000.`, "=3D5F.", "=", "."} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		name, err := parseZoneID(id)
		if err != nil {
			return
		}
		require.Regexp(t, `^[a-zA-Z0-9.=-]+$`, zoneID(name))
		back, err := parseZoneID(zoneID(name))
		require.NoError(t, err)
		require.Equal(t, name, back)
	})
}

func FuzzAnAPIKeyGivesBackItsNameAndSecret(f *testing.F) {
	for _, text := range []string{"acme.t.:c2VjcmV0", " T : c2VjcmV0 ", "a:b.:AA==", ":", "c2VjcmV0", ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		attempt, ok := parseCredentials(splitAPIKey(text))
		if !ok {
			return
		}
		require.NotEmpty(t, attempt.Secret)
		back, ok := parseCredentials(splitAPIKey(attempt.Key.String() + ":" + base64.StdEncoding.EncodeToString(attempt.Secret)))
		require.True(t, ok)
		require.Equal(t, attempt, back)
	})
}
