package zones_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestAZoneOutsideTheNameConstraintsIsMadeWithAWarning(t *testing.T) {
	t.Parallel()
	_, tenant := newSite(t)
	warnings := write(t, tenant.Login, "self/zones/"+shop, nil).Warnings
	require.Len(t, warnings, 1)
	require.Regexp(t, shop+" is outside the name constraints of CA .*Example Site CA.* can have no certificates", warnings[0])
	require.Equal(t, shop, read(t, tenant.Login, "self/zones/"+shop).Text("name"))
	require.Empty(t, write(t, tenant.Login, "self/zones/"+child, nil).Warnings)

	withoutCA := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	tenant = stacktest.Onboard(t, withoutCA, "tdemo", fields{"allowed_zones": shop})
	require.Empty(t, write(t, tenant.Login, "self/zones/"+shop, nil).Warnings)
}
