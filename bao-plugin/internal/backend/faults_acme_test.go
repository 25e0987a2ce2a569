package backend

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
)

// acmeLife is an account's whole life, by a client that asks again after each fault of the server's.
func acmeLife(s *faultSite, interlude func(*faultSite)) {
	t, c := s.t, s.client()
	retry := func(send func() acmeAnswer) acmeAnswer {
		answer := send()
		if answer.code != http.StatusInternalServerError {
			return answer
		}
		require.Equal(t, acme.ServerInternal, answer.Type)
		interlude(s)
		return send()
	}
	credentials, err := s.eab(acmeAdmin, nil)
	if err != nil {
		interlude(s)
		credentials, err = s.eab(acmeAdmin, nil)
	}
	require.NoError(t, err)
	retry(func() acmeAnswer { return c.register(credentials) })
	c.want(403, acme.Unauthorized, s.client().register(credentials))

	order := c.want(201, "", retry(func() acmeAnswer { return c.order(www) }))
	retry(func() acmeAnswer { return c.finalize(order, catest.Key(t), www) })
	leaf := c.download(c.post(order.header.Get("Location"), nil))

	old, key := *c, catest.Key(t)
	retry(func() acmeAnswer { return c.changeKey(key) })
	c.key = key
	retry(func() acmeAnswer { return c.revokeCert(leaf, 1) })
	retry(func() acmeAnswer { return c.post(c.url, object{"status": "deactivated"}) })

	for range 2 { // As it runs, and then from storage alone.
		c.want(401, acme.Unauthorized, c.order(www))
		c.want(400, acme.AccountDoesNotExist, old.post(acmeNewAccount, object{"onlyReturnExisting": true}))
		require.Equal(t, []string{credentials["id"].(string)}, s.list(acmeTenant+"/acme-accounts/"))
		require.Contains(t, s.must(logical.ReadOperation, acmeTenant+"/certs/"+profile.Serial(leaf.SerialNumber), nil).whole,
			"key_compromise")
		require.Equal(t, s.bystander, s.describe(faultBystander))
		s.restart()
	}
}

func TestAnACMEClientThatRetriesGetsThroughAnyFailedWrite(t *testing.T) {
	s := newFaultSite(t).withACME()
	before := s.storage.writes.Load()
	acmeLife(s, nil)
	for n := range s.storage.writes.Load() - before {
		for _, kind := range []faultKind{faultLost, faultApplied} {
			for when, interlude := range faultInterludes {
				t.Run(fmt.Sprintf("write %d %s/%s", n+1, kind, when), func(t *testing.T) {
					t.Parallel()
					s := newFaultSite(t).withACME()
					s.storage.fail(n+1, kind)
					acmeLife(s, interlude)
					require.GreaterOrEqual(t, s.storage.writes.Load(), s.storage.failAt, "the fault was not reached")
				})
			}
		}
	}
}
