package certificate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

// Create gets a certificate, which may be one that another resource has too.
func (r *Certificate) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var config, plan model
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	if resp.Diagnostics.HasError() {
		return
	}
	plan.Holder = types.StringValue(rand.Text())
	err := r.sign(ctx, config, &plan, nil, &resp.Diagnostics)
	if connection.Failed(&resp.Diagnostics, "Cannot get the certificate", err) {
		return
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, &plan)...)
}

// Update gets a new certificate. It revokes nothing: what depends on the resource has yet to be given the new one.
func (r *Certificate) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var config, plan, state model
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if resp.Diagnostics.HasError() {
		return
	}
	err := r.sign(ctx, config, &plan, state.serials(), &resp.Diagnostics)
	if connection.Failed(&resp.Diagnostics, "Cannot reissue the certificate", err) {
		return
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, &plan)...)
}

// sign completes plan. It asks for what config says, since the plan may keep an earlier order of the labels.
func (r *Certificate) sign(ctx context.Context, config model, plan *model, held []string, diagnostics *diag.Diagnostics) error {
	request, err := parseCSR(config.CSR.ValueString())
	if err != nil {
		return fmt.Errorf("csr: %w", err)
	}
	client, tenant, err := r.Connection.TenantWithWarnings(ctx, plan.Tenant.ValueString(), diagnostics)
	if err != nil {
		return err
	}
	// Signing goes last, so that no failure leaves a certificate out of the state.
	earlier, err := stillValid(ctx, client, held)
	if err != nil {
		return err
	}
	signed, err := client.Sign(ctx, api.SignRequest{
		CSR:    pemtext.Encode("CERTIFICATE REQUEST", request.Raw), // Whatever stood around it stays on this machine.
		Usage:  api.Usage(config.Usage.ValueString()),
		Labels: labelRule.Texts(config.Labels),
		Zone:   spelled.HostName.Text(config.Zone),
		IPSANs: addressRule.Texts(config.IPSANs),
		TTL:    api.Seconds(spelled.Duration.Number(config.TTL)),
		Holder: plan.Holder.ValueString(),
	})
	if err != nil {
		return err
	}
	plan.Tenant = types.StringValue(tenant.Name)
	if plan.Zone.IsUnknown() {
		plan.Zone = types.StringValue(tenant.Zone)
	}
	earlier = slices.DeleteFunc(earlier, func(serial string) bool { return serial == signed.SerialNumber })
	plan.issued, err = issuedOf(api.Certificate{
		Certificate: signed.Certificate, CAChain: signed.CAChain, SerialNumber: signed.SerialNumber, State: api.CertificateValid,
		Names: signed.Names, URISANs: signed.URISANs, NotBefore: signed.NotBefore, Expiration: signed.Expiration, RenewAt: signed.RenewAt,
	}, earlier)
	return err
}

func stillValid(ctx context.Context, client api.TenantClient, serials []string) ([]string, error) {
	var valid []string
	for _, serial := range serials {
		cert, err := client.Certificate(ctx, serial)
		if err != nil && !outOfReach(err) {
			return nil, err
		}
		if cert.State == api.CertificateValid {
			valid = append(valid, serial)
		}
	}
	return valid, nil
}

// outOfReach reports whether a certificate is gone, or has a name that the workload's roles no longer cover.
func outOfReach(err error) bool {
	return connection.IsGone(err) || api.CodeOf(err) == api.CodeForbidden
}

// Read notes whether the certificate can still be used. One that cannot stays in the state, along with the earlier ones.
func (r *Certificate) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var state model
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if resp.Diagnostics.HasError() {
		return
	}
	client, _, err := r.Connection.Tenant(ctx, state.Tenant.ValueString())
	switch {
	case errors.Is(err, connection.ErrUnknown):
		return
	case connection.IsGone(err): // The engine revokes the certificates of a deleted tenant.
		resp.State.RemoveResource(ctx)
		return
	case connection.Failed(&resp.Diagnostics, "Cannot read the tenant", err):
		return
	}
	cert, err := client.Certificate(ctx, state.SerialNumber.ValueString())
	switch {
	case outOfReach(err):
		state.Status = types.StringValue(statusMissing)
	case connection.Failed(&resp.Diagnostics, "Cannot read the certificate", err):
		return
	default:
		state.Status, state.RenewAt = types.StringValue(string(cert.State)), timeText(cert.RenewAt)
	}
	continueImport(ctx, client, state, resp)
	resp.Diagnostics.Append(resp.State.Set(ctx, &state)...)
}

// Delete lets go of each of the resource's certificates. The engine revokes those that have no other holder.
func (r *Certificate) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var state model
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if resp.Diagnostics.HasError() {
		return
	}
	client, tenant, err := r.Connection.TenantWithWarnings(ctx, state.Tenant.ValueString(), &resp.Diagnostics)
	if connection.IsGone(err) || connection.Failed(&resp.Diagnostics, "Cannot read the tenant", err) {
		return
	}
	for _, serial := range state.serials() {
		request := api.RevokeRequest{SerialNumber: serial, Reason: "cessation_of_operation", Holder: state.Holder.ValueString()}
		outcome, err := client.Revoke(ctx, request)
		switch {
		case outOfReach(err):
			warnIfUnexpired(state, serial, err, &resp.Diagnostics)
		case connection.Failed(&resp.Diagnostics, "Cannot revoke certificate "+serial, err):
			return
		case outcome.Holders > 0 && outcome.State == api.CertificateValid:
			resp.Diagnostics.AddWarning("The certificate is not revoked yet", fmt.Sprintf("Another resource of tenant %s was given "+
				"the same certificate, and the last one to be destroyed revokes it. If none is left, as when a state was lost, "+
				"run: tenantctl cert revoke %s", tenant.Name, serial))
		}
	}
}

// warnIfUnexpired is for a certificate that cannot be revoked. The engine forgets one that has ended, which needs no word.
func warnIfUnexpired(state model, serial string, err error, diagnostics *diag.Diagnostics) {
	isPresent := serial == state.SerialNumber.ValueString()
	if api.CodeOf(err) == api.CodeForbidden || isPresent && time.Now().Before(timeOf(state.Expiration)) {
		diagnostics.AddWarning("Certificate "+serial+" is not revoked",
			err.Error()+"\n\nThe operator can revoke it by its PEM, even if the engine has no record of it.")
	}
}
