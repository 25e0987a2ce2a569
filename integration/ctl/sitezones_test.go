package ctl_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestApplyDeclaresSiteZonesAndGuardsTheirRecords(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.operate("apply_site_zones", asOnboarder(t, w.site)...)
}

func TestDoctorChecksTheSiteZones(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	early, err := w.site.Operator.Read(t.Context(), "delegations")
	require.NoError(t, err)
	// The static zone denies the domain at once. Unbound would otherwise wait long for the root.
	onlyTenants := tool.Unbound(t, early.Text("config")+"server:\n\tlocal-zone: net. static\n").String()
	secondary := stacktest.Port(t)
	_, err = w.site.Operator.Write(t.Context(), "pools/default", stack.Fields{"site_zones": stack.Domain + ",20.10.in-addr.arpa"})
	require.NoError(t, err)
	peer, err := w.site.Operator.Write(t.Context(), "pools/default/peers/ns2", stack.Fields{"address": secondary.V4().String()})
	require.NoError(t, err)
	require.NoError(t, w.server.WaitPolls(t.Context(), stack.PollOK, 2))
	tool.StartNamed(t, tool.NamedConfig{Port: secondary, Options: peer.Text("bind_options"), Body: peer.Text("bind_config")})
	w.operate("doctor_site_zones", "RESOLVER="+w.resolver(), "ONLY_TENANTS="+onlyTenants, "SECONDARY="+secondary.V4().String())
}
