package connection

import (
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

// TenantAttribute is the argument tenant of a resource that a tenant owns. Create and Read store the tenant's name in it, so
// that naming the login's own tenant later changes nothing, and another login cannot move the resource by accident.
func TenantAttribute() schema.StringAttribute {
	return schema.StringAttribute{
		Optional: true, Computed: true,
		MarkdownDescription: "The tenant to act for. Default: the login's own. The operator, and a login that is in several, must give it.",
		// Without the rule, a name that no tenant can have would destroy the resource, and then fail to make it again.
		Validators: []validator.String{spelled.TenantName},
		PlanModifiers: []planmodifier.String{
			stringplanmodifier.UseStateForUnknown(), spelled.TenantName, stringplanmodifier.RequiresReplace(),
		},
	}
}
