package backend

import (
	"bytes"
	"crypto/ed25519"
	"testing"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/internal/voucher"
)

// testdata/format1-vouchers.json adds the key for vouchers to format1.json. It never changes.
func TestTheStoredKeyForVouchersOpens(t *testing.T) {
	storage := &logical.InmemStorage{}
	load(t, storage, "format1.json")
	load(t, storage, "format1-vouchers.json")
	request := &logical.Request{Operation: logical.ReadOperation, Path: "dns/feed/default"}
	response, err := mount(t, storage, 0).HandleRequest(t.Context(), request)
	require.NoError(t, err)
	pool, ok := response.Data["pool"].(*feed.Pool)
	require.True(t, ok)
	assert.Equal(t, voucher.PublicKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))), pool.VoucherKey)
}
