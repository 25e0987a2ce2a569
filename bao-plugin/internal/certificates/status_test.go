package certificates

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

func TestPagesHoldEachCertificateOnceAndReadNoOther(t *testing.T) {
	w := newWorld(t)
	var want []revocation.Serial
	for i := range 30 {
		want = append(want, serial(w.sign(fmt.Sprint("a", i), time.Duration(1+i%3)*day)))
	}
	w.summary()
	for name, list := range map[string]func(Page) ([]Status, error){
		"certs":    func(page Page) ([]Status, error) { return w.List(t.Context(), w.tenant.ID, page) },
		"expiring": func(page Page) ([]Status, error) { return w.Expiring(t.Context(), w.tenant.ID, 3*day, page) },
	} {
		var got []revocation.Serial
		page := Page{Limit: 7}
		for range 6 {
			w.storage.TakeCalls()
			statuses, err := list(page)
			require.NoError(t, err)
			require.Len(t, statuses, min(7, len(want)-len(got)), name)
			require.Equal(t, storetest.Calls{Reads: len(statuses)}, w.storage.TakeCalls(), name)
			for _, status := range statuses {
				page.After = serial(status.Leaf)
				got = append(got, page.After)
			}
		}
		require.ElementsMatch(t, want, got, name)
	}
}

func TestOnlyAnUnrevokedSuccessorEndsTheNeedToRenew(t *testing.T) {
	w := newWorld(t)
	old, www := w.sign("api", 10*day), w.sign("www", 20*day)
	w.requireDue(old, www)

	w.csr = catest.CSR(t)
	renewed := w.sign("api", 30*day)
	w.requireDue(www, renewed)
	require.Equal(t, serial(renewed), w.status(old).ReplacedBy)

	w.mustRevoke(renewed, revocation.Unspecified)
	w.requireDue(old, www)
	require.Empty(t, w.status(old).ReplacedBy)
	w.restart()
	w.requireDue(old, www)
}

func TestASuccessorThatEndsFirstDoesNotHideItsPredecessorsEnd(t *testing.T) {
	w := newWorld(t)
	long, short := w.sign("api", 100*day), w.sign("api", day)
	w.requireDue(short)
	w.clock = w.clock.Add(2 * day)
	w.requireDue(short, long)
}

func TestACertificateThatEndsWithNoSuccessorStaysInSightUntilItIsRevokedOrLapses(t *testing.T) {
	w := newWorld(t)
	missed, unwanted := w.sign("api", day), w.sign("www", 2*day)
	require.Equal(t, 2, w.summary().Valid)
	w.clock = w.clock.Add(3 * day)
	require.Equal(t, Expired, w.status(missed).State)
	require.Equal(t, 2, w.summary().Expired)
	w.requireDue(missed, unwanted)
	w.mustRevoke(unwanted, revocation.CessationOfOperation)
	w.requireDue(missed)
	w.clock = missed.NotAfter.Add(revocation.Retention + time.Second)
	w.requireDue()
}

func TestASecondScrapeCallsNoStorageAndKnowsEachIssuersLastLeaf(t *testing.T) {
	w := newWorld(t)
	first := w.issuer.ID
	last := w.sign("api", 9*day)
	w.sign("www", day)
	w.issuer = catest.Issuer(t)
	next := w.sign("api", 5*day)
	w.restart()
	w.summary()
	w.storage.TakeCalls()
	summaries, err := w.Summaries(t.Context())
	require.NoError(t, err)
	ends := summaries.LastLeaves()
	require.Equal(t, map[string]time.Time{first: last.NotAfter.Local(), w.issuer.ID: next.NotAfter.Local()}, ends)
	require.Zero(t, w.storage.TakeCalls())
}

func TestMaxCertsHoldsUnderConcurrentRequestsAndCountsUntilTheEnd(t *testing.T) {
	w := newWorld(t)
	w.tenant.MaxCerts = 5
	kept := w.sign("kept", day)
	var signed atomic.Int32
	var together sync.WaitGroup
	for i := range 40 {
		together.Go(func() {
			if _, err := w.ask(profile.Input{Labels: []string{fmt.Sprint("a", i)}}); err == nil {
				signed.Add(1)
			} else {
				assert.ErrorContains(t, err, "max_certs is 5")
			}
		})
	}
	together.Wait()
	require.EqualValues(t, 4, signed.Load())

	again, err := w.ask(profile.Input{Labels: []string{"kept"}, TTL: day})
	require.NoError(t, err)
	require.Equal(t, kept.Raw, again.Raw)

	w.mustRevoke(kept, revocation.Unspecified)
	w.restart()
	_, err = w.ask(profile.Input{Labels: []string{"more"}})
	require.ErrorContains(t, err, "max_certs is 5")
	w.clock = w.clock.Add(day + time.Second)
	_, err = w.ask(profile.Input{Labels: []string{"more"}})
	require.ErrorContains(t, err, "max_certs is 5", "it is still on the CRL")
	w.clock = w.clock.Add(day + revocation.Grace)
	w.tidy()
	w.tidy()
	w.sign("more", day)
}
