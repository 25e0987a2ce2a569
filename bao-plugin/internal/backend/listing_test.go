package backend

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
)

// decode returns an answer as the Go client would.
func decode[T any](s *faultSite, operation logical.Operation, path string, data object) (value T) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.must(operation, path, data).whole), &value))
	return value
}

type listed[Info any] struct {
	Keys []string
	Info map[string]Info `json:"key_info"`
	Next string
}

func TestEveryListingHasDetailsAndNoSecret(t *testing.T) {
	s := newFaultSite(t).withACME()
	s.account(acmeAdmin, nil)
	secrets := s.secrets[faultTenant]
	for _, owner := range []string{acmeTenant, "pools/default"} {
		secrets = append(secrets, s.must(logical.UpdateOperation, owner+"/peers/ns2", object{"address": "192.0.2.2"}).Secret)
	}
	s.must(logical.UpdateOperation, acmeTenant+"/zones/lab"+acmeZone, nil)
	s.must(logical.UpdateOperation, "pools/default", object{"site_zones": "site.test"})
	secrets = append(secrets, s.must(logical.UpdateOperation, "pools/default/keys/ops", nil).Secret)
	segments := strings.NewReplacer(segment("tenant"), faultTenant, segment("pool"), "default", "/?", "/", "^", "", "$", "")

	for _, route := range s.backend.Paths {
		if route.Operations[logical.ListOperation] == nil {
			continue
		}
		path, data := segments.Replace(route.Pattern), object{}
		if route.Fields["within"] != nil {
			data["within"] = "9000h"
		}
		response, err := s.as(acmeAdmin, logical.ListOperation, path, data)
		require.NoError(t, err, path)
		require.NotEmpty(t, response.Data["keys"], "the test must put something in %s", path)
		for _, key := range response.Data["keys"].([]string) {
			require.NotEmpty(t, response.Data["key_info"].(map[string]any)[key], path)
		}
		text, err := json.Marshal(response.Data)
		require.NoError(t, err)
		for _, secret := range secrets {
			require.NotContains(t, string(text), secret, path)
		}
	}
}

func TestAListingCutsALongListShortAndSaysSo(t *testing.T) {
	s := newFaultSite(t)
	s.must(logical.UpdateOperation, acmeTenant+"/keys/big", object{"names": "a,b,c,d,e,f,g,h,i,j,k,l"})
	page := decode[listed[api.Key]](s, logical.ListOperation, acmeTenant+"/keys/", object{"after": "acme", "limit": 1})
	require.Equal(t, []string{"big"}, page.Keys)
	require.Len(t, page.Info, 1)
	require.Equal(t, []string{"j", "(2 more)"}, page.Info["big"].Names[9:])
}

func TestACertificateNamesWhoAsked(t *testing.T) {
	s := newFaultSite(t).withACME()
	s.backend.System().(*hostSystem).SystemView.(*logical.StaticSystemView).EntityVal = &logical.Entity{Name: "alice"}
	sign := func(request logical.Request) string {
		request.Operation, request.Data = logical.UpdateOperation, object{"csr": catest.CSR(t), "labels": "www"}
		response, err := s.backend.HandleRequest(t.Context(), &request)
		require.NoError(t, err)
		return response.Data["serial_number"].(string)
	}
	client := s.account(acmeAdmin, nil)
	want := map[string][3]string{
		sign(logical.Request{Path: "sign", EntityID: acmeWorkload, DisplayName: "chosen"}): {"alice", acmeWorkload, ""},
		sign(logical.Request{Path: "sign/" + faultTenant, EntityID: "operator"}):           {"alice", "operator", ""},
		sign(logical.Request{Path: "sign/" + faultTenant, DisplayName: "root"}):            {"token:root", "", ""},
		profile.Serial(client.issue(catest.Key(t), www).SerialNumber): {
			"alice", acmeAdmin, strings.TrimPrefix(client.url, acmeBase+acmeAccount),
		},
	}
	s.restart() // The entity has no name from here on.

	own := decode[listed[api.Certificate]](s, logical.ListOperation, acmeTenant+"/certs/", nil)
	all := decode[listed[api.Certificate]](s, logical.ReadOperation, "certs", object{"name": strings.ToUpper(www) + "."})
	require.Len(t, all.Keys, len(want))
	for serial, by := range want {
		read := decode[api.Certificate](s, logical.ReadOperation, acmeTenant+"/certs/"+serial, nil)
		for _, cert := range []api.Certificate{read, own.Info[serial], all.Info[serial]} {
			require.Equal(t, by, [3]string{cert.RequestedBy, cert.EntityID, cert.ACMEAccount})
		}
	}
}

// testdata/format1-requesters.json adds who asked to a certificate and an account of format1-acme.json. It never changes.
func TestStoredRequestersOpen(t *testing.T) {
	s := newPeerSite(t, "format1-certs.json", "format1-acme.json", "format1-requesters.json")
	names := map[any]int{}
	for _, row := range s.do(logical.ListOperation, "self/certs/", nil).Data["key_info"].(map[string]any) {
		names[row.(map[string]any)["requested_by"]]++
	}
	require.Equal(t, 1, names["Alice"])
	require.Positive(t, names[""], "an earlier release noted nobody")
	account := s.do(logical.ReadOperation, "self/acme-accounts/6ba2b4ec2b2f9d3d9a19849b16855ac059dd3ec8130305e6", nil)
	require.Equal(t, "Alice", account.Data["requested_by"])
}

func TestTheSitesCertificatesComeInPagesAndNameTheirTenants(t *testing.T) {
	s := newFaultSite(t)
	first := decode[listed[api.TenantCertificate]](s, logical.ListOperation, "certs/", object{"limit": 4})
	rest := decode[listed[api.TenantCertificate]](s, logical.ListOperation, "certs/", object{"after": first.Next})
	require.Equal(t, []int{4, 2}, []int{len(first.Keys), len(rest.Keys)})
	require.Empty(t, rest.Next)
	for _, cert := range s.certs {
		require.Equal(t, cert.tenant, first.Info[cert.serial].Tenant+rest.Info[cert.serial].Tenant)
	}
	for field, value := range map[string]string{"name": "www", "after": "xyz", "limit": "-1"} {
		_, err := s.call(logical.ReadOperation, "expiring", object{field: value})
		require.ErrorContains(t, err, field+": ")
	}
}

func TestUsageNamesTheLimitsThatTenantsAreNear(t *testing.T) {
	s := newFaultSite(t) // Each tenant has three keys and three certificates.
	s.must(logical.UpdateOperation, acmeTenant, object{"max_keys": 3, "max_certs": 2, "max_zones": 0})
	s.must(logical.UpdateOperation, "tenants/"+faultBystander, object{"max_keys": 4, "suspended": true})
	require.Equal(t, api.SiteUsage{
		TenantCount: 2, CertificateCount: 4, Suspended: []string{faultBystander}, SuspendedCount: 1, NearLimitCount: 2,
		NearLimit: []feed.Usage{
			{Tenant: faultTenant, Limit: "max_certs", Used: 3, Max: 2}, {Tenant: faultTenant, Limit: "max_keys", Used: 3, Max: 3},
		},
	}, decode[api.SiteUsage](s, logical.ReadOperation, "usage", nil))
}

func TestAServersHealthCostsNoWrite(t *testing.T) {
	s := newFaultSite(t)
	s.report("a.1")
	before := s.storage.writes.Load()
	s.must(logical.ReadOperation, "dns/feed/default", object{
		"server": "ns1", "store": "a", "position": "a.1", "follows": "a.1", "health": `{"peers": [{"name": "ns2", "lag": 7}]}`,
	})
	require.Equal(t, before, s.storage.writes.Load())
	health := decode[api.Servers](s, logical.ReadOperation, "pools/default/servers", nil).Servers[0].Health
	require.Equal(t, &feed.Health{Peers: []feed.PeerLag{{Name: "ns2", Seconds: 7}}, PeerCount: 1}, health)
}
