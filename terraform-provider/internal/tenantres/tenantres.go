// Package tenantres has the resources that a tenant's administrators keep in the engine: tenantzone_key and tenantzone_zone.
package tenantres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/setdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

func nameAttribute(rule spelled.Rule, description string) schema.Attribute {
	return schema.StringAttribute{
		Required: true, MarkdownDescription: description,
		Validators: []validator.String{rule}, PlanModifiers: []planmodifier.String{rule, stringplanmodifier.RequiresReplace()},
	}
}

func textAttribute(rule spelled.Rule, byDefault, description string) schema.Attribute {
	return schema.StringAttribute{
		Optional: true, Computed: true, Default: stringdefault.StaticString(byDefault), MarkdownDescription: description,
		Validators: []validator.String{rule}, PlanModifiers: []planmodifier.String{rule},
	}
}

func setAttribute(rule spelled.Rule, description string) schema.Attribute {
	return schema.SetAttribute{
		ElementType: types.StringType, Optional: true, Computed: true, MarkdownDescription: description,
		Default:    setdefault.StaticValue(spelled.SetOf(nil)),
		Validators: []validator.Set{rule}, PlanModifiers: []planmodifier.Set{rule},
	}
}

// checkAbsent keeps a resource from taking over an object that exists, since the engine's write would change it.
func checkAbsent[T, Request any](ctx context.Context, objects api.Collection[T, Request], tenant, name string) error {
	_, err := objects.Get(ctx, name)
	switch {
	case err == nil:
		return fmt.Errorf("%s exists already: import it with the ID %s:%[1]s, or choose another name", name, tenant)
	case api.CodeOf(err) == api.CodeNotFound:
		return nil
	}
	return err
}

// importNamed takes [TENANT:]NAME. Read does the rest.
func importNamed(ctx context.Context, rule spelled.Rule, id string, resp *resource.ImportStateResponse) {
	tenant, name, hasTenant := strings.Cut(strings.TrimSpace(id), ":")
	if !hasTenant {
		tenant, name = "", tenant
	}
	name, err := rule(name)
	if connection.Failed(&resp.Diagnostics, "The ID is not NAME or TENANT:NAME", err) {
		return
	}
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("tenant"), tenant)...)
	resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("name"), name)...)
}

// readFailed acts on the error of a Read, and reports whether there was one.
func readFailed(ctx context.Context, resp *resource.ReadResponse, summary string, err error) bool {
	switch {
	case errors.Is(err, connection.ErrUnknown): // The state stays until the provider is configured.
	case connection.IsGone(err):
		resp.State.RemoveResource(ctx)
	default:
		connection.Failed(&resp.Diagnostics, summary, err)
	}
	return err != nil
}
