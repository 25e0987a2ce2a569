package tenancy

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

func TestAPageOfNamesCostsTheSameAtAnySize(t *testing.T) {
	ctx := t.Context()
	r, _ := newSite(ctx, t, time.Now)
	const tenants = 1000
	for i := range tenants {
		require.NoError(t, onboard(ctx, r, fmt.Sprintf("t%04d", tenants-i), i, site.DefaultPool))
	}
	require.NoError(t, r.Tenants.Delete(ctx, "t0502"))

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	names, err := r.Tenants.Names(ctx, "t0500", 2)
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	require.Equal(t, []string{"t0501", "t0503"}, names)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8*tenants), "less than a pointer for each tenant")
}

// revocations is a Revoker that notes what it is asked.
type revocations struct {
	noCertificates
	tenants  []site.TenantID
	searches int
}

func (r *revocations) RevokeAll(_ context.Context, tenant site.TenantID) error {
	r.tenants = append(r.tenants, tenant)
	return nil
}

func (r *revocations) RevokeOrphans(context.Context, func(context.Context) ([]*site.Tenant, error)) error {
	r.searches++
	return nil
}

func TestOnlyARepeatedDeletionSearchesAllTenants(t *testing.T) {
	ctx := t.Context()
	_, storage := newSite(ctx, t, time.Now)
	var asked revocations
	r := New(storage, time.Now, entities{}, &asked, noReports{})
	require.NoError(t, onboard(ctx, r, "a", 0, site.DefaultPool))
	tenant, err := r.Tenants.Get(ctx, "a")
	require.NoError(t, err)

	for searches := range 2 {
		require.NoError(t, r.Tenants.Delete(ctx, "a"))
		require.Equal(t, revocations{tenants: []site.TenantID{tenant.ID}, searches: searches}, asked)
	}
}
