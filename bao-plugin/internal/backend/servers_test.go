package backend

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// testdata/format1-servers.json adds to format1.json a pool's mark and servers, a notice of a restore, an imported key, and
// a deleted tenant's grant. It never changes.
func TestStoredServersAndANoticeOpenAndAnswerAsDescribed(t *testing.T) {
	s := newPeerSite(t, "format1-servers.json")
	for path, want := range map[string]string{
		"pools/default/servers": `{
			"mark": {"store": "a", "position": "a.7", "at": "2026-12-31T14:21:04.195414606Z"},
			"servers": [{
				"name": "ns1", "version": "v0.2.0", "health": null,
				"last_poll": "2026-12-31T14:21:04.198744856Z", "store": "a", "position": "a.7",
				"state": "held_back", "reason": "behind",
				"revived_keys": ["tdemo."], "revived_key_count": 11, "revived_key_paths": {"tdemo.": "tenants/tdemo/keys/default"},
				"contested_zones": ["tdemo.example.net."], "contested_zone_count": 1,
				"orphan_zones": ["tnew.example.net."], "orphan_zone_count": 1}]}`,
		"restored": `{
			"noticed_at": "2026-12-31T14:21:04.198658817Z", "server": "ns1", "crl_merged": false,
			"restored_to": "2026-12-31T14:21:04.195414606Z", "lost_until": "2026-12-31T14:21:04.198503075Z"}`,
	} {
		data := s.do(logical.ReadOperation, path, nil).Data
		described := s.Route(path).Operations[logical.ReadOperation].Properties().Responses[200][0].Fields
		require.Equal(t, slices.Sorted(maps.Keys(described)), slices.Sorted(maps.Keys(data)), path)
		got, err := json.Marshal(data)
		require.NoError(t, err)
		require.JSONEq(t, want, string(got))
	}

	var imports, grants []time.Time
	for _, tenant := range s.page(site.DefaultPool, "").Tenants {
		grants = append(grants, tenant.DeletedGrant)
		for _, key := range tenant.Keys {
			imports = append(imports, key.ImportedAt)
		}
	}
	require.Contains(t, imports, time.Date(2026, 12, 31, 14, 21, 4, 194312521, time.UTC))
	require.Contains(t, grants, time.Date(2026, 12, 31, 14, 21, 4, 194103039, time.UTC))
}
