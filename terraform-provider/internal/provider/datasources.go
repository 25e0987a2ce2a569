package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"

	"github.com/tenantzone/tenantzone/terraform-provider/internal/certificate"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/creds"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/tenantdata"
)

// DataSources lists the data sources.
func (p *Provider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		tenantdata.New,
		certificate.NewChain,
	}
}

// EphemeralResources lists what lasts for one run, and never enters the state.
func (p *Provider) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{creds.New}
}
