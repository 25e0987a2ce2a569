package ctl_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestDoctorAndStatusWantTheCNAMEsOfASmallNetwork(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	_, err := w.site.Operator.Write(t.Context(), "tenants/tdemo", stack.Fields{"networks": "10.20.99.32/27"})
	require.NoError(t, err)
	delegations, err := w.site.Operator.Read(t.Context(), "delegations")
	require.NoError(t, err)
	stubsAlone := regexp.MustCompile(`.*( redirect| CNAME ).*\n`).ReplaceAllString(delegations.Text("config"), "")
	w.operate("doctor_small", "RESOLVER="+w.resolver(), "STUBS_ALONE="+tool.Unbound(t, stubsAlone).String())
}
