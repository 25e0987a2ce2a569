// Package provider_test runs real tofu with bin/terraform-provider-tenantzone, against a real host and bin/coredns.
package provider_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

// shared is the site on which each test has a tenant of its own. A test that changes the site itself makes its own.
var shared struct {
	once   sync.Once
	site   *stack.Site
	server *stack.CoreDNS
	// tenants is how many there are, and so the last index.
	tenants atomic.Int32
}

// sharedSite returns a site that is ready to sign, and its DNS server.
func sharedSite(t *testing.T) (*stack.Site, *stack.CoreDNS) {
	t.Helper()
	host := stacktest.SharedHost(t)
	stacktest.Built(t, stack.CoreDNSBinary)
	shared.once.Do(func() {
		ctx := context.WithoutCancel(t.Context()) // The site outlives the test that happens to start it.
		site, err := host.NewSite(ctx, "shared")
		require.NoError(t, err)
		stacktest.AtExit(site.Close)
		require.NoError(t, errors.Join(site.Configure(ctx), site.Ceremony(ctx)))
		server, err := site.NewCoreDNS(stacktest.SharedDir(t), stack.CoreDNSConfig{Refresh: 250 * time.Millisecond})
		require.NoError(t, err)
		stacktest.AtExit(server.Close)
		require.NoError(t, server.Start(ctx))
		require.NoError(t, server.WaitFirstPoll(ctx))
		shared.site, shared.server = site, server
	})
	require.NotNil(t, shared.site, "the shared site did not start")
	return shared.site, shared.server
}

// world is one test's tenant on the shared site, and a workspace that is logged in as its administrator.
type world struct {
	*workspace
	site   *stack.Site
	server *stack.CoreDNS
	tenant *stack.Tenant
	// net is the first three bytes of the tenant's /24, such as 10.20.129.
	net string
}

// newWorld onboards a tenant with further fields, which may be nil.
func newWorld(t *testing.T, fields stack.Fields) *world {
	t.Helper()
	site, server := sharedSite(t)
	index := shared.tenants.Add(1)
	all := stack.Fields{"index": index}
	maps.Copy(all, fields)
	tenant := stacktest.Onboard(t, site, fmt.Sprintf("t%d", index), all)
	return &world{newWorkspace(t, site, tenant.Token()), site, server, tenant, fmt.Sprintf("10.20.%d", 128+index)}
}

// awaitFeed waits for a poll that began after the last write to the engine.
func (w *world) awaitFeed() {
	w.t.Helper()
	require.NoError(w.t, w.server.WaitPolls(w.t.Context(), stack.PollOK, 2))
}
