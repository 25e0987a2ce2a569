package settings

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAServiceThatIsOverriddenTakesItsZonesAlong(t *testing.T) {
	const file = "provider: route53\nzone: example.org\nzone_id: Z1"
	const environment = "TENANTCTL_PROVIDER=route53 TENANTCTL_ZONE=example.org TENANTCTL_ZONE_ID=Z1"
	for _, c := range []struct{ file, environment, args, zones, ids string }{
		{file, "", "", "example.org", "Z1"},
		{file, "", "--provider Route53", "example.org", "Z1"},
		{file, "", "--provider rfc2136", "", ""},
		{file, "TENANTCTL_PROVIDER=rfc2136", "", "", ""},
		{"", environment, "--provider rfc2136", "", ""},
		{file, "", "--provider rfc2136 --zone site.example", "site.example", ""},
		{file, "", "--provider freeipa", "example.org", ""},
		{"zone: site.example", "TENANTCTL_PROVIDER=route53", "--provider rfc2136", "site.example", ""},
	} {
		s, err := load(t, c.file, c.environment, c.args)
		require.NoError(t, err)
		assert.NoError(t, s.CheckProvider(), c)
		assert.Equal(t, []string{c.zones, c.ids}, []string{strings.Join(s.Zones, ","), strings.Join(s.ZoneIDs, ",")}, c)
	}
}
