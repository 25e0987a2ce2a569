package certificates

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// addTenant makes a new tenant the one that the world signs for.
func (w *world) addTenant(name string) *site.Tenant {
	tenant := site.NewTenant(name)
	tenant.AllowWildcards = true
	require.NoError(w.t, tenant.Resolve(w.config))
	w.tenant = tenant
	return &tenant
}

// allPages follows a list to its end.
func (w *world) allPages(q SiteQuery, list func(SiteQuery) (SitePage, error)) (all []revocation.Serial) {
	for {
		page, err := list(q)
		require.NoError(w.t, err)
		for _, cert := range page.Certificates {
			all = append(all, serial(cert.Leaf))
		}
		if page.Next == "" {
			return all
		}
		require.Len(w.t, page.Certificates, q.Limit)
		q.After = page.Next
	}
}

func TestPagesOfAnySizeGiveEachCertificateOnceAndInOrder(t *testing.T) {
	w, random := newWorld(t), rand.New(rand.NewPCG(1, 2))
	var tenants []*site.Tenant
	var leaves []*x509.Certificate
	for i := range 6 {
		tenants = append(tenants, w.addTenant(fmt.Sprint("t", i)))
		for j := range 2 * i {
			leaves = append(leaves, w.sign(fmt.Sprint("h", j), time.Duration(1+random.IntN(8))*day))
		}
	}
	w.addTenant("deleted")
	w.sign("h0", day)
	w.restart()
	slices.SortFunc(leaves, func(a, b *x509.Certificate) int {
		return cmp.Or(a.NotAfter.Compare(b.NotAfter), cmp.Compare(serial(a), serial(b)))
	})
	endingBy := func(within time.Duration) (serials []revocation.Serial) {
		for _, leaf := range leaves {
			if !leaf.NotAfter.After(w.clock.Add(within)) {
				serials = append(serials, serial(leaf))
			}
		}
		return serials
	}
	list := func(q SiteQuery) (SitePage, error) { return w.ListSite(t.Context(), q) }
	expiring := func(q SiteQuery) (SitePage, error) { return w.ExpiringInSite(t.Context(), q, w.config) }

	for _, limit := range []int{1, 4, len(leaves), 1000} {
		q := SiteQuery{Page: Page{Limit: limit}, Tenants: tenants}
		require.Equal(t, slices.Sorted(slices.Values(endingBy(100*day))), w.allPages(q, list))
		require.Empty(t, w.allPages(q, expiring), "none is due, although all end within renew_before")
		q.Bounded, q.Within = true, 4*day
		require.NotEmpty(t, endingBy(4*day))
		require.Equal(t, slices.Sorted(slices.Values(endingBy(4*day))), w.allPages(q, list))
		require.Equal(t, endingBy(4*day), w.allPages(q, expiring))
	}
	w.clock = w.clock.Add(20 * time.Hour)
	require.NotEmpty(t, endingBy(5*time.Hour))
	require.Equal(t, endingBy(5*time.Hour), w.allPages(SiteQuery{Page: Page{Limit: 2}, Tenants: tenants}, expiring))
}

func TestANameFindsItsCertificatesInAnyStateAndTheWildcardThatCoversIt(t *testing.T) {
	w := newWorld(t)
	other := w.addTenant("other")
	w.sign("www", day)
	tenants := []*site.Tenant{other, w.addTenant("own")}
	revoked, replaced, current, wildcard := w.sign("www", day), w.sign("www", day), w.sign("www", day), w.sign("*", 2*day)
	w.sign("api", day)
	w.mustRevoke(revoked, revocation.Unspecified)

	q := SiteQuery{Page: Page{Limit: 3}, Tenants: tenants, Name: current.DNSNames[0], Bounded: true, Within: 9 * day}
	for range 2 { // With the names in memory, and without.
		require.ElementsMatch(t, []revocation.Serial{serial(revoked), serial(replaced), serial(current), serial(wildcard)},
			w.allPages(q, func(q SiteQuery) (SitePage, error) { return w.ListSite(t.Context(), q) }))
		require.Equal(t, []revocation.Serial{serial(current), serial(wildcard)},
			w.allPages(q, func(q SiteQuery) (SitePage, error) { return w.ExpiringInSite(t.Context(), q, w.config) }))
		w.restart()
	}
}
