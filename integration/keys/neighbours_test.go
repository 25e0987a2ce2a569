package keys_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// feedReader reads the feed with the DNS server's token. With no format it asks as the first release does.
type feedReader struct {
	t               *testing.T
	site            *stack.Site
	format, version string
}

// next returns a page, its size, and its fields as they were sent.
func (f *feedReader) next() (page feed.Page, size int, sent map[string]any) {
	f.t.Helper()
	query := [][2]string{{"version", f.version}}
	if f.format != "" {
		query = append(query, [2]string{"format", f.format})
	}
	response, err := f.site.DNS.Read(f.t.Context(), "dns/feed/default", query...)
	require.NoError(f.t, err)
	text, err := json.Marshal(response.Data)
	require.NoError(f.t, err)
	require.NoError(f.t, json.Unmarshal(text, &page))
	require.Empty(f.t, page.Faults)
	f.version = page.Version
	return page, len(text), response.Data
}

func TestATenantThatIsLargerThanAPageCostsOnlyWhatItChanges(t *testing.T) {
	t.Parallel()
	const keys = 90
	site := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	w := &world{t: t, site: site, tenant: stacktest.Onboard(t, site, "tdemo", fields{"index": 1})}
	write := func(path string, body fields) stack.Key {
		response, err := site.Operator.Write(t.Context(), path, body)
		require.NoError(t, err)
		key, err := stack.Decode[stack.Key](response)
		require.NoError(t, err)
		return key
	}
	patterns := []string{"www"}
	for i := range 99 {
		patterns = append(patterns, fmt.Sprint("n", i, strings.Repeat("."+strings.Repeat("x", 60), 3)))
	}
	var made []stack.Key
	for i := range keys {
		made = append(made, write(fmt.Sprint("tenants/tdemo/keys/k", i), fields{"names": patterns}))
	}
	stacktest.Onboard(t, site, "tother", fields{"index": 2})

	older := feedReader{t: t, site: site}
	requireWhole := func(count int) {
		t.Helper()
		page, size, sent := older.next()
		require.Equal(t, 1, page.Format)
		require.NotContains(t, sent, "keys")
		i := slices.IndexFunc(page.Tenants, func(entry feed.Tenant) bool { return entry.Name == "tdemo" })
		require.Len(t, page.Tenants[i].Keys, count)
		require.Greater(t, size, feed.MaxPageBytes)
	}
	requireWhole(keys + 1)

	newer := feedReader{t: t, site: site, format: "2"}
	listed := map[string]int{}
	for more := true; more; {
		page, size, _ := newer.next()
		require.LessOrEqual(t, size, 512<<10)
		for _, changes := range page.Keys {
			listed[changes.Zone.String()] += len(changes.Changed)
		}
		require.Equal(t, 1, listed["tother."+stack.Domain+"."], "the neighbour is on the first page, although it changed last")
		more = page.More
	}
	require.Equal(t, keys+1, listed[zone])

	w.server = stacktest.CoreDNS(t, site, stack.CoreDNSConfig{})
	stacktest.Eventually(t, "the last key to work", func() error {
		if got := w.try(made[keys-1]); got != applied {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})

	rotated := write("tenants/tdemo/keys/k0/rotate", fields{"overlap": 0})
	page, size, _ := newer.next()
	require.Empty(t, page.Tenants)
	require.Len(t, page.Keys[0].Changed, 1)
	require.Less(t, size, 32<<10)

	require.NoError(t, site.Operator.Delete(t.Context(), "tenants/tdemo/keys/k1"))
	write("tenants/tdemo", fields{"max_records": 5})
	page, size, _ = newer.next()
	require.Len(t, page.Tenants, 1)
	require.Len(t, page.Keys[0].Deleted, 1)
	require.Less(t, size, 2<<10)
	require.False(t, page.More)

	requireWhole(keys)
	w.settle()
	for key, want := range map[stack.Key]string{rotated: applied, made[0]: badSig, made[1]: badKey, made[2]: applied} {
		require.Equal(t, want, w.try(key), key.Name)
	}
}
