package tenantres

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

// Key is the resource tenantzone_key.
type Key struct{ connection.Resource }

var (
	_ resource.ResourceWithImportState = (*Key)(nil)
	_ resource.ResourceWithModifyPlan  = (*Key)(nil)
)

// NewKey returns the resource.
func NewKey() resource.Resource { return &Key{} }

// Metadata names the resource.
func (*Key) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_key"
}

// ModifyPlan derives the default of transfer, and says which outputs a change will touch.
func (*Key) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var config, plan, state keyModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	exists := !req.State.Raw.IsNull()
	if exists {
		resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	}
	if resp.Diagnostics.HasError() {
		return
	}
	if config.Transfer.IsNull() {
		plan.Transfer = types.BoolUnknown()
		if !plan.Names.IsUnknown() && !plan.Types.IsUnknown() {
			plan.Transfer = types.BoolValue(len(plan.Names.Elements())+len(plan.Types.Elements()) == 0)
		}
	}
	if config.Rotation.IsNull() {
		plan.Rotation = state.Rotation
	}
	unknown := types.StringUnknown()
	if !plan.Rotation.Equal(state.Rotation) {
		plan.Secret, plan.KeyFile, plan.APIKey = unknown, unknown, unknown
	}
	if !plan.Algorithm.Equal(state.Algorithm) {
		plan.KeyFile = unknown
	}
	if !plan.Pool.Equal(state.Pool) {
		plan.Server = unknown
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, &plan)...)
}

// Create makes a key that does not exist yet.
func (r *Key) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	const summary = "Cannot create the key"
	var plan keyModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	if resp.Diagnostics.HasError() {
		return
	}
	client, tenant, err := r.Connection.TenantWithWarnings(ctx, plan.Tenant.ValueString(), &resp.Diagnostics)
	if err == nil {
		err = checkAbsent(ctx, client.Keys().Collection, tenant.Name, plan.name())
	}
	if connection.Failed(&resp.Diagnostics, summary, err) {
		return
	}
	key, err := client.Keys().Write(ctx, plan.name(), plan.request())
	if connection.Failed(&resp.Diagnostics, summary, err) {
		return
	}
	plan.fill(tenant.Name, key)
	resp.Diagnostics.Append(resp.State.Set(ctx, &plan)...)
}

// Read also takes up a secret that was rotated elsewhere.
func (r *Key) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	const summary = "Cannot read the key"
	var state keyModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if resp.Diagnostics.HasError() {
		return
	}
	client, tenant, err := r.Connection.TenantWithWarnings(ctx, state.Tenant.ValueString(), &resp.Diagnostics)
	if readFailed(ctx, resp, summary, err) {
		return
	}
	key, err := client.Keys().Get(ctx, state.name())
	if readFailed(ctx, resp, summary, err) {
		return
	}
	state.fill(tenant.Name, key)
	resp.Diagnostics.Append(resp.State.Set(ctx, &state)...)
}

// Update writes the settings, and then rotates. After a failure the state has the earlier rotation, so the next apply tries again.
func (r *Key) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	const summary = "Cannot change the key"
	var config, plan, state keyModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if resp.Diagnostics.HasError() {
		return
	}
	client, tenant, err := r.Connection.TenantWithWarnings(ctx, plan.Tenant.ValueString(), &resp.Diagnostics)
	if connection.Failed(&resp.Diagnostics, summary, err) {
		return
	}
	key, err := client.Keys().Write(ctx, plan.name(), plan.request())
	if connection.Failed(&resp.Diagnostics, summary, err) {
		return
	}
	if !plan.Rotation.Equal(state.Rotation) {
		var request api.RotateRequest
		if !config.RotationOverlap.IsNull() {
			request.Overlap = new(api.Seconds(spelled.Duration.Number(config.RotationOverlap)))
		}
		key, err = client.Keys().Rotate(ctx, plan.name(), request)
		if connection.Failed(&resp.Diagnostics, "Cannot rotate the key (here, overlap is the argument rotation_overlap)", err) {
			return
		}
	}
	plan.fill(tenant.Name, key)
	resp.Diagnostics.Append(resp.State.Set(ctx, &plan)...)
}

// Delete deletes the key.
func (r *Key) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var state keyModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if resp.Diagnostics.HasError() {
		return
	}
	client, _, err := r.Connection.Tenant(ctx, state.Tenant.ValueString())
	if err == nil {
		err = client.Keys().Delete(ctx, state.name())
	}
	if !connection.IsGone(err) {
		connection.Failed(&resp.Diagnostics, "Cannot delete the key", err)
	}
}

// ImportState takes [TENANT:]NAME.
func (*Key) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	importNamed(ctx, labelRule, req.ID, resp)
}
