package certificate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

// maxBackdating is how much longer than its ttl a certificate may be valid: the engine starts it half a minute early.
const maxBackdating = time.Minute

// ValidateConfig refuses what no tenant could be given. OpenTofu calls it again for values that only the apply knows.
func (*Certificate) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var config model
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	refuse := func(argument, why string) {
		resp.Diagnostics.AddAttributeError(path.Root(argument), "Invalid "+argument, why)
	}
	if !config.CSR.IsNull() && !config.CSR.IsUnknown() {
		if _, err := parseCSR(config.CSR.ValueString()); err != nil {
			refuse("csr", err.Error())
		}
	}
	if !allKnown(ctx, config.Labels, config.Zone, config.IPSANs) {
		return
	}
	labels, addresses := len(labelRule.Texts(config.Labels)), len(config.IPSANs.Elements())
	switch {
	case config.Usage.ValueString() == string(api.UsageClient) && (labels != 1 || addresses > 0 || !config.Zone.IsNull()):
		refuse("usage", "a client's certificate has one identity: give one label, and neither zone nor ip_sans")
	case labels+addresses == 0:
		refuse("labels", `no name is asked for, and names in the CSR are not read: give labels, such as ["api"]`)
	}
}

// ModifyPlan decides whether the certificate in the state still answers the configuration.
func (r *Certificate) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var config, plan, state model
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	exists := !req.State.Raw.IsNull()
	if exists {
		resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	}
	if resp.Diagnostics.HasError() {
		return
	}
	if config.Labels.IsNull() {
		plan.Labels = listOf(nil)
	}
	plan.issued = notYetIssued()
	if request, err := parseCSR(config.CSR.ValueString()); err == nil { // Otherwise it is not known yet.
		plan.KeyDigest = types.StringValue(keyDigest(request.RawSubjectPublicKeyInfo))
	}
	if exists && plan.Tenant.Equal(state.Tenant) {
		if config.Zone.IsNull() {
			zone, err := r.ownZone(ctx, state)
			if connection.Failed(&resp.Diagnostics, "Cannot read the tenant", err) {
				return
			}
			plan.Zone = zone
		}
		plan.keepSpelling(ctx, state)
		if plan.asksTheSameAs(state) && !state.due(time.Now()) {
			plan = state
		}
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, &plan)...)
}

func (r *Certificate) ownZone(ctx context.Context, state model) (types.String, error) {
	owner, err := r.Connection.Owner(ctx, state.Tenant.ValueString())
	if errors.Is(err, connection.ErrUnknown) {
		return state.Zone, nil
	}
	return types.StringValue(owner.Zone), err
}

// keepSpelling plans the state's value for each argument that means the same.
func (m *model) keepSpelling(ctx context.Context, state model) {
	if allKnown(ctx, m.Zone) {
		m.Zone = spelled.HostName.String(state.Zone, m.Zone.ValueString())
	}
	if allKnown(ctx, m.Labels, m.Zone) && slices.Equal(fullNames(m.Labels, m.Zone), fullNames(state.Labels, state.Zone)) {
		m.Labels, m.Zone = state.Labels, state.Zone
	}
	if allKnown(ctx, m.TTL) && state.TTL.ValueString() == importedTTL {
		wanted := api.Seconds(spelled.Duration.Number(m.TTL)).Duration()
		excess := timeOf(state.Expiration).Sub(timeOf(state.NotBefore)) - wanted
		if wanted == 0 || excess >= 0 && excess <= maxBackdating {
			m.TTL = state.TTL
		}
	}
}

func (m *model) asksTheSameAs(state model) bool {
	return m.KeyDigest.Equal(state.KeyDigest) && m.Usage.Equal(state.Usage) && m.Labels.Equal(state.Labels) &&
		m.Zone.Equal(state.Zone) && m.IPSANs.Equal(state.IPSANs) && m.TTL.Equal(state.TTL)
}

func (i issued) due(now time.Time) bool {
	return i.Status.ValueString() != string(api.CertificateValid) || !now.Before(timeOf(i.RenewAt))
}

// allKnown looks into lists and sets too. A null value is known.
func allKnown(ctx context.Context, values ...attr.Value) bool {
	return !slices.ContainsFunc(values, func(value attr.Value) bool {
		raw, err := value.ToTerraformValue(ctx)
		return err != nil || !raw.IsFullyKnown()
	})
}
