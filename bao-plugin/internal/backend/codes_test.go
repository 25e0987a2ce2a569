package backend

import (
	"os"
	"strings"
	"testing"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
)

func TestARefusalEndsInItsCode(t *testing.T) {
	const read, write = logical.ReadOperation, logical.UpdateOperation
	barred, err := os.ReadFile("testdata/format1-barred.csr")
	require.NoError(t, err)
	s := newPeerSite(t, "format1-certs.json")
	s.write("tenants/full", body{"entity_ids": "bob,carol", "max_keys": 1, "max_zones": 1})
	s.write("tenants/full/zones/a.full.example.net", nil)
	s.write("tenants/other", body{"entity_ids": "bob"})

	for _, c := range []struct {
		code      api.Code
		entity    string
		operation logical.Operation
		path      string
		data      body
	}{
		{api.CodeForbidden, "alice", read, "as/full", nil},
		{api.CodeForbidden, "vm", write, "sign", body{"csr": catest.CSR(t), "labels": "db"}},
		{api.CodeNotFound, "alice", read, "self/keys/none", nil},
		{api.CodeNotFound, "alice", write, "self/keys/none/rotate", nil},
		{api.CodeLimitReached, "carol", write, "self/keys/more", nil},
		{api.CodeLimitReached, "carol", write, "self/zones/b.full.example.net", nil},
		{api.CodeKeyCompromised, "alice", write, "sign", body{"csr": string(barred), "labels": "new"}},
		{api.CodeNoEntity, "", read, "self", nil},
		{api.CodeNoTenant, "stranger", read, "self", nil},
		{api.CodeAmbiguousTenant, "bob", read, "self", nil},
		{api.CodeUnknownTenant, "", read, "tenants/none", nil},
		{api.CodeUnknownTenant, "", write, "tenants/none/roles/web", body{"names": "www"}},
	} {
		response, err := s.HandleRequest(t.Context(),
			&logical.Request{Operation: c.operation, Path: c.path, Data: c.data, EntityID: c.entity})
		if response != nil {
			err = response.Error()
		}
		require.Error(t, err, c.path)
		require.True(t, strings.HasSuffix(err.Error(), " ["+string(c.code)+"]"), "%s: %v", c.path, err)
	}

	_, err = mount(t, &logical.InmemStorage{}, 0).HandleRequest(t.Context(), &logical.Request{Operation: read, Path: "ca/pem"})
	require.Regexp(t, ` \[no_ca\]$`, err)
	_, err = s.try(write, "self/keys/a", body{"algorithm": "none"})
	require.Regexp(t, `hmac-sha512$`, err, "a plain mistake has no marker")
	_, err = s.try(write, "self/keys/a", body{"pool": "none"})
	require.Regexp(t, `\[default\] \[invalid\]$`, err, "a list at the end must not pass for a code")
}
