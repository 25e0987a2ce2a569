package engine

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const (
	// oneCallersPlaces is the requests of one caller that may be in progress or waiting.
	oneCallersPlaces = 16 + 256
	tooMany          = oneCallersPlaces + 50
)

func rotateDefaultKey(ctx context.Context, tenant *stack.Tenant) error {
	_, err := tenant.Write(ctx, "self/keys/default/rotate", fields{"force": true})
	return err
}

// flood keeps a caller's queue full of rotations until the test ends. It starts more senders than there is room for, and each
// stops at its first error. It returns the first 429.
func flood(t *testing.T, tenant *stack.Tenant) error {
	t.Helper()
	busy := make(chan error, tooMany)
	var senders sync.WaitGroup
	t.Cleanup(senders.Wait)
	for range tooMany {
		senders.Go(func() {
			var err error
			for err == nil {
				err = rotateDefaultKey(t.Context(), tenant)
			}
			if stack.Status(err) == http.StatusTooManyRequests {
				busy <- err
			}
		})
	}
	select {
	case err := <-busy:
		return err
	case <-time.After(time.Minute):
		require.FailNow(t, "no request got 429")
		return nil
	}
}

func TestABurstThatFitsTheQueueIsServedWhole(t *testing.T) {
	_, tenant := signingSite(t)
	var senders sync.WaitGroup
	for range oneCallersPlaces {
		senders.Go(func() { assert.NoError(t, rotateDefaultKey(t.Context(), tenant)) })
	}
	senders.Wait()
}

func TestAFloodGets429AndOthersAreStillServed(t *testing.T) {
	ctx := t.Context()
	s, tenant := signingSite(t)
	neighbour := stacktest.Onboard(t, s, "tquiet", nil)
	workload, err := s.NewLogin(ctx, "vm", s.TenantPolicy, nil)
	require.NoError(t, err)
	write(t, s.Operator, "tenants/tdemo/roles/web", fields{"entity_ids": workload.EntityID, "names": "www"})
	lease := read(t, tenant.Login, "self/creds").LeaseID

	require.ErrorContains(t, flood(t, tenant), "256 requests waiting for their turn, which is the most")
	read(t, neighbour.Login, "self/creds")
	read(t, workload, "self/creds")
	require.NoError(t, s.Host.Root.API.Sys().RevokeWithContext(ctx, lease))

	read(t, s.Operator, "tenants/tdemo")
	write(t, s.Operator, "tenants/tdemo", fields{"max_keys": 1})
	require.NoError(t, s.Operator.Delete(ctx, "tenants/tdemo"))
}

func TestTheGoClientWaitsAFullQueueOut(t *testing.T) {
	s, tenant := signingSite(t)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	var turnedAway atomic.Bool
	client, err := api.New(api.Config{
		Addresses: []string{s.Host.Addr}, Mount: s.Mount, Token: api.Secret{Text: tenant.Token()}, Timeout: 5 * time.Minute,
		OnRetry: func(err error) { turnedAway.Store(api.CodeOf(err) == api.CodeBusy) },
	})
	require.NoError(t, err)
	var senders sync.WaitGroup
	for range tooMany {
		senders.Go(func() {
			var err error
			for err == nil && !turnedAway.Load() {
				_, err = client.Self().Keys().Rotate(ctx, "default", api.RotateRequest{Force: true})
			}
			assert.NoError(t, err)
		})
	}
	senders.Wait()
}

func TestTheHostSealsDuringAFlood(t *testing.T) {
	host := stacktest.OwnHost(t)
	tenant := stacktest.Onboard(t, stacktest.SiteWithoutCA(t, host), "tdemo", nil)
	require.ErrorContains(t, flood(t, tenant), "[busy]")
	require.NoError(t, host.Seal(t.Context()))
}
