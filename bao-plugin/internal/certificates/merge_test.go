package certificates

import (
	"crypto/x509"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

func (w *world) published() *x509.RevocationList {
	der, err := w.Revocations().CRL(w.t.Context(), w.issuer)
	require.NoError(w.t, err)
	crl, err := x509.ParseRevocationList(der)
	require.NoError(w.t, err)
	return crl
}

// lose runs work, and then restores the storage as it was before. It returns the last CRL of the lost state.
func (w *world) lose(work func()) *x509.RevocationList {
	snapshot := w.storage.Snapshot()
	w.clock = w.clock.Add(time.Minute)
	work()
	crl := w.published()
	w.storage, w.clock = storetest.From(snapshot), w.clock.Add(time.Minute)
	w.restart()
	return crl
}

func (w *world) merge(crl *x509.RevocationList) int {
	added, err := w.MergeCRL(w.t.Context(), w.issuer, crl)
	require.NoError(w.t, err)
	return added
}

func TestAMergedEntryLapsesOnlyIfItsCertificateIsKnown(t *testing.T) {
	w := newWorld(t)
	known := w.sign("known", day)
	var unknown *x509.Certificate
	crl := w.lose(func() {
		unknown = w.sign("unknown", day)
		w.mustRevoke(known, revocation.Superseded)
		w.mustRevoke(unknown, revocation.Superseded)
	})
	require.Equal(t, 1, w.summary().Valid)
	require.Equal(t, 2, w.merge(crl))
	require.Zero(t, w.merge(crl))
	require.Equal(t, 1, w.summary().Revoked)
	require.Equal(t, crl.RevokedCertificateEntries, w.published().RevokedCertificateEntries)

	w.clock = w.clock.Add(day + revocation.Retention)
	require.NoError(t, w.Tidy(t.Context()))
	w.restart()
	left := w.published().RevokedCertificateEntries
	require.Len(t, left, 1)
	require.Equal(t, unknown.SerialNumber, left[0].SerialNumber)
}

func TestAMergeBarsACompromisedKeyAgainWhicheverWriteFails(t *testing.T) {
	const writes = 4 // The bar, the certificate signed since, the CRL's entry, and its number.
	for fault := range 2 * writes {
		t.Run(fmt.Sprint(fault), func(t *testing.T) {
			w := newWorld(t)
			reported := w.sign("api", day)
			crl := w.lose(func() { w.mustRevoke(reported, revocation.KeyCompromise) })
			signedSince := w.sign("www", day)

			w.storage.FailWrite(1+fault/2, fault%2 == 0)
			_, err := w.MergeCRL(t.Context(), w.issuer, crl)
			require.ErrorIs(t, err, storetest.ErrInjected)
			w.restart()
			w.merge(crl)

			for _, leaf := range []*x509.Certificate{reported, signedSince} {
				require.Equal(t, revocation.KeyCompromise, w.status(leaf).Revocation.Reason)
			}
			_, err = w.ask(profile.Input{Labels: []string{"api"}})
			require.ErrorContains(t, err, "reported as compromised")
			_, err = w.ask(profile.Input{Labels: []string{"api"}, CSR: catest.CSR(t)})
			require.NoError(t, err)
		})
	}
}

func TestAMergeSparesWhatAWorkloadsReportSpared(t *testing.T) {
	w := newWorld(t)
	reported, spared := w.sign("api", day), w.sign("www", day)
	crl := w.lose(func() {
		request := w.revokeRequest(reported, revocation.KeyCompromise)
		request.MayRevoke = func(*x509.Certificate) bool { return false }
		_, err := w.Revoke(t.Context(), request)
		require.NoError(t, err)
	})
	w.merge(crl)
	require.Equal(t, []State{Revoked, Valid}, []State{w.status(reported).State, w.status(spared).State})
	w.sign("www", day)
}
