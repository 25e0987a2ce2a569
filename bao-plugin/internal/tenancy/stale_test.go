package tenancy

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

// slowStorage calls beforeGet, if set, ahead of each read.
type slowStorage struct {
	*storetest.Storage
	beforeGet func()
}

func (s *slowStorage) Get(ctx context.Context, key string) ([]byte, error) {
	if s.beforeGet != nil {
		s.beforeGet()
	}
	return s.Storage.Get(ctx, key)
}

func TestAReaderWaitsWhileAnotherReadsAStaleKeyBack(t *testing.T) {
	ctx := t.Context()
	other, stored := newSite(ctx, t, time.Now)
	require.NoError(t, onboard(ctx, other, "a", 1, site.DefaultPool))
	storage := &slowStorage{Storage: stored}
	r := open(storage, time.Now)
	require.NoError(t, r.Load(ctx))
	require.NoError(t, other.Tenants.Delete(ctx, "a"))
	r.Invalidate(tenantPrefix + "a")

	var tenants []string
	var err error
	answered := make(chan struct{})
	storage.beforeGet = func() {
		go func() {
			defer close(answered)
			tenants, err = r.Tenants.Names(ctx, "", 0)
		}()
		// A reader that waits, as it must, gives no sign. The time only gives a wrong one its chance to answer.
		select {
		case <-answered:
		case <-time.After(100 * time.Millisecond):
		}
	}
	require.NoError(t, r.Load(ctx))
	<-answered
	require.NoError(t, err)
	require.Empty(t, tenants)
}
