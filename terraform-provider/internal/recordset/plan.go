package recordset

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
)

// ModifyPlan checks the set, and plans the state's spelling wherever the configuration means the same. It needs no lease.
func (r *recordSet) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var config, plan model
	var state *model
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	noted := loadNotes(ctx, req.Private, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	if config.PTR.IsNull() {
		plan.PTR = types.BoolValue(false)
	}
	var err error
	switch {
	case state == nil && config.Tenant.IsUnknown():
	case state == nil:
		err = r.planNew(ctx, &plan)
	case plan.Tenant.Equal(state.Tenant): // Another tenant replaces the set, and OpenTofu then plans it as a new one.
		if noted.Imported && config.PTR.IsNull() {
			plan.PTR = state.PTR
		}
		resp.RequiresReplace, err = r.planChange(ctx, &plan, *state, noted)
	}
	if !connection.Failed(&resp.Diagnostics, "Cannot plan the record set", err) {
		resp.Diagnostics.Append(resp.Plan.Set(ctx, plan)...)
	}
}

// planNew leaves to the apply whatever may still change in it: the tenant, the login's share of it, and its zones.
func (r *recordSet) planNew(ctx context.Context, plan *model) error {
	if plan.Name.IsUnknown() || plan.Type.IsUnknown() {
		return nil
	}
	owner, err := r.Connection.Owner(ctx, plan.Tenant.ValueString())
	if errors.Is(err, connection.ErrUnknown) || isGone(err) || api.StatusOf(err) == http.StatusForbidden {
		return nil
	}
	if err != nil {
		return err
	}
	s, err := plan.set(owner)
	if errors.Is(err, records.ErrNoZone) {
		return nil
	}
	if err != nil {
		return err
	}
	// A name with a dot that is relative now is full if the apply makes a zone for it.
	written := plan.Name.ValueString()
	if !strings.Contains(written, ".") || dns.CanonicalName(written) == s.name {
		plan.FQDN = fqdn(s.name)
	}
	return s.check()
}

// planChange returns the attributes that make it another set.
func (r *recordSet) planChange(ctx context.Context, plan *model, state model, noted notes) (path.Paths, error) {
	owner, err := r.Connection.Owner(ctx, state.Tenant.ValueString())
	if errors.Is(err, connection.ErrUnknown) && plan.Name.Equal(state.Name) && plan.Type.Equal(state.Type) {
		plan.ID, plan.FQDN = state.ID, state.FQDN
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	old, err := state.set(owner)
	if err != nil {
		return nil, err
	}
	// What cannot be read is another set too, and planNew then says what is wrong with it.
	name, _ := fullName(old.zones, plan.Name.ValueString())
	if name != old.name && !plan.Name.Equal(state.Name) {
		return path.Paths{path.Root("name")}, nil
	}
	rrtype, _ := records.ParseType(plan.Type.ValueString())
	if rrtype != old.rrtype {
		return path.Paths{path.Root("type")}, nil
	}
	plan.ID, plan.FQDN, plan.Name, plan.Type = state.ID, state.FQDN, state.Name, state.Type
	if noted.Imported && owner.AutoPTR && plan.PTR.Equal(types.BoolValue(false)) {
		plan.PTR = state.PTR // The import found the server's PTRs.
	}
	s, err := plan.set(owner)
	if err != nil {
		return nil, err
	}
	if isKnown(plan.Records) && s.means(old) {
		plan.Records = state.Records
	}
	return nil, s.check()
}

// means reports whether the set has the same records as another.
func (s set) means(other set) bool {
	theirs, err := other.parse(other.lines, nil)
	if err != nil {
		return false
	}
	ours, err := s.parse(s.lines, theirs)
	return err == nil && sameRecords(ours, theirs)
}

func isKnown(lines types.Set) bool {
	return !lines.IsUnknown() && !slices.ContainsFunc(lines.Elements(), attr.Value.IsUnknown)
}
