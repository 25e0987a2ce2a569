package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

func TestAKeyEndsWithItsLeaseAndNeverPastTheMountsMaximum(t *testing.T) {
	t.Parallel()
	s, tenant := keySite(t)
	write(t, &stack.Login{Client: s.Host.Root}, "sys/mounts/"+s.Mount+"/tune", fields{"default_lease_ttl": "2h", "max_lease_ttl": "3h"})
	// requireEnd allows a second, since the host counts in whole ones.
	requireEnd := func(cred *stack.Response, earliest, latest time.Time) {
		t.Helper()
		require.WithinRange(t, fedKeys(t, s, "default")[cred.Text("key_name")].ExpiresAt, earliest.Add(-time.Second),
			latest.Add(time.Second))
	}
	start := time.Now()
	cred := read(t, tenant.Login, "self/creds", [2]string{"types", "A,AAAA"})
	require.Equal(t, []string{"A", "AAAA"}, cred.Strings("types"))
	require.Equal(t, 3600, cred.LeaseDuration)
	require.True(t, cred.Renewable)
	requireEnd(cred, start.Add(time.Hour), time.Now().Add(time.Hour))

	for increment, lasts := range map[int]time.Duration{7200: 2 * time.Hour, 600: 10 * time.Minute, 360_000: 3 * time.Hour} {
		_, err := tenant.API.Sys().RenewWithContext(t.Context(), cred.LeaseID, increment)
		require.NoError(t, err)
		requireEnd(cred, start.Add(lasts), time.Now().Add(lasts))
	}
	long := write(t, tenant.Login, "self/creds", fields{"ttl": "100h"})
	require.Contains(t, long.Warnings[0], "capped")
	requireEnd(long, start.Add(3*time.Hour), time.Now().Add(3*time.Hour))

	path := "self/keys/" + strings.TrimSuffix(cred.Text("key_name"), ".tdemo.")
	refused(t, tenant.Login, path, fields{"types": ""}, "one DNS label")
	_, err := tenant.Read(t.Context(), path)
	require.ErrorContains(t, err, "one DNS label")
}

func TestALeaseThatOutlivesItsHolderOrTenantIsNotRenewedAndEndsHarmlessly(t *testing.T) {
	t.Parallel()
	s, tenant := keySite(t)
	first, second := write(t, tenant.Login, "self/creds", nil), write(t, tenant.Login, "as/tdemo/creds", nil)
	requireNoRenewal := func(cred *stack.Response) {
		t.Helper()
		_, err := tenant.API.Sys().RenewWithContext(t.Context(), cred.LeaseID, 0)
		require.ErrorContains(t, err, "get a new key from creds")
	}
	write(t, s.Operator, "tenants/tdemo", fields{"entity_ids": ""})
	requireNoRenewal(first)

	require.NoError(t, s.Operator.Delete(t.Context(), "tenants/tdemo"))
	require.Empty(t, fedKeys(t, s, "default"))
	requireNoRenewal(first)
	require.NoError(t, s.Operator.API.Sys().RevokeWithContext(t.Context(), first.LeaseID))

	write(t, s.Operator, "tenants/tdemo", fields{"entity_ids": tenant.EntityID})
	version := poll(t, s, "default", "").Version
	requireNoRenewal(second)
	require.NoError(t, tenant.API.Sys().RevokeWithContext(t.Context(), second.LeaseID))
	require.Equal(t, version, poll(t, s, "default", version).Version)
	require.Len(t, fedKeys(t, s, "default"), 1)
}

func TestKeysAndCredsShareMaxKeys(t *testing.T) {
	t.Parallel()
	s, tenant := keySite(t)
	write(t, s.Operator, "tenants/tdemo", fields{"max_keys": 2})
	cred := write(t, tenant.Login, "self/creds", nil)
	refused(t, tenant.Login, "self/creds", nil, "max_keys is 2")
	refused(t, tenant.Login, "self/keys/ci", nil, "max_keys is 2")
	require.NoError(t, tenant.API.Sys().RevokeWithContext(t.Context(), cred.LeaseID))
	write(t, tenant.Login, "self/keys/ci", nil)

	write(t, s.Operator, "tenants/tdemo", fields{"max_keys": 1})
	write(t, tenant.Login, "self/keys/ci", fields{"types": "A"})
	write(t, tenant.Login, "self/keys/ci/rotate", nil)
	write(t, s.Operator, "tenants/tdemo", fields{"max_keys": 0})
	write(t, tenant.Login, "self/creds", nil)
	require.Len(t, fedKeys(t, s, "default"), 3)
}
