package provider_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheTenantDataSourceReadsTheLoginsOwnOrANamedTenant(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.configure(`data "tenantzone_tenant" "own" {}`)
	w.apply("0 added")
	own := w.attributes("data.tenantzone_tenant.own")
	require.Equal(t, w.tenant.Name, own["name"])
	require.Equal(t, strings.TrimSuffix(w.tenant.Zone, "."), own["zone"])
	require.Equal(t, w.net+".0/24", own["subnet"])
	require.Equal(t, []any{}, own["roles"])

	operator := newWorkspace(t, w.site, w.site.Operator.Token())
	operator.configure(`data "tenantzone_tenant" "own" { name = %q }`, w.tenant.Name)
	operator.apply("0 added")
	require.Equal(t, own, operator.attributes("data.tenantzone_tenant.own"))
}
