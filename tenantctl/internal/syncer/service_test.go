package syncer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

func TestEachBackEndHasItsOwnStateAndEachProviderItsOwnDefaultOwner(t *testing.T) {
	describe := func(provider settings.Provider, zoneIDs ...string) (owner, folder string) {
		given := settings.Settings{Provider: provider, ZoneIDs: zoneIDs, Zones: []string{"example.org"}, StateDir: "state"}
		owner, err := Owner(given, Info{Kind: "dnsmasq"}, "")
		require.NoError(t, err)
		return owner, given.StateOf("sync")
	}
	owners, folders := map[string]bool{}, map[string]bool{}
	for _, provider := range []settings.Provider{"", settings.RFC2136, settings.Route53, settings.Cloudflare, settings.FreeIPA} {
		owner, folder := describe(provider)
		owners[owner], folders[folder] = true, true
	}
	assert.Len(t, owners, 4, "to name the default changes nothing")
	assert.Len(t, folders, 4)

	owner, folder := describe(settings.Route53, "Z1")
	assert.Contains(t, owners, owner, "the names stay ours when a second zone makes the ID necessary")
	assert.NotContains(t, folders, folder)
}
