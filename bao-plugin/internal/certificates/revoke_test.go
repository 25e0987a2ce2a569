package certificates

import (
	"crypto/x509"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

func TestARevocationIsOneWriteAndARepeatKeepsTheFirstTime(t *testing.T) {
	w := newWorld(t)
	leaf := w.sign("api", 0)
	w.summary()
	w.storage.TakeCalls()
	first := w.mustRevoke(leaf, revocation.Superseded)
	require.Equal(t, storetest.Calls{Writes: 1}, w.storage.TakeCalls())

	w.clock = w.clock.Add(time.Hour)
	require.Equal(t, first, w.mustRevoke(leaf, revocation.Unspecified))
	require.Zero(t, w.storage.TakeCalls())

	next, err := w.ask(profile.Input{Labels: []string{"api"}})
	require.NoError(t, err)
	require.NotEqual(t, serial(leaf), serial(next))

	w.mustRevoke(leaf, revocation.KeyCompromise)
	w.restart()
	first.Reason = revocation.KeyCompromise
	require.Equal(t, first.Entry, w.status(leaf).Revocation)
}

func TestACompromiseEndsEveryCertificateForTheKeyWhereverAWriteFails(t *testing.T) {
	for write := 1; write <= 3; write++ {
		for _, applied := range []bool{false, true} {
			w := newWorld(t)
			earlier := w.sign("www", 0)
			w.issuer = catest.Issuer(t)
			leaked := w.sign("api", 0)
			safe, err := w.ask(profile.Input{CSR: catest.CSR(t), Labels: []string{"db"}})
			require.NoError(t, err)

			w.storage.FailWrite(write, applied)
			_, err = w.Revoke(t.Context(), w.revokeRequest(leaked, revocation.KeyCompromise))
			require.ErrorIs(t, err, storetest.ErrInjected)
			w.mustRevoke(leaked, revocation.KeyCompromise)

			w.restart()
			require.Equal(t, revocation.KeyCompromise, w.status(leaked).Revocation.Reason)
			require.Equal(t, revocation.KeyCompromise, w.status(earlier).Revocation.Reason)
			require.Equal(t, Valid, w.status(safe).State)
		}
	}
}

func TestABarOutlastsTheCertificateAndBindsOnlyItsTenant(t *testing.T) {
	w := newWorld(t)
	w.mustRevoke(w.sign("api", day), revocation.KeyCompromise)
	w.clock = w.clock.Add(30 * day)
	require.NoError(t, w.Tidy(t.Context()))
	w.restart()
	_, err := w.ask(profile.Input{Labels: []string{"www"}})
	require.ErrorContains(t, err, "reported as compromised")

	w.tenant.ID = site.NewTenantID()
	w.sign("www", day)
	require.NoError(t, w.RevokeOrphans(t.Context(), existing(&w.tenant)))
	require.NoError(t, w.Tidy(t.Context()))
	require.Len(t, w.storage.Snapshot(), 1, "the bar goes with its tenant")
}

func TestNoCertificateSlipsPastACompromiseThatIsUnderWay(t *testing.T) {
	w := newWorld(t)
	leaked := w.sign("api", 0)
	var together sync.WaitGroup
	for i := range 8 {
		together.Go(func() {
			for j := 0; ; j++ {
				if _, err := w.ask(profile.Input{Labels: []string{fmt.Sprint("a", i, "-", j)}}); err != nil {
					assert.ErrorContains(t, err, "reported as compromised")
					return
				}
			}
		})
	}
	for w.summary().Valid < 10 {
		time.Sleep(time.Millisecond)
	}
	w.mustRevoke(leaked, revocation.KeyCompromise)
	together.Wait()
	require.Zero(t, w.summary().Valid)
}

func TestACompromiseBeyondTheCallersReachBarsNothing(t *testing.T) {
	w := newWorld(t)
	imported, earlier, own := w.sign("db", 0), w.sign("api", 0), w.sign("api", 0)
	request := w.revokeRequest(own, revocation.KeyCompromise)
	request.MayRevoke = func(leaf *x509.Certificate) bool { return leaf.DNSNames[0] == own.DNSNames[0] }
	result, err := w.Revoke(t.Context(), request)
	require.NoError(t, err)
	require.Equal(t, []revocation.Serial{serial(earlier)}, result.Others)
	require.Equal(t, 1, result.OutOfReach)
	require.Equal(t, Valid, w.status(imported).State)
	w.sign("db", 0)
}

func TestOrphansAreRevokedByALaterRunAndLivingTenantsAreNot(t *testing.T) {
	for _, applied := range []bool{false, true} {
		w := newWorld(t)
		stays, kept := w.tenant, w.sign("api", 0)
		w.tenant.ID = site.NewTenantID()
		for range 3 {
			w.sign("api", 0)
		}
		w.storage.FailWrite(1, applied)
		require.ErrorIs(t, w.RevokeOrphans(t.Context(), existing(&stays)), storetest.ErrInjected)

		w.restart()
		require.NoError(t, w.RevokeOrphans(t.Context(), existing(&stays)))
		require.Equal(t, 3, w.summary().Revoked)
		w.tenant = stays
		require.Equal(t, Valid, w.status(kept).State)

		w.storage.TakeCalls()
		require.NoError(t, w.RevokeOrphans(t.Context(), existing(&stays)))
		require.Zero(t, w.storage.TakeCalls())
	}
}
