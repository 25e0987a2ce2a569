package connection

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/tenantzone/tenantzone/api"
)

// TenantWithWarnings is Tenant, with a client that adds the engine's warnings to the diagnostics. It is for one goroutine.
func (c *Connection) TenantWithWarnings(
	ctx context.Context, name string, diagnostics *diag.Diagnostics,
) (api.TenantClient, api.Tenant, error) {
	client, err := c.Client()
	if err != nil {
		return api.TenantClient{}, api.Tenant{}, err
	}
	warn := func(warning string) { diagnostics.AddWarning("The engine warns", warning) }
	return client.WithWarnings(warn).FindTenant(ctx, name)
}

// IsGone reports whether the engine has said that an object, or its tenant, is not there.
func IsGone(err error) bool {
	code := api.CodeOf(err)
	return code == api.CodeNotFound || code == api.CodeUnknownTenant
}
