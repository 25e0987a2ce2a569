package certificates

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

// requests returns a function that makes requests of one tenant for one key.
func requests(t *testing.T) func(label string, ttl time.Duration) *profile.Request {
	config, tenant := catest.Site(t)
	issuer, csr := catest.Issuer(t), catest.CSR(t)
	return func(label string, ttl time.Duration) *profile.Request {
		request, err := profile.Validate(profile.Input{CSR: csr, Labels: []string{label}, TTL: ttl}, config, tenant, issuer)
		require.NoError(t, err)
		return request
	}
}

func TestANewCertificateCostsOneWriteAndItsFirstRepeatOneRead(t *testing.T) {
	storage, request := &storetest.Storage{}, requests(t)
	v := New(storage, func() time.Time { return catest.Now })
	for _, step := range []struct {
		label string
		calls storetest.Calls
	}{
		{"a", storetest.Calls{Lists: 2, Writes: 1}}, {"b", storetest.Calls{Writes: 1}}, {"a", storetest.Calls{Reads: 1}},
		{"a", storetest.Calls{}},
	} {
		_, _, err := v.obtain(t.Context(), request(step.label, 0), site.Requester{})
		require.NoError(t, err)
		require.Equal(t, step.calls, storage.TakeCalls())
	}
}

func TestARecentCertificateIsNotReusedOnceRevokedOrGone(t *testing.T) {
	for name, end := range map[string]func(*world, *x509.Certificate){
		"revoked": func(w *world, leaf *x509.Certificate) { w.mustRevoke(leaf, revocation.CessationOfOperation) },
		"gone": func(w *world, _ *x509.Certificate) {
			for key := range w.storage.Snapshot() {
				require.NoError(t, w.storage.Delete(t.Context(), key))
				w.Invalidate(key)
			}
		},
	} {
		w := newWorld(t)
		ask := func() *x509.Certificate {
			leaf, err := w.ask(profile.Input{Labels: []string{"api"}})
			require.NoError(t, err)
			return leaf
		}
		first := ask()
		require.Equal(t, first.Raw, ask().Raw)
		require.Equal(t, first.Raw, ask().Raw)
		end(w, first)
		require.NotEqual(t, serial(first), serial(ask()), name)
	}
}

func TestACertificateIsReusedUntilRenewBeforeOrAThirdRemains(t *testing.T) {
	for ttl, reusedFor := range map[time.Duration]time.Duration{0: (8760 - 1440) * time.Hour, 90 * time.Hour: 60 * time.Hour} {
		clock, storage, request := catest.Now, &storetest.Storage{}, requests(t)("api", ttl)
		reusedAfter := func(age time.Duration) bool {
			clock = catest.Now.Add(age)
			_, reused, err := New(storage, func() time.Time { return clock }).obtain(t.Context(), request, site.Requester{})
			require.NoError(t, err)
			return reused
		}
		require.False(t, reusedAfter(0))
		require.True(t, reusedAfter(reusedFor-time.Nanosecond))
		require.False(t, reusedAfter(reusedFor))
		require.True(t, reusedAfter(reusedFor+time.Second))
	}
}

func TestACertificateThatMayNotBeStoredIsNotReturned(t *testing.T) {
	for _, applied := range []bool{false, true} {
		storage, request := &storetest.Storage{}, requests(t)("api", 0)
		v := New(storage, func() time.Time { return catest.Now })
		storage.FailWrite(1, applied)
		cert, _, err := v.obtain(t.Context(), request, site.Requester{})
		require.ErrorIs(t, err, storetest.ErrInjected)
		require.Nil(t, cert)

		_, reused, err := v.obtain(t.Context(), request, site.Requester{})
		require.NoError(t, err)
		require.Equal(t, applied, reused)
		require.Len(t, storage.Snapshot(), 1)
	}
}
