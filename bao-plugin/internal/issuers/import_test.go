package issuers

import (
	"context"
	"crypto/x509"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

// heldElsewhere returns a CA with its CRL, and its ID.
func heldElsewhere(t *testing.T) (Import, string) {
	t.Helper()
	key := catest.Key(t)
	in := Import{Usage: api.UsageServer, Key: key, Certs: catest.Certify(t, key.Public())}
	issuer, err := ca.NewIssuer(key, in.Certs, in.Usage)
	require.NoError(t, err)
	der, err := issuer.SignCRL(&x509.RevocationList{Number: big.NewInt(1), ThisUpdate: catest.Now, NextUpdate: catest.Now.Add(time.Hour)})
	require.NoError(t, err)
	in.CRL, err = x509.ParseRevocationList(der)
	require.NoError(t, err)
	return in, issuer.ID
}

func keepIn(storage *storetest.Storage) KeepCRL {
	return func(ctx context.Context, issuer *ca.Issuer, crl *x509.RevocationList) error {
		return storage.Put(ctx, "crl/"+issuer.ID, crl.Raw)
	}
}

func TestAnImportCutShortAtAnyWriteLeavesNoIssuerWithoutItsRevocations(t *testing.T) {
	ctx := t.Context()
	config, _ := catest.Site(t)
	storage := &storetest.Storage{}
	a := New(storage)
	signing := func() (id string) {
		cached, err := a.Issuers(ctx)
		require.NoError(t, err)
		stored, err := New(storage).Issuers(ctx)
		require.NoError(t, err)
		require.Equal(t, stored, cached)
		for _, issuer := range cached {
			require.Contains(t, storage.Snapshot(), "crl/"+issuer.ID)
			if issuer.Active {
				id += issuer.ID
			}
		}
		return id
	}
	csr, err := a.Request(ctx, api.UsageServer, config, ca.KeySpec{Type: "ec"}, false)
	require.NoError(t, err)

	for _, write := range []int{1, 2, 3} {
		for _, applied := range []bool{false, true} {
			want := signing()
			in, id := heldElsewhere(t)
			storage.FailWrite(write, applied)
			_, err := a.Import(ctx, config, in, keepIn(storage), catest.Now)
			require.ErrorIs(t, err, storetest.ErrInjected)
			if write == 3 && applied {
				want = id
			}
			require.Equal(t, want, signing())

			_, err = a.Import(ctx, config, in, keepIn(storage), catest.Now)
			require.NoError(t, err)
			require.Equal(t, id, signing())
		}
	}
	stillOut, err := a.Request(ctx, api.UsageServer, config, ca.KeySpec{}, false)
	require.NoError(t, err)
	require.Equal(t, csr, stillOut)
}

func TestAnUnknownIssuerCostsNoReadAndAnotherNodesChangeShowsOnInvalidation(t *testing.T) {
	ctx := t.Context()
	config, _ := catest.Site(t)
	storage := &storetest.Storage{}
	standby := New(storage)
	in, id := heldElsewhere(t)
	_, err := standby.Issuers(ctx)
	require.NoError(t, err)
	storage.TakeCalls()
	_, err = standby.Issuer(ctx, id)
	require.ErrorContains(t, err, "there is no issuer")
	require.Zero(t, storage.TakeCalls())

	_, err = New(storage).Import(ctx, config, in, keepIn(storage), catest.Now)
	require.NoError(t, err)
	standby.Invalidate()
	issuer, err := standby.Issuer(ctx, id)
	require.NoError(t, err)
	require.True(t, issuer.Active)
}
