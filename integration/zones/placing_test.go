package zones_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAttributesChooseOnePoolAndOnlyWhenTheyChange(t *testing.T) {
	t.Parallel()
	s, _ := newSite(t)
	write(t, s.Operator, "pools/default", fields{"attributes": fields{"region": "north", "tier": "plain"}})
	write(t, s.Operator, "pools/edge", fields{"attributes": fields{"region": "north", "tier": "gold"}})
	const path, listed = "tenants/placed", "default (region=north, tier=plain); edge (region=north, tier=gold)"
	require.Contains(t, refused(t, s.Operator, path, fields{"pool_attributes": "tier=tin"}, "no pool has"), listed)
	require.Contains(t, refused(t, s.Operator, path, fields{"pool_attributes": "region=north"}, "2 pools have"), listed)
	refused(t, s.Operator, path, fields{"pool_attributes": fields{"colour": ""}}, "no pool has")
	refused(t, s.Operator, path, fields{"pool_attributes": "tier=gold", "pools": "edge"}, "only one")

	gold := fields{"pool_attributes": "tier=gold", "force": true}
	first := write(t, s.Operator, path, gold)
	require.Equal(t, []string{"edge"}, first.Strings("pools"))
	require.Empty(t, first.Warnings)

	write(t, s.Operator, "pools/default", fields{"attributes": "tier=gold"})
	write(t, s.Operator, "pools/edge", fields{"attributes": "tier=plain"})
	again := write(t, s.Operator, path, gold)
	require.Equal(t, first.Data, again.Data)
	require.Len(t, again.Warnings, 1)
	require.Contains(t, again.Warnings[0], "pool edge no longer has")

	refused(t, s.Operator, path, fields{"pools": "default"}, "force=true")
	require.Empty(t, write(t, s.Operator, path, fields{"pools": "default", "force": true}).Data["pool_attributes"])
	refused(t, s.Operator, path, fields{"pool_attributes": "tier=plain"}, "force=true")
	require.Equal(t, []string{"edge"}, write(t, s.Operator, path, fields{"pool_attributes": "tier=plain", "force": true}).Strings("pools"))
}
