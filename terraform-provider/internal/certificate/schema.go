// Package certificate is the resource tenantzone_certificate, and the data source tenantzone_ca_chain.
package certificate

import (
	"context"
	"fmt"
	"net/netip"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/setdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/spelling"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

const apex = "@"

var (
	labelRule = spelled.Rule(func(typed string) (string, error) {
		if typed == apex || typed == "*" {
			return typed, nil
		}
		for part := range strings.SplitSeq(strings.TrimPrefix(typed, "*."), ".") {
			if _, err := spelling.Label(part); err != nil {
				return "", fmt.Errorf("%.80q is not a label: give the part before the zone, such as api, api.ocp4, *.apps or @", typed)
			}
		}
		return strings.ToLower(typed), nil
	})
	addressRule = spelled.Rule(func(typed string) (string, error) {
		address, err := netip.ParseAddr(typed)
		if err != nil {
			return "", fmt.Errorf("%.80q is not an IP address: write it like 10.20.0.5 or 2001:db8::5", typed)
		}
		return address.String(), nil
	})
	usages = stringvalidator.OneOf(string(api.UsageServer), string(api.UsageClient))
)

// Certificate is the resource.
type Certificate struct{ connection.Resource }

var (
	_ resource.ResourceWithImportState    = (*Certificate)(nil)
	_ resource.ResourceWithModifyPlan     = (*Certificate)(nil)
	_ resource.ResourceWithValidateConfig = (*Certificate)(nil)
)

// New returns the resource.
func New() resource.Resource { return &Certificate{} }

// Metadata names the resource.
func (*Certificate) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_certificate"
}

// Schema describes the resource.
func (*Certificate) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	text := func(description string) schema.Attribute {
		return schema.StringAttribute{Computed: true, MarkdownDescription: description}
	}
	list := func(description string) schema.Attribute {
		return schema.ListAttribute{ElementType: types.StringType, Computed: true, MarkdownDescription: description}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "A certificate for a server or a client of a tenant. It needs OpenTofu or Terraform 1.11.\n\n" +
			"A plan reissues it once `renew_at` has passed, when it was revoked or the engine has lost it, and when its key or " +
			"names change. That is an update in place, which leaves the earlier certificate valid, since a service uses that " +
			"until it is given the new one.\n\n" +
			"Destroying the resource revokes its certificate and the earlier ones. Equal requests get the same certificate, so " +
			"one that another resource was given, in any workspace, stays valid until the last of them is destroyed. " +
			"An imported resource counts among those from its first refresh after the import.\n\n" +
			"`-replace` revokes the certificate and then gets a new one. With `create_before_destroy`, the same request gets the " +
			"same certificate, which stays valid. For a new one with no gap, change the key.",
		Attributes: map[string]schema.Attribute{
			"tenant": connection.TenantAttribute(),
			"csr": schema.StringAttribute{
				Required: true, WriteOnly: true,
				MarkdownDescription: "The request, in PEM. Only its key is used: P-256, P-384, or RSA of 2048 to 8192 bits. " +
					"Another request for the same key is no change. It is never stored, and text with a private key is refused.",
			},
			"usage": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString(string(api.UsageServer)),
				Validators: []validator.String{usages},
				MarkdownDescription: "`server` (the default), or `client` for mutual TLS. A client needs the tenant's " +
					"`allow_client_certs`, and takes one label and neither `zone` nor `ip_sans`.",
			},
			"labels": schema.ListAttribute{
				ElementType: types.StringType, Optional: true, Computed: true, Validators: []validator.List{labelRule},
				MarkdownDescription: "The names, relative to `zone`, such as `api`. The operator can allow `api.ocp4`, `*.apps` and `@`. " +
					"The first is the CN of a new certificate, but another order is no change. Required, unless there are `ip_sans`.",
			},
			"zone": schema.StringAttribute{
				Optional: true, Computed: true, Validators: []validator.String{spelled.HostName},
				MarkdownDescription: "The tenant's zone that `labels` are in. Default: its own.",
			},
			"ip_sans": schema.SetAttribute{
				ElementType: types.StringType, Optional: true, Computed: true, Default: setdefault.StaticValue(spelled.SetOf(nil)),
				Validators: []validator.Set{addressRule}, PlanModifiers: []planmodifier.Set{addressRule},
				MarkdownDescription: "Addresses in the tenant's networks. They need the tenant's `allow_ip_sans`.",
			},
			"ttl": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString("0"),
				Validators: []validator.String{spelled.Duration}, PlanModifiers: []planmodifier.String{spelled.Duration},
				MarkdownDescription: "A lifetime shorter than the site's `cert_ttl`, such as `30d`. Default: `0`, which is `cert_ttl`. " +
					"After an import it reads as empty, and a certificate of any lifetime passes for the default.",
			},

			"certificate":       text("The certificate, in PEM."),
			"ca_chain":          text("The CA that signed it and those above, without the root, in PEM."),
			"full_chain":        text("`certificate` and then `ca_chain`, which is the file that most servers take."),
			"serial_number":     text("The serial number, in hex with colons."),
			"public_key_sha256": text("The SHA-256 of the certificate's SubjectPublicKeyInfo, in hex."),
			"names":             list("The full DNS names in a server's certificate."),
			"uri_sans":          list("The one URI in a client's certificate, `spiffe://<domain>/<tenant>/<label>`."),
			"not_before":        text("When it starts, in RFC 3339."),
			"expiration":        text("When it ends, in RFC 3339."),
			"renew_at":          text("From when a plan reissues it, in RFC 3339."),
			"status":            text("`valid`, `expired`, `revoked`, or `missing` if the engine has no record of it."),

			"earlier_serial_numbers": list("The resource's earlier certificates that were still valid when it got this one."),
			// Private state would not do: OpenTofu withholds that when it destroys a tainted resource.
			"holder": schema.StringAttribute{
				Computed: true, PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()},
				MarkdownDescription: "The random name by which the engine knows that this resource uses its certificates.",
			},
		},
	}
}
