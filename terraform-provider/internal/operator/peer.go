package operator

import (
	"context"
	"fmt"
	"net/http"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

// NewPeer returns tenantzone_peer.
func NewPeer() resource.Resource {
	return &object[peer, *peer]{kind: kind{noun: "peer", schema: peerSchema(), parseID: parsePeerID, volatile: []string{"pool", "zones"}}}
}

func peerSchema() schema.Schema {
	tenant := nameAttribute(spelled.TenantName, "The tenant whose zones the peer gets. Without it, the peer gets every zone of `pool`.")
	tenant.Required, tenant.Optional = false, true

	const replaced = "A peer of a whole pool is replaced if the pool changes."
	pool := textAttribute(spelled.Label, "The pool that the peer transfers from. Required without `tenant`. "+
		"Default: the tenant's first, which the peer follows in the apply after that has changed.")
	pool.Validators = append(pool.Validators, stringvalidator.AtLeastOneOf(path.MatchRoot("tenant")))
	pool.PlanModifiers = append(pool.PlanModifiers, stringplanmodifier.RequiresReplaceIf(belongsToPool, replaced, replaced))

	address := textAttribute(spelled.Address, "The secondary, as `ip` or `ip:port`. NOTIFY goes there, and its key works only from there.")
	address.Required, address.Optional, address.Computed = true, false, false

	return schema.Schema{
		MarkdownDescription: "A secondary server that may transfer a whole pool, or one tenant's zones. For the operator, though a " +
			"tenant may declare its own within its networks. The peer's secret never enters the state: " +
			"read its path in OpenBao for the configuration of BIND or Knot, or give a secret in `secret_wo`.",
		Attributes: map[string]schema.Attribute{
			"name":    nameAttribute(spelled.Label, "One DNS label in lower case."),
			"tenant":  tenant,
			"pool":    pool,
			"address": address,
			"secret_wo": schema.StringAttribute{
				Optional: true, Sensitive: true, WriteOnly: true,
				Validators: []validator.String{stringvalidator.AlsoRequires(path.MatchRoot("secret_wo_version"))},
				MarkdownDescription: "The TSIG secret, in base64. Only the operator may give one. " +
					"It is sent when the peer is made and when `secret_wo_version` changes. Default: the engine makes one.",
			},
			"secret_wo_version": schema.Int64Attribute{
				Optional:            true,
				Validators:          []validator.Int64{int64validator.AlsoRequires(path.MatchRoot("secret_wo"))},
				MarkdownDescription: "Any number. Change it to send `secret_wo` again, which ends the earlier secret at once.",
			},
			"key_name":  computedText("The name of the peer's key in TSIG."),
			"algorithm": computedText("The key's algorithm."),
			"zones":     computedSet("The zones to configure on the secondary: the pool's catalog, or the tenant's zones."),
		},
	}
}

func belongsToPool(ctx context.Context, req planmodifier.StringRequest, resp *stringplanmodifier.RequiresReplaceIfFuncResponse) {
	var tenant types.String
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("tenant"), &tenant)...)
	resp.RequiresReplace = tenant.IsNull()
}

// parsePeerID reads the peer's path in the engine.
func parsePeerID(id string) (map[string]string, error) {
	owners := map[string]string{"pools": "pool", "tenants": "tenant"}
	parts := splitID(id, "/", 4)
	if parts == nil || owners[parts[0]] == "" || parts[2] != "peers" {
		return nil, fmt.Errorf("%.80q is not a peer's ID: write it as pools/POOL/peers/PEER or tenants/TENANT/peers/PEER", id)
	}
	return map[string]string{owners[parts[0]]: parts[1], "name": parts[3]}, nil
}

type peer struct {
	Name          types.String `tfsdk:"name"`
	Tenant        types.String `tfsdk:"tenant"`
	Pool          types.String `tfsdk:"pool"`
	Address       types.String `tfsdk:"address"`
	Secret        types.String `tfsdk:"secret_wo"`
	SecretVersion types.Int64  `tfsdk:"secret_wo_version"`
	KeyName       types.String `tfsdk:"key_name"`
	Algorithm     types.String `tfsdk:"algorithm"`
	Zones         types.Set    `tfsdk:"zones"`
}

func (p *peer) ID() string {
	if p.Tenant.IsNull() {
		return "pools/" + p.Pool.ValueString() + "/peers/" + p.Name.ValueString()
	}
	return "tenants/" + p.Tenant.ValueString() + "/peers/" + p.Name.ValueString()
}

// owner reads the peer's tenant. Unlike Client.FindTenant it tries the operator's path first, since only that takes a
// secret, or an address outside the tenant's networks.
func (p *peer) owner(ctx context.Context, client *api.Client) (api.TenantClient, api.Tenant, error) {
	operator := client.Tenant(p.Tenant.ValueString())
	live, err := operator.Get(ctx)
	if api.StatusOf(err) == http.StatusForbidden {
		return client.FindTenant(ctx, p.Tenant.ValueString())
	}
	return operator, live, err
}

func (p *peer) collection(ctx context.Context, client *api.Client) (api.Peers, error) {
	if p.Tenant.IsNull() {
		return client.Pools().Peers(p.Pool.ValueString()), nil
	}
	owner, _, err := p.owner(ctx, client)
	return owner.Peers(), err
}

// Derive notices that a tenant's peer which names no pool is not in the tenant's first.
func (p *peer) Derive(ctx context.Context, client *api.Client, config, state peer) error {
	if !config.Pool.IsNull() {
		return nil
	}
	_, owner, err := p.owner(ctx, client)
	if err != nil {
		return err
	}
	if state.Pool.ValueString() != owner.Pools[0] {
		p.Pool = types.StringUnknown()
	}
	return nil
}

func (p *peer) Read(ctx context.Context, client *api.Client) error {
	peers, err := p.collection(ctx, client)
	if err != nil {
		return err
	}
	return p.take(peers.Get(ctx, p.Name.ValueString()))
}

func (p *peer) Write(ctx context.Context, client *api.Client, config peer, before *peer) error {
	peers, err := p.collection(ctx, client)
	if err != nil {
		return err
	}
	request := api.PeerRequest{Address: new(spelled.Address.Text(p.Address))}
	if !p.Tenant.IsNull() {
		request.Pool = new(p.Pool.ValueString()) // An unknown value is empty text, which gives the default.
	}
	// Sent with every change, the secret would undo a rotation.
	if before == nil || !p.SecretVersion.Equal(before.SecretVersion) {
		request.Secret = config.Secret.ValueStringPointer()
	}
	return p.take(peers.Write(ctx, p.Name.ValueString(), request))
}

func (p *peer) Delete(ctx context.Context, client *api.Client) error {
	peers, err := p.collection(ctx, client)
	if err != nil {
		return err
	}
	return peers.Delete(ctx, p.Name.ValueString())
}

// take takes the results of a read or a write. It leaves out the secret, and the configurations that hold it.
func (p *peer) take(live api.Peer, err error) error {
	if err != nil {
		return err
	}
	p.Pool = types.StringValue(live.Pool)
	p.Address = spelled.Address.String(p.Address, live.Address)
	p.KeyName = types.StringValue(live.KeyName)
	p.Algorithm = types.StringValue(live.Algorithm)
	p.Zones = spelled.SetOf(live.Zones)
	return nil
}
