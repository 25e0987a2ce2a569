package certificate

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
)

// An import may be part of a plan that is never applied, and a holder from that would keep the certificate from ever being
// revoked. So private state counts the reads: the first belongs to the import, and a second shows that the import was saved.
const (
	importStep    = "import"
	awaitingRead  = `"read"`
	awaitingClaim = `"claim"`
)

// ImportState takes [TENANT:]SERIAL.
func (r *Certificate) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	state, err := r.imported(ctx, strings.TrimSpace(req.ID))
	if connection.Failed(&resp.Diagnostics, "Cannot import the certificate", err) {
		return
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, &state)...)
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, importStep, []byte(awaitingRead))...)
}

func (r *Certificate) imported(ctx context.Context, id string) (model, error) {
	tenantName, serial := splitID(id)
	client, tenant, err := r.Connection.Tenant(ctx, tenantName)
	if err != nil {
		return model{}, err
	}
	cert, err := client.Certificate(ctx, serial)
	if err != nil {
		return model{}, err
	}
	state := model{Tenant: types.StringValue(tenant.Name), Holder: types.StringValue(rand.Text())}
	state.issued, err = issuedOf(cert, nil)
	if err != nil {
		return model{}, err
	}
	err = state.adopt(cert, tenant)
	return state, err
}

// splitID tells a tenant such as db from the first byte of a serial number by the number of bytes that follow.
func splitID(id string) (tenant, serial string) {
	const serialBytes = 20
	colons := strings.Count(id, ":")
	if colons != 1 && colons != serialBytes {
		return "", id
	}
	tenant, serial, _ = strings.Cut(id, ":")
	return tenant, serial
}

// continueImport makes an imported resource a holder of its certificate, once its state has been saved.
func continueImport(ctx context.Context, client api.TenantClient, state model, resp *resource.ReadResponse) {
	step, diagnostics := resp.Private.GetKey(ctx, importStep)
	resp.Diagnostics.Append(diagnostics...)
	switch {
	case string(step) == awaitingRead:
		resp.Diagnostics.Append(resp.Private.SetKey(ctx, importStep, []byte(awaitingClaim))...)
	case string(step) == awaitingClaim && state.Status.ValueString() == string(api.CertificateValid):
		_, err := client.Hold(ctx, state.SerialNumber.ValueString(), state.Holder.ValueString())
		if connection.Failed(&resp.Diagnostics, "Cannot tell the engine of the imported certificate", err) {
			return
		}
		resp.Diagnostics.Append(resp.Private.SetKey(ctx, importStep, nil)...)
	}
}
