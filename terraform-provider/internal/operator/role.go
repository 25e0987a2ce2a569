package operator

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

// NewRole returns tenantzone_role.
func NewRole() resource.Resource {
	return &object[role, *role]{kind: kind{noun: "role", schema: roleSchema(), parseID: parseRoleID}}
}

func roleSchema() schema.Schema {
	names := setAttribute(spelled.Pattern, "The names that the role may publish and have certificates for, as patterns "+
		"such as `www`, `*.apps` and `**.k8s`. One that ends in a dot is a full name.")
	names.Required, names.Optional, names.Computed, names.Default = true, false, false, nil
	names.Validators = append(names.Validators, setvalidator.SizeAtLeast(1))
	return schema.Schema{
		MarkdownDescription: "A workload's share of a tenant. For the operator. " +
			"Destroying it stops its creds and ACME accounts. Its records and certificates stay.",
		Attributes: map[string]schema.Attribute{
			"tenant":     nameAttribute(spelled.TenantName, "The tenant's name."),
			"name":       nameAttribute(spelled.Label, "One DNS label in lower case."),
			"names":      names,
			"types":      setAttribute(spelled.RecordType, "The record types that the role's creds may change. Default: all."),
			"entity_ids": setAttribute(spelled.Identity, "The identity entities that have the role."),
			"group_ids":  setAttribute(spelled.Identity, "The identity groups whose members have the role."),
		},
	}
}

func parseRoleID(id string) (map[string]string, error) {
	parts := splitID(id, ":", 2)
	if parts == nil {
		return nil, fmt.Errorf("%.80q is not a role's ID: write it as TENANT:ROLE", id)
	}
	return map[string]string{"tenant": parts[0], "name": parts[1]}, nil
}

type role struct {
	Tenant    types.String `tfsdk:"tenant"`
	Name      types.String `tfsdk:"name"`
	Names     types.Set    `tfsdk:"names"`
	Types     types.Set    `tfsdk:"types"`
	EntityIDs types.Set    `tfsdk:"entity_ids"`
	GroupIDs  types.Set    `tfsdk:"group_ids"`
}

func (r *role) ID() string { return r.Tenant.ValueString() + ":" + r.Name.ValueString() }

func (r *role) collection(client *api.Client) api.Collection[api.Role, api.RoleRequest] {
	return client.Tenant(r.Tenant.ValueString()).Roles()
}

func (r *role) Read(ctx context.Context, client *api.Client) error {
	return r.take(r.collection(client).Get(ctx, r.Name.ValueString()))
}

func (r *role) Write(ctx context.Context, client *api.Client, _ role, _ *role) error {
	return r.take(r.collection(client).Write(ctx, r.Name.ValueString(), api.RoleRequest{
		Names:     spelled.Pattern.Texts(r.Names),
		Types:     spelled.RecordType.Texts(r.Types),
		EntityIDs: spelled.Identity.Texts(r.EntityIDs),
		GroupIDs:  spelled.Identity.Texts(r.GroupIDs),
	}))
}

func (r *role) Delete(ctx context.Context, client *api.Client) error {
	return r.collection(client).Delete(ctx, r.Name.ValueString())
}

// take takes the results of a read or a write.
func (r *role) take(live api.Role, err error) error {
	if err != nil {
		return err
	}
	r.Names = spelled.Pattern.Set(r.Names, live.Names)
	r.Types = spelled.RecordType.Set(r.Types, live.Types)
	r.EntityIDs = spelled.Identity.Set(r.EntityIDs, live.EntityIDs)
	r.GroupIDs = spelled.Identity.Set(r.GroupIDs, live.GroupIDs)
	return nil
}
