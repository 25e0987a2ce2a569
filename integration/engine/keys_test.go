package engine

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const importedSecret = "dGhlIHNlY3JldCB0aGF0IHRoZSBzaXRlIGFscmVhZHkgaGFz"

// keySite is a site with the tenant tdemo, and no CA.
func keySite(t *testing.T) (*stack.Site, *stack.Tenant) {
	t.Helper()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	return s, stacktest.Onboard(t, s, "tdemo", fields{"index": 1})
}

// fedKeys is the keys in a pool's feed, by TSIG name.
func fedKeys(t *testing.T, s *stack.Site, pool string) map[string]feedKey {
	t.Helper()
	keys := map[string]feedKey{}
	for _, tenant := range poll(t, s, pool, "").Tenants {
		for _, key := range tenant.Keys {
			keys[key.Name] = key
		}
	}
	return keys
}

func TestAKeyLivesTheSameLifeBehindEachDoor(t *testing.T) {
	t.Parallel()
	s, tenant := keySite(t)
	next := follower(t, s, "default")
	for door, login := range map[string]*stack.Login{"tenants/tdemo": s.Operator, "self": tenant.Login, "as/tdemo": tenant.Login} {
		path := door + "/keys/acme"
		body := fields{
			"algorithm": "HMAC-SHA512", "names": "_ACME-challenge.*, @", "types": "txt,TYPE16,type65280", "expire_records_after": "5m",
		}
		made := write(t, login, path, body)
		requireData(t, fmt.Sprintf(`{"key_name": "acme.tdemo.", "algorithm": "hmac-sha512", "secret": %q, "key_file": %q,
			"names": ["_acme-challenge.*", "@"], "types": ["TXT", "TYPE65280"], "transfer": false, "expire_records_after": 300,
			"pool": "default",
			"zones": ["tdemo.mobile.example.net", "129.20.10.in-addr.arpa"], "server": %q, "addresses": [%[3]q],
			"expires_at": "", "previous_expires_at": "", "api_key": "acme.tdemo.:%[1]s"}`,
			made.Text("secret"), made.Text("key_file"), s.DNSPort.V4()), made)
		require.Len(t, made.Text("secret"), base64.StdEncoding.EncodedLen(64))
		require.Len(t, next().Keys, 2)

		version := poll(t, s, "default", "").Version
		require.Equal(t, made.Data, write(t, login, path, body).Data)
		require.Equal(t, made.Data, write(t, login, path, nil).Data)
		require.Equal(t, made.Data, read(t, login, path).Data)
		require.Equal(t, version, poll(t, s, "default", version).Version)

		require.Equal(t, true, write(t, login, path, fields{"names": "", "types": ""}).Data["transfer"])
		write(t, login, path, fields{"transfer": false})
		require.Equal(t, false, write(t, login, path, fields{"names": ""}).Data["transfer"])
		require.NotEqual(t, made.Text("secret"), write(t, login, path+"/rotate", nil).Text("secret"))
		cred := write(t, login, door+"/creds", nil)
		names, err := login.List(t.Context(), door+"/keys")
		require.NoError(t, err)
		require.Equal(t, []string{"acme", "default"}, names)
		require.NoError(t, login.API.Sys().RevokeWithContext(t.Context(), cred.LeaseID))
		require.Len(t, next().Keys, 2)

		require.NoError(t, login.Delete(t.Context(), path))
		require.NoError(t, login.Delete(t.Context(), path))
		require.Len(t, next().Keys, 1)
		_, err = login.Read(t.Context(), path)
		require.Equal(t, http.StatusNotFound, stack.Status(err))
	}
}

func TestABadKeyIsRefusedWithItsCauseAndChangesNothing(t *testing.T) {
	t.Parallel()
	s, tenant := keySite(t)
	version := poll(t, s, "default", "").Version
	var many []string
	for i := range 101 {
		many = append(many, fmt.Sprint("n", i))
	}
	for cause, body := range map[string]fields{
		"not inside a zone":           {"names": "www.other." + stack.Domain + "."},
		"empty label":                 {"names": ","},
		"use at most 100":             {"names": many},
		"leave types empty":           {"types": "ANY"},
		"is not in pool":              {"pool": "edge"},
		"can keep the key's name":     {"algorithm": "hmac-md5"},
		"use at most 8760h":           {"expire_records_after": "9000h"},
		"operator can write secret":   {"secret": importedSecret},
		"operator can write key_name": {"key_name": "other."},
	} {
		refused(t, tenant.Login, "self/keys/default", body, cause)
		refused(t, tenant.Login, "as/tdemo/keys/new", body, cause)
	}
	refused(t, tenant.Login, "self/keys/Acme", nil, "upper case")
	refused(t, tenant.Login, "self/keys/nothing/rotate", nil, "has no key nothing")
	refused(t, tenant.Login, "self/creds", fields{"names": "a..b"}, "empty label")
	refused(t, tenant.Login, "self/creds", fields{"ttl": "10ms"}, "not a usable time")
	refused(t, s.Operator, "tenants/tdemo", fields{"max_keys": -1}, "from 0 up")

	file := `key "k" { secret "` + importedSecret + `"; };`
	for _, body := range []fields{
		{"secret": file}, {"secret": importedSecret + "!"}, {"secret": []string{importedSecret}}, {"secret": ""}, {"key_name": file},
	} {
		_, err := s.Operator.Write(t.Context(), "tenants/tdemo/keys/default", body)
		require.Equal(t, http.StatusBadRequest, stack.Status(err))
		require.NotContains(t, err.Error(), importedSecret[:12])
	}
	require.Equal(t, version, poll(t, s, "default", version).Version)
}

func TestEveryTypeHasTheNumberThatTheDNSLibraryGivesIt(t *testing.T) {
	t.Parallel()
	s, tenant := keySite(t)
	var names []string
	var numbers []uint16
	for number, name := range dns.TypeToString {
		if !slices.Contains([]uint16{dns.TypeNone, dns.TypeOPT, dns.TypeReserved}, number) && (number < 128 || number > 255) {
			names, numbers = append(names, name), append(numbers, number)
		}
	}
	write(t, tenant.Login, "self/keys/default", fields{"types": names})
	require.Equal(t, numbers, fedKeys(t, s, "default")["tdemo."].Types)
}

func TestATSIGNameBelongsToTheFirstKeyThatHasIt(t *testing.T) {
	t.Parallel()
	s, tenant := keySite(t)
	const legacy = "tenants/tdemo/keys/legacy"
	refused(t, s.Operator, legacy, fields{"key_name": "TDEMO"}, "key default of tenant tdemo")
	write(t, s.Operator, legacy, fields{"key_name": "TOther", "secret": importedSecret})
	refused(t, s.Operator, "tenants/tother", nil, "key legacy of tenant tdemo")

	write(t, s.Operator, legacy, fields{"key_name": "ci.tother."})
	other := stacktest.Onboard(t, s, "tother", nil)
	_, err := other.Write(t.Context(), "self/keys/ci", nil)
	require.ErrorContains(t, err, "a key that the operator imported")
	require.NotContains(t, err.Error(), "tdemo")

	require.Equal(t, importedSecret, write(t, tenant.Login, "self/keys/legacy", fields{"types": "A"}).Text("secret"))
	require.Equal(t, "legacy.tdemo.", write(t, s.Operator, legacy, fields{"key_name": ""}).Text("key_name"))
	require.Equal(t, "ci.tother.", write(t, other.Login, "self/keys/ci", nil).Text("key_name"))
}

func TestADeletedDefaultKeyComesBackOnlyWhenItIsWritten(t *testing.T) {
	t.Parallel()
	s, tenant := keySite(t)
	require.NoError(t, tenant.Delete(t.Context(), "self/keys/default"))
	write(t, s.Operator, "tenants/tdemo", fields{"auto_ptr": true})
	require.Empty(t, fedKeys(t, s, "default"))
	again := write(t, tenant.Login, "self/keys/default", nil)
	require.Equal(t, "tdemo.", again.Text("key_name"))
	require.NotEqual(t, tenant.Key.Secret, again.Text("secret"))
}

func TestLosingAPoolOrAZoneWidensNoKey(t *testing.T) {
	t.Parallel()
	s, tenant := keySite(t)
	const ptr, pattern = "self/keys/ptr", "*.129.20.10.in-addr.arpa."
	write(t, s.Operator, "pools/edge", fields{"nameservers": "ns.example.org", "addresses": "192.0.2.53"})
	made := write(t, tenant.Login, ptr, fields{"names": pattern})
	write(t, s.Operator, "tenants/tdemo", fields{"pools": "edge", "index": "", "force": true})

	require.Empty(t, fedKeys(t, s, "default"))
	require.Contains(t, fedKeys(t, s, "edge"), "tdemo.")
	require.NotContains(t, fedKeys(t, s, "edge"), "ptr.tdemo.")
	require.NoError(t, s.Operator.Delete(t.Context(), "pools/default"))
	left := read(t, tenant.Login, ptr)
	require.Contains(t, left.Warnings[0], "has left pool default")
	require.Empty(t, left.Text("server"))

	write(t, tenant.Login, ptr, fields{"pool": "edge"})
	require.Equal(t, feedKey{Name: "ptr.tdemo.", Secret: made.Text("secret"), Names: []string{pattern}},
		fedKeys(t, s, "edge")["ptr.tdemo."])
}

func TestRotatingDuringAnOverlapMustBeMeant(t *testing.T) {
	t.Parallel()
	s, tenant := keySite(t)
	const rotate = "self/keys/default/rotate"
	requireSecrets := func(now *stack.Response, previous string) {
		t.Helper()
		fed := fedKeys(t, s, "default")["tdemo."]
		require.Equal(t, []string{now.Text("secret"), previous, now.Text("previous_expires_at")},
			[]string{fed.Secret, fed.PreviousSecret, fed.PreviousExpiresAt})
	}
	second := write(t, tenant.Login, rotate, nil)
	refused(t, tenant.Login, rotate, nil, "force=true or overlap=0")
	refused(t, tenant.Login, rotate, fields{"overlap": "1ms"}, "not a usable time")
	write(t, tenant.Login, "self/keys/default", fields{"types": "A"})
	requireSecrets(second, tenant.Key.Secret)
	requireSecrets(write(t, tenant.Login, rotate, fields{"force": true}), second.Text("secret"))
	requireSecrets(write(t, tenant.Login, rotate, fields{"overlap": 0}), "")
	write(t, tenant.Login, rotate, nil)
	requireSecrets(write(t, s.Operator, "tenants/tdemo/keys/default", fields{"secret": importedSecret}), "")
}

func TestOneTenantsTokenReachesNoKeyOfAnothers(t *testing.T) {
	t.Parallel()
	s, tenant := keySite(t)
	stacktest.Onboard(t, s, "other", nil)
	operators := write(t, s.Operator, "tenants/other/creds", nil)
	version := poll(t, s, "default", "").Version
	for _, door := range []string{"as/other", "tenants/other", "tenants/tdemo"} {
		for _, path := range []string{"/keys/default", "/keys/new", "/keys/default/rotate", "/creds"} {
			forbidden(t, tenant.Login, door+path, fields{})
		}
		forbidden(t, tenant.Login, door+"/creds", nil)
		require.Equal(t, http.StatusForbidden, stack.Status(tenant.Delete(t.Context(), door+"/keys/default")))
	}
	require.Equal(t, http.StatusForbidden, stack.Status(tenant.API.Sys().RevokeWithContext(t.Context(), operators.LeaseID)))
	require.Equal(t, http.StatusForbidden, stack.Status(tenant.API.Sys().RevokePrefixWithContext(t.Context(), s.Mount+"/self/creds")))
	require.Equal(t, version, poll(t, s, "default", version).Version)
}
