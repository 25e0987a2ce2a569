package backend

import (
	"context"
	"net/http"
	"path"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/jwstest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/turns"
)

// fill takes every place that a caller can have in one of the tenant's lines, until the test ends.
func (s *faultSite) fill(kind turns.Kind, caller string) {
	ctx := s.t.Context()
	tenant, err := s.backend.registry.Access.Admit(ctx, tenancy.Actor{Tenant: faultTenant})
	require.NoError(s.t, err)
	for range turns.MaxRunning + turns.MaxWaitingPerCaller {
		go func() { _, _ = s.backend.queues.Wait(ctx, turns.Line{Tenant: tenant, Kind: kind}, caller) }()
	}
	synctest.Wait()
}

func TestAFullQueueIsARateLimitInACME(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFaultSite(t).withACME()
		leaf := s.account(acmeAdmin, nil).issue(catest.Key(t), www)
		c := s.account(acmeWorkload, nil)
		s.fill(turns.Members, acmeWorkload)
		require.Equal(t, "1", c.want(http.StatusTooManyRequests, acme.RateLimited, c.order(www)).header.Get("Retry-After"))

		renewalInfo := "acme/renewal-info/" + certID(leaf)
		c.want(http.StatusOK, "", s.acme(logical.ReadOperation, renewalInfo, nil))
		s.fill(turns.Strangers, "")
		c.want(http.StatusTooManyRequests, acme.RateLimited, s.acme(logical.ReadOperation, renewalInfo, nil))
	})
}

func TestTryingSeveralKeysOfAnAccountTakesAStrangersTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFaultSite(t).withACME()
		single := s.account(acmeAdmin, nil)
		several := s.account(acmeAdmin, nil)
		id := acmestore.ID(path.Base(several.url))
		var further acme.Key
		text, err := jwstest.JWK(catest.Key(t)).MarshalJSON()
		require.NoError(t, err)
		require.NoError(t, further.UnmarshalJSON(text))
		account, err := s.backend.accounts.Store.Account(t.Context(), id)
		require.NoError(t, err)
		account.FurtherKeys = []acme.Key{further}

		several.want(http.StatusCreated, "", several.order(www))
		s.fill(turns.Strangers, "")
		several.want(http.StatusTooManyRequests, acme.RateLimited, several.order(www))
		single.want(http.StatusCreated, "", single.order(www))
	})
}

func TestAFullQueueStopsNeitherARevocationNorTheOperator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFaultSite(t)
		send := func(ctx context.Context, request logical.Request) error {
			_, err := s.backend.HandleRequest(ctx, &request)
			return err
		}
		readSelf := func(entity string) logical.Request {
			return logical.Request{Operation: logical.ReadOperation, Path: "as/" + faultTenant, EntityID: entity}
		}
		creds, err := s.backend.HandleRequest(t.Context(),
			&logical.Request{Operation: logical.ReadOperation, Path: "self/creds", EntityID: acmeAdmin})
		require.NoError(t, err)
		s.fill(turns.Members, acmeAdmin)

		require.ErrorContains(t, send(t.Context(), readSelf(acmeAdmin)), "[busy]")
		require.ErrorContains(t, send(t.Context(), logical.Request{Operation: logical.RenewOperation, Secret: creds.Secret}), "[busy]")
		require.ErrorIs(t, send(t.Context(), readSelf("stranger")), logical.ErrPermissionDenied, "it gets no place in the queue")
		soon, cancel := context.WithTimeout(t.Context(), 1)
		defer cancel()
		require.ErrorIs(t, send(soon, readSelf(acmeWorkload)), context.DeadlineExceeded, "it waits, until its context ends")

		require.NoError(t, send(t.Context(), logical.Request{Operation: logical.RevokeOperation, Secret: creds.Secret}))
		s.must(logical.ReadOperation, acmeTenant+"/keys/default", nil)
		s.fill(turns.Operators, "")
		s.must(logical.UpdateOperation, acmeTenant, object{"max_keys": 1})
		s.must(logical.DeleteOperation, acmeTenant, nil)
	})
}

func TestATenantsRequestIsBoundedBeforeItWaits(t *testing.T) {
	_, err := newFaultSite(t).call(logical.UpdateOperation, acmeTenant+"/keys/large", object{"names": strings.Repeat("www,", 100_000)})
	require.ErrorContains(t, err, "a tenant's request may have 320")
}
