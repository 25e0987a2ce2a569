package keys_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestRevokingALeaseOrItsTokenEndsThatKeyAndKeepsItsRecords(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t))
	first := w.write(w.tenant.Login, "self/creds", fields{"names": "www", "types": "A"})
	second := w.write(w.tenant.Login, "self/creds", nil)
	require.Equal(t, applied, w.try(first.Key))
	require.Equal(t, refused, w.update(first.Key, zone, "add api.$ 60 A 10.20.129.1"))
	require.Equal(t, refused, w.update(first.Key, zone, "add www.$ 60 TXT hello"))

	require.NoError(t, w.tenant.API.Sys().RevokeWithContext(t.Context(), first.LeaseID))
	w.settle()
	require.Equal(t, badKey, w.try(first.Key))
	require.Equal(t, []string{"10.20.129.1"}, tool.Dig(t, w.server.Addr(), "www."+zone, "A").Values())
	require.Equal(t, applied, w.try(second.Key))

	require.NoError(t, w.tenant.API.Auth().Token().RevokeSelfWithContext(t.Context(), ""))
	w.awaitEnd(second.Key)
	require.Equal(t, applied, w.try(w.tenant.Key))
}

// outlast calls attempt with ever longer times, until the machine is quick enough for it to report true.
func outlast(t *testing.T, attempt func(ttl time.Duration) bool) {
	t.Helper()
	for ttl := 3 * time.Second; !attempt(ttl); ttl *= 2 {
		require.Less(t, ttl, 30*time.Second, "the key never lasted long enough")
	}
}

func TestARenewedKeyOutlivesItsFirstEnd(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stacktest.SharedHost(t))
	outlast(t, func(ttl time.Duration) bool {
		cred := w.write(w.tenant.Login, "self/creds", fields{"ttl": ttl.String()})
		end := timeIn(t, cred, "expires_at")
		_, err := w.tenant.API.Sys().RenewWithContext(t.Context(), cred.LeaseID, 3600)
		if err != nil && time.Now().After(end) {
			return false
		}
		require.NoError(t, err)
		w.settle()
		<-time.After(time.Until(end))
		require.Equal(t, applied, w.try(cred.Key))
		return true
	})
}

func TestAKeyExpiresOnTimeWhileOpenBaoIsSealed(t *testing.T) {
	t.Parallel()
	ctx, host := t.Context(), stacktest.OwnHost(t)
	w := newWorld(t, host)
	lasting := w.write(w.tenant.Login, "self/creds", nil)
	outlast(t, func(ttl time.Duration) bool {
		cred := w.write(w.tenant.Login, "self/creds", fields{"ttl": ttl.String()})
		end := timeIn(t, cred, "expires_at")
		require.NoError(t, host.Seal(ctx))
		sealedInTime := w.try(cred.Key) == applied
		w.requireEndsAt(cred.Key, end, badKey)
		require.NoError(t, w.server.WaitPolls(ctx, stack.PollFailed, 1))
		require.Equal(t, applied, w.try(lasting.Key))
		require.NoError(t, host.Unseal(ctx))
		return sealedInTime
	})

	stacktest.Eventually(t, "the host to revoke a lease from before the seal", func() error {
		return w.tenant.API.Sys().RevokeWithContext(ctx, lasting.LeaseID)
	})
	w.awaitEnd(lasting.Key)
}
