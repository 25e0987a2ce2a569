package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/tenantzone/tenantzone/terraform-provider/internal/certificate"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/operator"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/recordset"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/tenantres"
)

// Resources lists the managed resources.
func (p *Provider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		// For tenants.
		recordset.New,
		certificate.New,
		tenantres.NewKey,
		tenantres.NewZone,

		// For the operator.
		operator.NewTenant,
		operator.NewRole,
		operator.NewPool,
		operator.NewPeer,
	}
}
