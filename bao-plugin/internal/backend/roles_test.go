package backend

import (
	"testing"

	"github.com/openbao/openbao/sdk/v2/helper/certutil"
	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
)

// testdata/format1-roles.json is what the first release with roles wrote over format1.json. It never changes.
func TestStoredRolesAndOptInsOpenAndTheirCredsStillEndWithTheRole(t *testing.T) {
	storage := &logical.InmemStorage{}
	load(t, storage, "format1.json")
	load(t, storage, "format1-roles.json")
	b := mount(t, storage, 0)
	send := func(operation logical.Operation, path string, data map[string]any) *logical.Response {
		response, err := b.HandleRequest(t.Context(), &logical.Request{Operation: operation, Path: path, Data: data, EntityID: "vm"})
		require.NoError(t, err)
		require.NoError(t, response.Error())
		return response
	}
	require.Subset(t, send(logical.ReadOperation, "self", nil).Data, map[string]any{
		"allow_subdomains": true, "allow_wildcards": true, "allow_apex": true, "allow_ip_sans": true,
		"roles": map[string]map[string][]string{"web": {"names": {"*.apps"}, "types": {"A"}}},
	})
	require.Equal(t, 50, send(logical.ReadOperation, "tenants/tdemo", nil).Data["max_certs"])

	send(logical.UpdateOperation, "tenants/tdemo/roles/web", map[string]any{"types": "A,TXT"})
	require.Len(t, tenantInFeed(t, b).Keys, 2)
	send(logical.DeleteOperation, "tenants/tdemo/roles/web", nil)
	require.Len(t, tenantInFeed(t, b).Keys, 1)
}

// cert-manager sends every field as text, and reads the answer with the SDK's certutil.
func TestCertManagersRequestGetsAnAnswerThatItsParserTakesForOneChain(t *testing.T) {
	storage := &logical.InmemStorage{}
	load(t, storage, "format1.json")
	load(t, storage, "format1-roles.json")
	response, err := mount(t, storage, 0).HandleRequest(t.Context(), &logical.Request{
		Operation: logical.UpdateOperation, Path: "sign", EntityID: "vm",
		Data: map[string]any{
			"csr": catest.CSR(t), "common_name": "", "alt_names": "*.apps.tdemo.example.net", "ip_sans": "", "uri_sans": "",
			"ttl": "2160h0m0s", "exclude_cn_from_sans": "true",
		},
	})
	require.NoError(t, err)
	require.NoError(t, response.Error())
	bundle, err := certutil.ParsePKIMap(response.Data)
	require.NoError(t, err)
	require.NoError(t, bundle.Verify())
	require.NoError(t, bundle.Certificate.CheckSignatureFrom(bundle.CAChain[0].Certificate))
	require.Equal(t, []string{"*.apps.tdemo.example.net"}, bundle.Certificate.DNSNames)
}
