package certificates

import (
	"crypto/x509"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

func TestSigningAndRevokingInALoopStaysWithinMaxCerts(t *testing.T) {
	w := newWorld(t)
	w.tenant.MaxCerts = 20
	signed := 0
	for range 30 {
		for range 30 {
			w.clock = w.clock.Add(2 * time.Second)
			leaf, err := w.ask(profile.Input{Labels: []string{"api"}, TTL: 3 * time.Second, Force: true})
			if err != nil {
				require.Equal(t, api.CodeLimitReached, refusal.CodeOf(err))
				continue
			}
			signed++
			w.mustRevoke(leaf, revocation.Unspecified)
		}
		require.LessOrEqual(t, max(w.stored(Prefix), w.stored(revocation.Prefix), w.crlEntries()), 20)
		w.tidy()
	}
	require.Equal(t, 60, signed, "the places come back after each grace")
}

func TestRenewalsNeverMeetTheLimitEvenWithNoTidyAndAMissedOneStaysInSight(t *testing.T) {
	w := newWorld(t)
	w.tenant.MaxCerts = 4
	missed := w.sign("missed", time.Second)
	for range 50 {
		w.sign("api", time.Minute)
		w.clock = w.clock.Add(40 * time.Second)
		require.LessOrEqual(t, w.stored(Prefix), 4)
	}
	require.Equal(t, Expired, w.status(missed).State)
	w.tidy()
	require.Equal(t, 2, w.stored(Prefix))
}

func TestATenantOverItsLimitByExpiredCertificatesRenewsAndOneTidyClearsThem(t *testing.T) {
	w := newWorld(t)
	for range 1000 {
		w.sign("api", time.Minute)
	}
	kept := w.sign("kept", day)
	w.tenant.MaxCerts = 10
	w.restart()
	_, err := w.ask(profile.Input{Labels: []string{"www"}})
	require.ErrorContains(t, err, "has 1001 certificates")

	w.clock = w.clock.Add(time.Hour)
	w.sign("api", time.Minute)
	require.Equal(t, 1001, w.stored(Prefix))
	w.tidy()
	require.Equal(t, 2, w.stored(Prefix))
	require.Equal(t, Valid, w.status(kept).State)
}

func TestDisplacingAndTidyingFinishWhereverAWriteFails(t *testing.T) {
	for write := 1; write <= 4; write++ {
		for _, applied := range []bool{false, true} {
			w := newWorld(t)
			w.tenant.MaxCerts = 2
			w.mustRevoke(w.sign("api", time.Second), revocation.Unspecified)
			w.sign("www", time.Second)
			w.clock = w.clock.Add(time.Hour)
			w.tidy()

			w.storage.FailWrite(write, applied)
			_, signErr := w.ask(profile.Input{Labels: []string{"www"}})
			require.LessOrEqual(t, w.stored(Prefix), 2)
			tidyErr := w.Tidy(t.Context(), w.issuer)
			require.NotEqual(t, signErr == nil, tidyErr == nil, "exactly one fails")

			leaf, err := w.ask(profile.Input{Labels: []string{"www"}})
			require.NoError(t, err)
			w.tidy()
			require.Len(t, w.storage.Snapshot(), 1)
			w.requireDue(leaf)
		}
	}
}

func TestACertificateThatHasEndedAndBeenDeletedAddsNothingToTheCRLAndStillBarsItsKey(t *testing.T) {
	w := newWorld(t)
	old := w.sign("api", time.Minute)
	w.sign("api", day)
	w.clock = w.clock.Add(time.Hour)
	w.tidy()
	require.Equal(t, serial(old), w.mustRevoke(old, revocation.Unspecified).Serial)
	require.Zero(t, w.stored(revocation.Prefix))
	require.Len(t, w.mustRevoke(old, revocation.KeyCompromise).Others, 1)
	require.Equal(t, 1, w.crlEntries())
	_, err := w.ask(profile.Input{Labels: []string{"api"}})
	require.ErrorContains(t, err, "reported as compromised")
}

func TestADeletedTenantLeavesNothingOnceItsCertificatesHaveEnded(t *testing.T) {
	w := newWorld(t)
	w.sign("missed", time.Second)
	w.mustRevoke(w.sign("api", day), revocation.KeyCompromise)
	w.csr = catest.CSR(t)
	w.sign("a", day)
	w.sign("b", 2*day)
	require.NoError(t, w.RevokeOrphans(t.Context(), existing()))
	w.clock = w.clock.Add(3*day + time.Hour)
	for range 3 {
		w.tidy()
	}
	require.Empty(t, w.storage.Snapshot())
	require.Empty(t, w.folders)
}

func TestAtTheLimitOfBarsTheOldestOfTheHolderWithTheMostIsLifted(t *testing.T) {
	w := newWorld(t)
	prefix := w.folder(w.tenant.ID).prefix + barredMark
	require.NoError(t, store.Put(t.Context(), w.storage, prefix+"own", &struct{}{}))
	for i := range int64(maxBars - 1) {
		require.NoError(t, store.Put(t.Context(), w.storage, fmt.Sprint(prefix, i), &bar{At: 1 + i, Holder: "vm"}))
	}
	for i := range 2 {
		w.csr = catest.CSR(t)
		leaf := w.sign("api", day)
		w.storage.TakeCalls()
		w.mustRevoke(leaf, revocation.KeyCompromise)
		require.Equal(t, i == 0, w.storage.TakeCalls().Reads > 0, "the bars are read once")
		require.Equal(t, maxBars, w.stored(prefix))
		require.NotContains(t, w.storage.Snapshot(), fmt.Sprint(prefix, i))
		require.Contains(t, w.storage.Snapshot(), prefix+"own")
		_, err := w.ask(profile.Input{Labels: []string{"api"}})
		require.ErrorContains(t, err, "reported as compromised")
	}
}

func TestLosingAZoneOrRevokingByNameReadsOnlyWhatNamesIt(t *testing.T) {
	w := newWorld(t)
	shop := hostname.Must("shop.example.org")
	eu := hostname.Must("eu.shop.example.org")
	w.tenant.AllowedZones, w.tenant.AllowSubdomains = []hostname.Name{shop}, true
	for i := range 20 {
		w.sign(fmt.Sprint("a", i), day)
	}
	signIn := func(zone hostname.Name) *x509.Certificate {
		require.NoError(t, w.tenant.PutZone(site.Zone{Name: zone}))
		leaf, err := w.ask(profile.Input{Labels: []string{"www"}, Zone: zone, Force: true})
		require.NoError(t, err)
		return leaf
	}
	drop := func(zone hostname.Name) (reads int) {
		require.NoError(t, w.tenant.DropZone(zone))
		w.storage.TakeCalls()
		require.NoError(t, w.RevokeOutside(t.Context(), w.tenant))
		return w.storage.TakeCalls().Reads
	}
	inChild, inParent := signIn(eu), signIn(shop)
	require.Zero(t, drop(eu), "the parent has its names")
	require.Equal(t, Valid, w.status(inChild).State)
	require.Equal(t, 2, drop(shop))
	require.Equal(t, Revoked, w.status(inChild).State)
	require.Equal(t, Revoked, w.status(inParent).State)

	inParent, inChild = signIn(shop), signIn(eu)
	w.restart()
	w.summary() // This loads the revocations.
	require.Equal(t, 22, drop(shop), "what an earlier run stored is read once")
	require.Equal(t, Revoked, w.status(inParent).State)
	require.Equal(t, Valid, w.status(inChild).State)
	require.Equal(t, 1, drop(eu))
	require.Equal(t, Revoked, w.status(inChild).State)

	w.storage.TakeCalls()
	found, err := w.WithName(t.Context(), w.tenant, "a7."+w.tenant.Zone.String())
	require.NoError(t, err)
	require.Len(t, found, 1)
	require.Equal(t, storetest.Calls{Reads: 2}, w.storage.TakeCalls())
}
