package backend

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/helper/consts"
	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
)

func mount(t *testing.T, storage logical.Storage, state consts.ReplicationState) *backend {
	t.Helper()
	return mountAt(t, storage, state, time.Now)
}

func mountAt(t *testing.T, storage logical.Storage, state consts.ReplicationState, now func() time.Time) *backend {
	t.Helper()
	system := &logical.StaticSystemView{
		ReplicationStateVal: state, MaxLeaseTTLVal: 24 * time.Hour, PluginEnvironment: &logical.PluginEnvironment{},
		EntityVal: &logical.Entity{},
	}
	b, err := newBackend(t.Context(), &logical.BackendConfig{StorageView: storage, System: system}, "v0.0.0", now)
	require.NoError(t, err)
	return b
}

// load puts the records of a fixture into a storage, and returns its text.
func load(t *testing.T, storage logical.Storage, fixture string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + fixture)
	require.NoError(t, err)
	var stored map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(text, &stored))
	for key, value := range stored {
		require.NoError(t, storage.Put(t.Context(), &logical.StorageEntry{Key: key, Value: value}))
	}
	return string(text)
}

func TestOnlyThisPackageKnowsThePluginSDK(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.Name}} {{join .Deps " "}}`, "../...").Output()
	require.NoError(t, err)
	var knowing []string
	for line := range strings.Lines(string(out)) {
		if strings.Contains(line, "github.com/openbao/openbao/sdk/v2/logical") {
			knowing = append(knowing, strings.Fields(line)[0])
		}
	}
	require.Equal(t, []string{"backend"}, knowing)
}

func TestAStandbyForwardsEveryRequest(t *testing.T) {
	b := mount(t, &logical.InmemStorage{}, consts.ReplicationPerformanceStandby)
	for path, operation := range map[string]logical.Operation{
		"dns/feed/default": logical.ReadOperation, "self/keys/default": logical.ReadOperation, "tenants/": logical.ListOperation,
		"sign": logical.UpdateOperation, "tenants/a": logical.DeleteOperation, "intermediate/set-signed": logical.UpdateOperation,
		"ca/pem": logical.ReadOperation, "crl": logical.ReadOperation, "issuer/a/crl": logical.ReadOperation,
		"metrics":        logical.ReadOperation,
		"acme/new-nonce": logical.HeaderOperation, "acme/directory": logical.ReadOperation, "acme/new-order": logical.UpdateOperation,
	} {
		_, err := b.HandleRequest(t.Context(), &logical.Request{Operation: operation, Path: path})
		require.Same(t, logical.ErrReadOnly, err, path)
	}
}

func TestOnlyTheCAsCertificatesCRLsAndACMENeedNoToken(t *testing.T) {
	require.ElementsMatch(t, []string{
		"ca/pem", "ca_chain", "issuer/+/der", "issuer/+/pem", "crl", "crl/pem", "issuer/+/crl", "issuer/+/crl/pem",
		"acme/directory", "acme/new-nonce", "acme/new-account", "acme/account/+", "acme/account/+/orders", "acme/key-change",
		"acme/new-order",
		"acme/order/+", "acme/order/+/finalize", "acme/authz/+", "acme/cert/+", "acme/revoke-cert", "acme/renewal-info/+",
	}, mount(t, &logical.InmemStorage{}, 0).SpecialPaths().Unauthenticated)
}

func TestTheReferenceAndTheHelpCoverEveryField(t *testing.T) {
	pages, err := filepath.Glob("../../../docs/reference/api*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	var reference []byte
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		reference = append(reference, text...)
	}
	for _, path := range mount(t, &logical.InmemStorage{}, 0).Paths {
		require.NotEmpty(t, path.HelpSynopsis, path.Pattern)
		all := fields(path.Fields)
		for _, operation := range path.Operations {
			for _, responses := range operation.Properties().Responses {
				all = all.with(responses[0].Fields)
			}
		}
		for name, schema := range all {
			require.NotEmpty(t, schema.Description, "%s of %s", name, path.Pattern)
			if !strings.Contains(path.Pattern, "feed") && !strings.Contains(path.Pattern, "<"+name+">") {
				require.True(t, strings.Contains(string(reference), "`"+name+"`"), "the API reference lacks %s of %s", name, path.Pattern)
			}
		}
	}
}

func TestOpenAPIHasEveryPath(t *testing.T) {
	b := mount(t, &logical.InmemStorage{}, 0)
	response, err := b.HandleRequest(t.Context(), &logical.Request{
		Operation: logical.HelpOperation, Data: map[string]any{"requestResponsePrefix": "tenant-pki"},
	})
	require.NoError(t, err)
	paths := response.Data["openapi"].(*framework.OASDocument).Paths
	require.Len(t, paths, len(b.Paths))
	require.Contains(t, paths, "/tenants/{tenant}/keys/{key}")
}

// testdata/format1.json is a mount's storage as v0.1.0 wrote it, with throwaway keys. It never changes.
func TestStorageOfTheFirstReleaseOpensAndAnswersAsDescribed(t *testing.T) {
	storage := &logical.InmemStorage{}
	text := load(t, storage, "format1.json")
	b := mount(t, storage, 0)
	call := func(operation logical.Operation, path string, data map[string]any) map[string]any {
		response, err := b.HandleRequest(t.Context(), &logical.Request{Operation: operation, Path: path, Data: data, EntityID: "alice"})
		require.NoError(t, err)
		require.NoError(t, response.Error())
		described := b.Route(path).Operations[operation].Properties().Responses[200][0].Fields
		require.Equal(t, slices.Sorted(maps.Keys(described)), slices.Sorted(maps.Keys(response.Data)), path)
		return response.Data
	}
	require.Equal(t, "10.20.128.0/17", call(logical.ReadOperation, "config", nil)["tenant_network"])
	require.Equal(t, "dns.admin@example.net", call(logical.ReadOperation, "pools/default", nil)["hostmaster"])
	require.Equal(t, []string{"tdemo"}, call(logical.ListOperation, "tenants/", map[string]any{"details": true})["keys"])
	require.Equal(t, []string{"129.20.10.in-addr.arpa", "8.b.d.0.1.0.0.2.ip6.arpa"},
		call(logical.ReadOperation, "self", nil)["reverse_zones"])
	require.Contains(t, text, call(logical.ReadOperation, "self/keys/default", map[string]any{"with_voucher": true})["secret"])
	require.Subset(t, call(logical.ReadOperation, "self", nil), map[string]any{
		"max_records": 10_000, "max_bytes": 64 << 20, "max_update_rate": 1000, "max_keys": 1000,
	})
	require.Equal(t, true, call(logical.UpdateOperation, "self/keys/default/rotate", nil)["transfer"])
	require.Equal(t, []string{"TXT"},
		call(logical.ReadOperation, "self/creds", map[string]any{"types": "txt", "with_voucher": true})["types"])
	call(logical.UpdateOperation, "pools/default/peers/ns2", map[string]any{"address": "192.0.2.2"})
	for i := range 15 { // These are more than a page, so that the feed has every field.
		names := strings.Repeat(strings.Repeat("x", 60)+".", 3)
		patterns := make([]string, 100)
		for j := range patterns {
			patterns[j] = fmt.Sprint(names, j)
		}
		call(logical.UpdateOperation, fmt.Sprint("self/keys/k", i), map[string]any{"names": patterns})
	}
	call(logical.UpdateOperation, "pools/default", map[string]any{"dnssec": true})
	for _, path := range []string{"pools/default/dnssec", "self/ds"} {
		call(logical.ReadOperation, path, nil)
	}
	report := map[string]any{"server": "ns1", "store": "a", "position": "1", "format": "2"}
	require.Len(t, call(logical.ReadOperation, "dns/feed/default", report)["tenants"], 2)
	require.Len(t, call(logical.ReadOperation, "pools/default/servers", nil)["servers"], 1)
	require.Equal(t, []string{"api.tdemo.example.net"},
		call(logical.UpdateOperation, "sign", map[string]any{"csr": catest.CSR(t), "labels": "api"})["names"])
	require.Contains(t, call(logical.UpdateOperation, "intermediate/generate/internal", nil)["csr"], "CERTIFICATE REQUEST")
}
