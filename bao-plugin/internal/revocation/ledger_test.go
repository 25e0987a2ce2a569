package revocation

import (
	"crypto/x509"
	"math/big"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

// world is a ledger with a clock that a test sets.
type world struct {
	*Ledger
	t       *testing.T
	storage *storetest.Storage
	issuer  *ca.Issuer
	clock   time.Time
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, storage: &storetest.Storage{}, issuer: catest.Issuer(t), clock: catest.Now}
	w.restart()
	return w
}

func (w *world) restart() { w.Ledger = New(w.storage, func() time.Time { return w.clock }) }

// revoke revokes count serial numbers at once, from first on, of certificates that end in an hour.
func (w *world) revoke(first, count int64) error {
	entries := make([]Entry, count)
	for i := range entries {
		entries[i] = Entry{SerialOf(big.NewInt(first + int64(i))), w.clock.Unix(), Superseded, w.clock.Add(time.Hour).Unix()}
	}
	return w.Add(w.t.Context(), w.issuer.ID, entries)
}

func (w *world) merge(crl *x509.RevocationList) error {
	imported, err := ReadImported(crl)
	if err != nil {
		return err
	}
	return w.Import(w.t.Context(), w.issuer.ID, imported)
}

func (w *world) tidy() {
	require.NoError(w.t, w.Retire(w.t.Context(), w.issuer))
	state, err := w.State(w.t.Context())
	require.NoError(w.t, err)
	for issuer, serials := range state.AllRetired(w.clock) {
		for _, serial := range serials {
			require.NoError(w.t, w.Forget(w.t.Context(), issuer, serial))
		}
	}
}

func (w *world) crl() *x509.RevocationList {
	der, err := w.CRL(w.t.Context(), w.issuer)
	require.NoError(w.t, err)
	crl, err := x509.ParseRevocationList(der)
	require.NoError(w.t, err)
	require.NoError(w.t, crl.CheckSignatureFrom(w.issuer.Chain[0]))
	return crl
}

func TestOneMoreRevocationCostsWhatTheFirstDidAndAllLoadFromOneListing(t *testing.T) {
	t.Parallel()
	const count = 100_000
	w := newWorld(t)
	w.crl()
	w.storage.TakeCalls()
	for serial := range int64(count) {
		require.NoError(t, w.revoke(1+serial, 1))
		if calls := w.storage.TakeCalls(); calls != (storetest.Calls{Writes: 1}) {
			t.Fatalf("revocation %d cost %+v", 1+serial, calls)
		}
	}
	for _, value := range w.storage.Snapshot() {
		require.Less(t, len(value), 200)
	}
	w.restart()
	require.Len(t, w.crl().RevokedCertificateEntries, count)
	require.Equal(t, storetest.Calls{Lists: 1}, w.storage.TakeCalls())
}

func TestACRLIsSignedOnlyForARevocationOrWhenDueAndWritesNothing(t *testing.T) {
	w := newWorld(t)
	var together sync.WaitGroup
	var ders [8][]byte
	for i := range ders {
		together.Go(func() {
			var err error
			ders[i], err = w.CRL(t.Context(), w.issuer)
			assert.NoError(t, err)
		})
	}
	together.Wait()
	w.clock = w.clock.Add(Refresh - time.Second)
	first := w.crl()
	for _, der := range ders {
		require.Equal(t, first.Raw, der)
	}

	w.clock = w.clock.Add(time.Second)
	due := w.crl()
	require.Equal(t, w.clock.Add(Lifetime), due.NextUpdate)
	require.Equal(t, storetest.Calls{Lists: 1}, w.storage.TakeCalls())

	require.NoError(t, w.Add(t.Context(), "another", []Entry{{Serial: "1", NotAfter: w.clock.Unix()}}))
	require.Equal(t, due.Raw, w.crl().Raw)
	require.NoError(t, w.revoke(1, 1))
	require.Len(t, w.crl().RevokedCertificateEntries, 1)
}

func TestTheNumberRisesWhenTheClockStandsOrFallsAndOverARestartAndAnImport(t *testing.T) {
	w := newWorld(t)
	last := w.crl().Number
	rises := func(why string) {
		number := w.crl().Number
		require.Positive(t, number.Cmp(last), why)
		last = number
	}
	require.NoError(t, w.revoke(1, 1))
	rises("the clock stands")
	w.clock = w.clock.Add(-time.Minute)
	rises("the clock falls")
	w.clock = w.clock.Add(2 * time.Minute)
	w.restart()
	rises("restart")

	last = new(big.Int).Lsh(big.NewInt(1), 120)
	require.NoError(t, w.merge(&x509.RevocationList{Number: last}))
	rises("import")
	w.clock = w.clock.AddDate(1, 0, 0)
	w.tidy()
	w.restart()
	rises("restart after an import and a tidy")

	err := w.merge(&x509.RevocationList{Number: new(big.Int).Lsh(big.NewInt(1), 158)})
	require.ErrorContains(t, err, "too high")
}

func TestTheNumberStaysAboveAnImportedOneWhereverTheClockGoes(t *testing.T) {
	for _, clockAtImport := range []time.Duration{-time.Hour, time.Hour} {
		w := newWorld(t)
		published := w.crl()
		w.clock = w.clock.Add(clockAtImport)
		w.restart()
		require.NoError(t, w.merge(published))
		require.NoError(t, w.merge(&x509.RevocationList{Number: big.NewInt(1)}))
		for _, step := range []time.Duration{0, -24 * time.Hour, 48 * time.Hour} {
			w.clock = w.clock.Add(step)
			w.restart()
			require.Positive(t, w.crl().Number.Cmp(published.Number))
		}
	}
}

func TestAnImportKeepsTimesAndReasonsAndCanBeRepeated(t *testing.T) {
	lost := newWorld(t)
	require.NoError(t, lost.revoke(1, batchSize+2))
	crl := lost.crl()

	w := newWorld(t)
	w.issuer, w.clock = lost.issuer, lost.clock.Add(time.Minute)
	w.storage.FailWrite(2, false)
	require.ErrorIs(t, w.merge(crl), storetest.ErrInjected)
	lastMerge := func() time.Time {
		at, err := w.LastMerge(t.Context())
		require.NoError(t, err)
		return at
	}
	require.Zero(t, lastMerge())
	for range 2 {
		w.clock = w.clock.Add(time.Minute)
		require.NoError(t, w.merge(crl))
		require.Len(t, w.storage.Snapshot(), 3)
	}
	mergedAt := w.clock
	w.clock = w.issuer.NotAfter.AddDate(1, 0, 0)
	w.tidy()
	w.restart()
	require.Equal(t, mergedAt, lastMerge())
	require.Equal(t, crl.RevokedCertificateEntries, w.crl().RevokedCertificateEntries)
}

func TestAnEntryLeavesOnlyAfterItsGraceAndACRLIssuedAfterItsEnd(t *testing.T) {
	for _, firstTidy := range []time.Duration{time.Minute, 24 * time.Hour} {
		w := newWorld(t)
		require.NoError(t, w.revoke(1, 1))
		end := w.clock.Add(2 * time.Hour) // The hour that it had left, and as long again.
		w.crl()
		w.clock = end.Add(firstTidy)
		w.tidy()
		require.Len(t, w.crl().RevokedCertificateEntries, 1)
		require.True(t, w.crl().ThisUpdate.After(end))
		if firstTidy < Grace {
			w.clock = end.Add(Grace)
			w.tidy()
			require.Len(t, w.crl().RevokedCertificateEntries, 1)
		}
		w.clock = w.clock.Add(time.Second)
		w.tidy()
		require.Empty(t, w.crl().RevokedCertificateEntries)
		require.Empty(t, w.storage.Snapshot())
	}
}

func TestAClockThatWasAheadTakesNoValidCertificateOffTheCRL(t *testing.T) {
	w := newWorld(t)
	right := w.clock
	entry := func(serial Serial, left time.Duration) []Entry {
		return []Entry{{Serial: serial, At: right.Unix(), NotAfter: right.Add(left).Unix()}}
	}
	require.NoError(t, w.Add(t.Context(), w.issuer.ID, append(entry("0a", 0), entry("0b", 8*time.Hour)...)))
	w.clock = right.Add(14 * time.Hour)
	w.tidy()
	w.tidy()

	w.clock = right
	require.NoError(t, w.Add(t.Context(), w.issuer.ID, entry("0c", time.Hour)))
	w.tidy()
	require.Len(t, w.crl().RevokedCertificateEntries, 2)
}

func TestOneLongLivedEntryDoesNotKeepItsBatchInStorage(t *testing.T) {
	w := newWorld(t)
	entries := []Entry{{Serial: "fffff", At: w.clock.Unix(), NotAfter: w.clock.AddDate(1, 0, 0).Unix()}}
	for serial := range int64(batchSize - 1) {
		entries = append(entries, Entry{Serial: SerialOf(big.NewInt(1 + serial)), At: w.clock.Unix(), NotAfter: w.clock.Unix()})
	}
	require.NoError(t, w.Add(t.Context(), w.issuer.ID, entries))
	entries[0].Reason, entries[1].Reason = KeyCompromise, KeyCompromise
	require.NoError(t, w.Add(t.Context(), w.issuer.ID, entries[:2]))
	w.clock = w.clock.Add(time.Hour)
	w.tidy()
	w.storage.TakeCalls()
	w.tidy()
	require.Less(t, w.storage.TakeCalls().Writes, 20)
	for _, value := range w.storage.Snapshot() {
		require.Less(t, len(value), 300)
	}
	w.restart()
	w.tidy()
	w.tidy()
	listed := w.crl().RevokedCertificateEntries
	require.Len(t, listed, 1)
	require.Equal(t, int(KeyCompromise), listed[0].ReasonCode)
}

func TestACRLWaitsOutTheRestAndHoldsWhatWasRevokedMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.crl()
		w.lastCRL(w.issuer.ID).rested = time.Now().Add(time.Second)
		require.NoError(t, w.revoke(1, 1))
		served := make(chan *x509.RevocationList)
		go func() { served <- w.crl() }()
		synctest.Wait()
		require.NoError(t, w.revoke(2, 1), "a revocation does not wait for the CRL")
		first := <-served
		require.Len(t, first.RevokedCertificateEntries, 2)
		require.Equal(t, first.Raw, w.crl().Raw)
	})
}

func TestAfterAFailedWriteTheCRLAgreesWithStorage(t *testing.T) {
	for _, applied := range []bool{false, true} {
		w := newWorld(t)
		w.crl()
		w.storage.FailWrite(1, applied)
		require.ErrorIs(t, w.revoke(1, 1), storetest.ErrInjected)
		require.Equal(t, applied, len(w.crl().RevokedCertificateEntries) == 1)
		w.clock = w.clock.Add(time.Minute)
		require.NoError(t, w.revoke(1, 1))
		require.Len(t, w.crl().RevokedCertificateEntries, 1)
		require.Len(t, w.storage.Snapshot(), 1)
	}
}

func TestARecordFromANewerReleaseStopsTheCRL(t *testing.T) {
	for key, value := range map[string]string{"revoked/a.strange": "{}", "revoked/a.batch.X": `{"format":2}`} {
		_, err := New(storetest.From(map[string][]byte{key: []byte(value)}), time.Now).CRL(t.Context(), catest.Issuer(t))
		require.ErrorContains(t, err, "run the newer plugin")
	}
}
