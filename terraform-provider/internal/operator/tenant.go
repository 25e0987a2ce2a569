package operator

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

const defaultPool = "default"

// NewTenant returns tenantzone_tenant.
func NewTenant() resource.Resource {
	return &object[tenant, *tenant]{kind: kind{
		noun: "tenant", schema: tenantSchema(), parseID: parseName, volatile: []string{"further_zones"},
	}}
}

func tenantSchema() schema.Schema {
	pools := listAttribute(spelled.Label, "The pools that serve the tenant's zones. New keys are for the first. "+
		"Default: the pool that `pool_attributes` choose, or else the one named `default`.")
	pools.Required, pools.Optional, pools.Computed = false, true, true
	return schema.Schema{
		MarkdownDescription: "A tenant: its zones, its limits, and who may act for it. For the operator. " +
			"Nothing that deletes its records is done unless `force` or `force_destroy` allows it.",
		Attributes: map[string]schema.Attribute{
			"name": nameAttribute(spelled.TenantName, "One DNS label in lower case. A new name destroys the tenant."),
			"index": schema.Int64Attribute{
				Optional: true, Validators: wholeNumber,
				MarkdownDescription: "Which subnet of the site's `tenant_network` the tenant owns, counted from 0. Default: none.",
			},
			"networks":        setAttribute(spelled.ReversePrefix, "Further prefixes whose reverse zones the tenant owns."),
			"pools":           pools,
			"pool_attributes": pairsAttribute("In place of `pools`: what exactly one pool has among its `attributes`."),
			"allowed_zones":   setAttribute(spelled.HostName, "Names outside the domain, at or below which the tenant may make zones."),
			"entity_ids":      setAttribute(spelled.Identity, "The identity entities that administer the tenant."),
			"group_ids":       setAttribute(spelled.Identity, "The identity groups whose members administer the tenant."),
			"allow_update_from": setAttribute(spelled.Prefix,
				"The prefixes or addresses that DNS updates may come from. Default: anywhere."),
			"auto_ptr":           flagAttribute("Whether PTRs in the tenant's reverse zones follow its A and AAAA records."),
			"allow_subdomains":   flagAttribute("Whether certificates may have names more than one label below the tenant's zone."),
			"allow_wildcards":    flagAttribute("Whether certificates may have wildcards."),
			"allow_apex":         flagAttribute("Whether certificates may have the name of the zone itself."),
			"allow_ip_sans":      flagAttribute("Whether certificates may have addresses from the tenant's subnet and networks."),
			"allow_client_certs": flagAttribute("Whether the tenant may get client certificates."),
			"max_records":        limitAttribute(10_000, "The most records in a pool."),
			"max_bytes":          amountAttribute(spelled.Size, "64MiB", "The most bytes of records in a pool. 0 is unlimited."),
			"max_update_rate":    limitAttribute(1000, "The most DNS updates in a second."),
			"max_keys":           limitAttribute(1000, "The most keys, counting creds that have not expired."),
			"max_certs":          limitAttribute(10_000, "The most certificates on record."),
			"max_zones":          limitAttribute(50, "The most further zones."),
			"suspended": flagAttribute("Whether the tenant's keys, creds, signing and ACME are stopped. " +
				"A suspension that was made by hand is drift, which the next apply lifts unless this is in `ignore_changes`."),
			"metadata": pairsAttribute("The operator's notes. The tenant can read them."),
			"force": flagAttribute("Allows a change that takes a zone or a network away, or the tenant out of a pool. " +
				"The records there are deleted, and certificates for what goes are revoked. Take it out again after the change."),
			"force_destroy": flagAttribute("Allows destroying the tenant, which deletes its zones, records, keys and roles, " +
				"and revokes its certificates. It must have been applied before."),
			"zone":          computedText("The tenant's own zone."),
			"subnet":        computedText("The subnet that `index` stands for, or empty."),
			"reverse_zones": computedSet("The reverse zones of `subnet` and `networks`."),
			"further_zones": computedSet("The zones that the tenant has made."),
			"suspended_at":  computedText("When the tenant was suspended, in RFC 3339. Empty unless it is."),
		},
	}
}

type tenant struct {
	Name             types.String `tfsdk:"name"`
	Index            types.Int64  `tfsdk:"index"`
	Networks         types.Set    `tfsdk:"networks"`
	Pools            types.List   `tfsdk:"pools"`
	PoolAttributes   types.Map    `tfsdk:"pool_attributes"`
	AllowedZones     types.Set    `tfsdk:"allowed_zones"`
	EntityIDs        types.Set    `tfsdk:"entity_ids"`
	GroupIDs         types.Set    `tfsdk:"group_ids"`
	AllowUpdateFrom  types.Set    `tfsdk:"allow_update_from"`
	AutoPTR          types.Bool   `tfsdk:"auto_ptr"`
	AllowSubdomains  types.Bool   `tfsdk:"allow_subdomains"`
	AllowWildcards   types.Bool   `tfsdk:"allow_wildcards"`
	AllowApex        types.Bool   `tfsdk:"allow_apex"`
	AllowIPSANs      types.Bool   `tfsdk:"allow_ip_sans"`
	AllowClientCerts types.Bool   `tfsdk:"allow_client_certs"`
	MaxRecords       types.Int64  `tfsdk:"max_records"`
	MaxBytes         types.String `tfsdk:"max_bytes"`
	MaxUpdateRate    types.Int64  `tfsdk:"max_update_rate"`
	MaxKeys          types.Int64  `tfsdk:"max_keys"`
	MaxCerts         types.Int64  `tfsdk:"max_certs"`
	MaxZones         types.Int64  `tfsdk:"max_zones"`
	Suspended        types.Bool   `tfsdk:"suspended"`
	Metadata         types.Map    `tfsdk:"metadata"`
	Force            types.Bool   `tfsdk:"force"`
	ForceDestroy     types.Bool   `tfsdk:"force_destroy"`
	Zone             types.String `tfsdk:"zone"`
	Subnet           types.String `tfsdk:"subnet"`
	ReverseZones     types.Set    `tfsdk:"reverse_zones"`
	FurtherZones     types.Set    `tfsdk:"further_zones"`
	SuspendedAt      types.String `tfsdk:"suspended_at"`
}

func (t *tenant) ID() string { return t.Name.ValueString() }

func (t *tenant) Derive(_ context.Context, _ *api.Client, config, state tenant) error {
	if !t.Index.Equal(state.Index) {
		t.Subnet = types.StringUnknown()
	}
	if !t.Index.Equal(state.Index) || !t.Networks.Equal(state.Networks) {
		t.ReverseZones = types.SetUnknown(types.StringType)
	}
	if !t.Suspended.Equal(state.Suspended) {
		t.SuspendedAt = types.StringUnknown()
	}
	switch {
	case !config.Pools.IsNull():
	case t.PoolAttributes.Equal(pairsValue(nil)):
		t.Pools = spelled.Label.List(state.Pools, []string{defaultPool})
	case !t.PoolAttributes.Equal(state.PoolAttributes): // Only then does the engine choose again.
		t.Pools = types.ListUnknown(types.StringType)
	}
	return nil
}

func (t *tenant) Read(ctx context.Context, client *api.Client) error {
	return t.take(client.Tenants().Get(ctx, t.ID()))
}

func (t *tenant) Write(ctx context.Context, client *api.Client, config tenant, _ *tenant) error {
	request := api.TenantRequest{
		Index:            new(api.NoIndex),
		Networks:         spelled.ReversePrefix.Texts(t.Networks),
		PoolAttributes:   pairsOf(t.PoolAttributes),
		AllowedZones:     spelled.HostName.Texts(t.AllowedZones),
		EntityIDs:        spelled.Identity.Texts(t.EntityIDs),
		GroupIDs:         spelled.Identity.Texts(t.GroupIDs),
		AllowUpdateFrom:  spelled.Prefix.Texts(t.AllowUpdateFrom),
		AutoPTR:          t.AutoPTR.ValueBoolPointer(),
		AllowSubdomains:  t.AllowSubdomains.ValueBoolPointer(),
		AllowWildcards:   t.AllowWildcards.ValueBoolPointer(),
		AllowApex:        t.AllowApex.ValueBoolPointer(),
		AllowIPSANs:      t.AllowIPSANs.ValueBoolPointer(),
		AllowClientCerts: t.AllowClientCerts.ValueBoolPointer(),
		MaxRecords:       new(int(t.MaxRecords.ValueInt64())),
		MaxBytes:         new(int(spelled.Size.Number(t.MaxBytes))),
		MaxUpdateRate:    new(int(t.MaxUpdateRate.ValueInt64())),
		MaxKeys:          new(int(t.MaxKeys.ValueInt64())),
		MaxCerts:         new(int(t.MaxCerts.ValueInt64())),
		MaxZones:         new(int(t.MaxZones.ValueInt64())),
		Suspended:        t.Suspended.ValueBoolPointer(),
		Metadata:         pairsOf(t.Metadata),
		Force:            t.Force.ValueBool(),
	}
	if !t.Index.IsNull() {
		request.Index = new(api.Index(t.Index.ValueInt64()))
	}
	// The engine refuses pools beside pool_attributes, so they are sent together only if the configuration has both.
	sendsPools := len(request.PoolAttributes) == 0 || !config.Pools.IsNull()
	if sendsPools && !t.Pools.IsUnknown() {
		request.Pools = spelled.Label.Texts(t.Pools)
	}
	return t.take(client.Tenants().Write(ctx, t.ID(), request))
}

func (t *tenant) checkDelete() error {
	if t.ForceDestroy.ValueBool() {
		return nil
	}
	return errors.New("this deletes the tenant's zones and records, and revokes its certificates: if that is meant, " +
		"first apply force_destroy = true. To keep the tenant and stop managing it, use a removed block")
}

func (t *tenant) Delete(ctx context.Context, client *api.Client) error {
	return client.Tenants().Delete(ctx, t.ID())
}

// take takes the results of a read or a write.
func (t *tenant) take(live api.Tenant, err error) error {
	if err != nil {
		return err
	}
	*t = tenant{
		Name:             t.Name,
		Index:            types.Int64Value(int64(live.Index)),
		Networks:         spelled.ReversePrefix.Set(t.Networks, live.Networks),
		Pools:            spelled.Label.List(t.Pools, live.Pools),
		PoolAttributes:   pairsValue(live.PoolAttributes),
		AllowedZones:     spelled.HostName.Set(t.AllowedZones, live.AllowedZones),
		EntityIDs:        spelled.Identity.Set(t.EntityIDs, live.EntityIDs),
		GroupIDs:         spelled.Identity.Set(t.GroupIDs, live.GroupIDs),
		AllowUpdateFrom:  spelled.Prefix.Set(t.AllowUpdateFrom, live.AllowUpdateFrom),
		AutoPTR:          types.BoolValue(live.AutoPTR),
		AllowSubdomains:  types.BoolValue(live.AllowSubdomains),
		AllowWildcards:   types.BoolValue(live.AllowWildcards),
		AllowApex:        types.BoolValue(live.AllowApex),
		AllowIPSANs:      types.BoolValue(live.AllowIPSANs),
		AllowClientCerts: types.BoolValue(live.AllowClientCerts),
		MaxRecords:       types.Int64Value(int64(live.MaxRecords)),
		MaxBytes:         amountValue(spelled.Size, t.MaxBytes, int64(live.MaxBytes)),
		MaxUpdateRate:    types.Int64Value(int64(live.MaxUpdateRate)),
		MaxKeys:          types.Int64Value(int64(live.MaxKeys)),
		MaxCerts:         types.Int64Value(int64(live.MaxCerts)),
		MaxZones:         types.Int64Value(int64(live.MaxZones)),
		Suspended:        types.BoolValue(live.Suspended),
		Metadata:         pairsValue(live.Metadata),
		Force:            orFalse(t.Force),
		ForceDestroy:     orFalse(t.ForceDestroy),
		Zone:             types.StringValue(live.Zone),
		Subnet:           types.StringValue(live.Subnet),
		ReverseZones:     spelled.SetOf(live.ReverseZones),
		FurtherZones:     spelled.SetOf(live.FurtherZones),
		SuspendedAt:      types.StringValue(""),
	}
	if live.Index == api.NoIndex {
		t.Index = types.Int64Null()
	}
	if !live.SuspendedAt.IsZero() {
		t.SuspendedAt = types.StringValue(live.SuspendedAt.Format(time.RFC3339))
	}
	return nil
}
