package ctl_test

import (
	"fmt"
	"testing"

	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestStatusIsNotWellWhileTheResolverFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	impostor := tool.Unbound(t, fmt.Sprintf(`server:
    local-zone: %[1]q static
    local-data: "%[1]s SOA ns.public.example. h.public.example. 1 1 1 1 1"
`, w.demo.Zone))
	// An Unbound that was given no delegations has nowhere to ask.
	w.operate("status_resolver", "RESOLVER="+w.resolver(), "IMPOSTOR="+impostor.String(), "FAILING="+tool.Unbound(t, "").String())
}
