package issuers

import (
	"crypto/x509"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

func TestACeremonyCutShortAtAnyWriteLeavesACAAndCanBeRepeated(t *testing.T) {
	ctx := t.Context()
	config, _ := catest.Site(t)
	storage := &storetest.Storage{}
	a := New(storage)
	signed := func() []*x509.Certificate {
		der, err := a.Request(ctx, api.UsageServer, config, ca.KeySpec{Type: "ec"}, false)
		require.NoError(t, err)
		csr, err := x509.ParseCertificateRequest(der)
		require.NoError(t, err)
		return catest.Certify(t, csr.PublicKey)
	}
	active := func() *x509.Certificate {
		cached, err := a.Active(ctx, api.UsageServer)
		require.NoError(t, err)
		stored, err := New(storage).Active(ctx, api.UsageServer)
		require.NoError(t, err)
		require.Equal(t, stored.PEM, cached.PEM)
		return cached.Chain[0]
	}
	_, err := a.SetSigned(ctx, api.UsageServer, config, signed(), catest.Now)
	require.NoError(t, err)

	for _, write := range []int{1, 2} {
		for _, applied := range []bool{false, true} {
			old, chain := active(), signed()
			storage.FailWrite(write, applied)
			_, err := a.SetSigned(ctx, api.UsageServer, config, chain, catest.Now)
			require.ErrorIs(t, err, storetest.ErrInjected)
			require.Equal(t, write == 2 && applied, !active().Equal(old))

			_, err = a.SetSigned(ctx, api.UsageServer, config, chain, catest.Now)
			require.NoError(t, err)
			require.True(t, active().Equal(chain[0]))
		}
	}
}
