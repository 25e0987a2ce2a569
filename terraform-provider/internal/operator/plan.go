package operator

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/tenantzone/tenantzone/api"
)

// ModifyPlan refuses a deletion that is not allowed, before anything that depends on the object is destroyed. For an
// update it decides which of the computed attributes are unknown.
func (o *object[M, P]) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.State.Raw.IsNull() {
		return
	}
	var config, plan, state M
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if !req.Plan.Raw.IsNull() {
		resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	}
	if req.Plan.Raw.IsNull() || P(&plan).ID() != P(&state).ID() {
		o.checkDelete(&resp.Diagnostics, &state)
		return
	}
	if o.unconfigured() {
		return
	}

	resp.Plan.Raw = withComputedAsInState(req.Plan.Raw, req.Config.Raw, req.State.Raw)
	if derived, ok := any(&plan).(deriver[M]); ok {
		resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
		resp.Diagnostics.Append(resp.Plan.Get(ctx, &plan)...)
		o.attempt(&resp.Diagnostics, "plan", &state, func(client *api.Client) error { return derived.Derive(ctx, client, config, state) })
		resp.Diagnostics.Append(resp.Plan.Set(ctx, plan)...)
	}
	if !resp.Plan.Raw.Equal(req.State.Raw) {
		resp.Plan.Raw = withUnknown(resp.Plan.Raw, req.Config.Raw, o.volatile)
	}
}

// withComputedAsInState undoes the framework's guess. It has made every computed attribute unknown if anything differed from
// the state, even in spelling alone.
func withComputedAsInState(plan, config, state tftypes.Value) tftypes.Value {
	planned, configured, stored := attributesOf(plan), attributesOf(config), attributesOf(state)
	for name, value := range planned {
		if !value.IsKnown() && configured[name].IsNull() {
			planned[name] = stored[name]
		}
	}
	return tftypes.NewValue(plan.Type(), planned)
}

// withUnknown makes those of the named attributes unknown that the configuration leaves out.
func withUnknown(plan, config tftypes.Value, names []string) tftypes.Value {
	planned, configured := attributesOf(plan), attributesOf(config)
	for _, name := range names {
		if configured[name].IsNull() {
			planned[name] = tftypes.NewValue(planned[name].Type(), tftypes.UnknownValue)
		}
	}
	return tftypes.NewValue(plan.Type(), planned)
}

func attributesOf(resource tftypes.Value) map[string]tftypes.Value {
	var attributes map[string]tftypes.Value
	_ = resource.As(&attributes)  // A resource is always an object.
	return maps.Clone(attributes) // As hands out the value's own map.
}
