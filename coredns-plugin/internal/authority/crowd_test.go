package authority

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/views"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// A server that has lost its store reads the whole feed while it holds back.
func TestAPageCostsTheSameAtAnySizeWhileThePoolIsHeldBack(t *testing.T) {
	s, _ := populated(t)
	onboarded := 0
	onboard := func(count int) (allocated uint64) {
		var tenants []feed.Tenant
		for range count {
			onboarded++
			tenants = append(tenants, s.tenant(fmt.Sprintf("t%d.test.", onboarded)))
		}
		page := s.page("", tenants...)
		page.Mark = feed.Mark{Store: "another", Position: "run.1", At: page.Time}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		require.NoError(t, s.take(page))
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	leastOfSome := func() uint64 { return min(onboard(1), onboard(1), onboard(1), onboard(1)) } // The store allocates on its own too.
	onboard(200)
	few := leastOfSome()
	for range 8 {
		onboard(500)
	}
	require.Less(t, leastOfSome(), 2*few)

	// A zone that the store did not take is held back too, until the feed deletes it.
	name := dnsname.MustParse("late.test.")
	s.failStore.Store(true)
	page := s.page("", s.tenant("late.test."))
	page.Mark = feed.Mark{Store: "another", Position: "run.1", At: page.Time}
	require.Error(t, s.take(page))
	require.NotNil(t, s.Views.CheckName(name, views.Asker{}))
	s.failStore.Store(false)
	page.Tenants = []feed.Tenant{{Zone: name, DeletedAt: s.advance(1)}}
	require.NoError(t, s.take(page))
	require.Nil(t, s.Views.CheckName(name, views.Asker{}))
}
