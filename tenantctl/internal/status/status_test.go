package status

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/session/sessiontest"
)

func TestAZoneThatThePrimaryRefusesIsAProblemAndTheOthersAreStillChecked(t *testing.T) {
	s, server := sessiontest.New(t)
	report, err := Check(t.Context(), s, 0)
	require.NoError(t, err)
	require.True(t, report.OK)
	require.Contains(t, report.Notes[0], "only the primary was asked")

	s.Wait.Addresses = []string{server.Address}
	s.Settings.Zones = []string{"other.test", sessiontest.Zone}
	report, err = Check(t.Context(), s, 0)
	require.NoError(t, err)
	require.False(t, report.OK)
	require.Len(t, report.Problems, 1)
	require.Regexp(t, "^other.test.: .*REFUSED", report.Problems[0])
	require.Len(t, report.Zones, 1)
	require.Equal(t, server.Address+" is current", report.Zones[0].Servers[0].String())
}

func TestAKeyFileNeedsAZone(t *testing.T) {
	s, _ := sessiontest.New(t)
	s.Settings.Zones = nil
	_, err := Check(t.Context(), s, 0)
	require.ErrorContains(t, err, "give --zone")
}
