package certificates

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
)

func TestANameAtAServiceIsRevokedAsItWasRequested(t *testing.T) {
	var tenant api.Tenant
	tenant.Zone = "tdemo.site.example"
	var all []*certstore.Record
	for _, name := range []string{"www.example.org", "shop.tdemo.site.example"} {
		all = append(all, &certstore.Record{
			Authority: certstore.Authority{Kind: certstore.KindACME}, Request: certstore.Request{Names: []string{name}},
		})
	}
	for _, c := range []struct {
		provider    settings.Provider
		label, name string
		ofTenant    bool
	}{
		{settings.Route53, "www", "www.example.org", false},
		{settings.Route53, "www.example.org", "www.example.org", false},
		{settings.Route53, "www.example.org.", "www.example.org", false},
		{settings.Route53, "api", "api.tdemo.site.example", true},
		{settings.Route53, "www.tdemo.site.example", "www.tdemo.site.example", true},
		{settings.Route53, "shop.tdemo.site.example.", "shop.tdemo.site.example", true},
		{settings.RFC2136, "www", "www.tdemo.site.example", true},
		{settings.RFC2136, "www.example.org.", "www.example.org", false},
	} {
		name, ofTenant, err := nameToRevoke(settings.Settings{Provider: c.provider, Zones: []string{"example.org"}}, tenant, all, c.label)
		require.NoError(t, err, c)
		assert.Equal(t, c.name, name, c)
		assert.Equal(t, c.ofTenant, ofTenant, c)
	}
}
