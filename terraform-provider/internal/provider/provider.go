// Package provider is the provider block, and the lists of what the provider offers.
package provider

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/provider"

	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
)

// Address is the provider's source address in full.
const Address = "registry.opentofu.org/tenantzone/tenantzone"

// Provider serves one provider block. OpenTofu starts a process for each, and for each plan and apply.
type Provider struct {
	version string
	// connection is nil until Configure.
	connection *connection.Connection
}

var _ provider.ProviderWithEphemeralResources = (*Provider)(nil)

// New returns a provider that is not yet configured. Close it before the program ends.
func New(version string) *Provider { return &Provider{version: version} }

// Itself is the factory that the framework's server asks for.
func (p *Provider) Itself() provider.Provider { return p }

// Close gives back the provider's leases, and the token of its AppRole login.
func (p *Provider) Close() {
	if p.connection != nil {
		p.connection.Close()
	}
}

// Metadata names the provider.
func (p *Provider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName = "tenantzone"
	resp.Version = strings.TrimPrefix(p.version, "v")
}

// Configure sends nothing to OpenBao, so a block that no resource uses needs no login.
func (p *Provider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	p.Close()
	p.connection = connection.Unknown()
	if req.Config.Raw.IsFullyKnown() {
		var block settings
		resp.Diagnostics.Append(req.Config.Get(ctx, &block)...)
		p.connection = connection.New(block.resolve())
	}
	resp.ResourceData = p.connection
	resp.DataSourceData = p.connection
	resp.EphemeralResourceData = p.connection
}
