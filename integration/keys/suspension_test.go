package keys_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestASuspensionStopsKeysAndCredsAndLiftingItBringsThemBack(t *testing.T) {
	t.Parallel()
	ctx, w := t.Context(), newWorld(t, stacktest.SharedHost(t))
	key, cred := w.write(w.tenant.Login, "self/keys/default", nil), w.write(w.tenant.Login, "self/creds", nil)
	require.Equal(t, applied, w.try(key.Key))

	w.write(w.site.Operator, "tenants/tdemo", fields{"suspended": true})
	require.Equal(t, refused, w.try(key.Key))
	require.Equal(t, refused, w.try(cred.Key))
	_, err := w.tenant.Write(ctx, "self/creds", nil)
	require.Equal(t, http.StatusForbidden, stack.Status(err))
	require.ErrorContains(t, err, "tenant tdemo is suspended")
	_, err = w.tenant.Write(ctx, "tenants/tdemo", fields{"suspended": false})
	require.Equal(t, http.StatusForbidden, stack.Status(err))
	output, err := w.lease(w.tenant.Login, "renew", cred.LeaseID)
	require.NoError(t, err, output)

	w.write(w.site.Operator, "tenants/tdemo", fields{"suspended": false})
	for _, k := range []stack.Key{key.Key, cred.Key} {
		require.Equal(t, applied, tryWithWWW(w, k))
	}
}

// tryWithWWW makes an update that needs the record of try to be there.
func tryWithWWW(w *world, key stack.Key) string {
	w.t.Helper()
	return w.update(key, zone, "add api.$ 60 A 10.20.129.2\nprereq yxrrset www.$ A")
}
