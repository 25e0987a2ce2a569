package backend

import (
	"testing"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"
)

// testdata/format1-urls.json adds the URLs to the config of format1.json. It never changes.
func TestStoredURLsOfTheFirstReleaseOpen(t *testing.T) {
	storage := &logical.InmemStorage{}
	load(t, storage, "format1.json")
	load(t, storage, "format1-urls.json")
	response, err := mount(t, storage, 0).HandleRequest(t.Context(), &logical.Request{Operation: logical.ReadOperation, Path: "config"})
	require.NoError(t, err)
	require.Subset(t, response.Data, map[string]any{
		"base_url": "https://bao.example.net:8200/v1/tenant-pki",
		"crl_url":  "http://pki.example.net/tenant.crl", "issuer_url": "http://pki.example.net/tenant.der",
	})
}
