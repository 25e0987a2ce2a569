package provider

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
)

// settings is the provider block.
type settings struct {
	Address      types.String `tfsdk:"address"`
	CACertFile   types.String `tfsdk:"ca_cert_file"`
	Namespace    types.String `tfsdk:"namespace"`
	Mount        types.String `tfsdk:"mount"`
	Token        types.String `tfsdk:"token"`
	TokenFile    types.String `tfsdk:"token_file"`
	RoleID       types.String `tfsdk:"role_id"`
	RoleIDFile   types.String `tfsdk:"role_id_file"`
	SecretID     types.String `tfsdk:"secret_id"`
	SecretIDFile types.String `tfsdk:"secret_id_file"`
	AuthMount    types.String `tfsdk:"auth_mount"`
	Role         types.String `tfsdk:"role"`

	KubernetesRole      types.String `tfsdk:"kubernetes_role"`
	KubernetesTokenFile types.String `tfsdk:"kubernetes_token_file"`
	KubernetesMount     types.String `tfsdk:"kubernetes_mount"`
}

// Schema describes the provider block.
func (p *Provider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	text := func(description string) schema.Attribute {
		return schema.StringAttribute{Optional: true, MarkdownDescription: description}
	}
	secret := func(description string) schema.Attribute {
		return schema.StringAttribute{Optional: true, Sensitive: true, MarkdownDescription: description}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "Manages Tenantzone's records, certificates and tenants. It needs one login to OpenBao, and learns " +
			"the rest there. What the block leaves out comes from the variables that `tenantctl` reads. " +
			"Each `BAO_` variable may also begin with `TENANTCTL_`, which wins, or with `VAULT_`.",
		Attributes: map[string]schema.Attribute{
			"address":      text("OpenBao's URL, or those of several nodes of one cluster with commas between. Default: `BAO_ADDR`."),
			"ca_cert_file": text("PEM file to trust for OpenBao. Default: `TENANTCTL_CA_CERT`, `BAO_CACERT`, or the system's roots."),
			"namespace":    text("OpenBao's namespace. Default: `BAO_NAMESPACE`, or the root."),
			"mount":        text("Path of the engine. Default: `TENANTCTL_MOUNT`, or `tenant-pki`."),
			"token":        secret("OpenBao token. Default: `BAO_TOKEN`, or with no other login `~/.vault-token`."),
			"token_file":   text("File with the token, such as an agent's sink. Default: `TENANTCTL_TOKEN_FILE`."),
			"role_id":      text("AppRole's role ID. Default: `BAO_ROLE_ID`."),
			"role_id_file": text("File with the role ID. Default: `TENANTCTL_ROLE_ID_FILE`."),
			"secret_id": secret("AppRole's secret ID. A plan and an apply each log in, so it must be good for several uses. " +
				"Default: `BAO_SECRET_ID`."),
			"secret_id_file": text("File with the secret ID. Default: `TENANTCTL_SECRET_ID_FILE`."),
			"auth_mount":     text("Path of the AppRole method. Default: `TENANTCTL_AUTH_MOUNT`, or `approle`."),
			"role":           text("The tenant's role to act in, for a workload that has several. Default: `TENANTCTL_ROLE`."),

			"kubernetes_role": text("Role of the Kubernetes method, to log in by service account. Default: `TENANTCTL_KUBERNETES_ROLE`."),
			"kubernetes_token_file": text("File with the service account's token. " +
				"Default: `TENANTCTL_KUBERNETES_TOKEN_FILE`, or the pod's own."),
			"kubernetes_mount": text("Path of the Kubernetes method. Default: `TENANTCTL_KUBERNETES_MOUNT`, or `kubernetes`."),
		},
	}
}

// resolve fills in from the environment what the block leaves out.
func (s settings) resolve() connection.Settings {
	config := api.Config{
		Addresses: addresses(cmp.Or(given(s.Address), hostVariable("ADDR"))),
		CACert:    cmp.Or(given(s.CACertFile), variable("TENANTCTL_CA_CERT"), hostVariable("CACERT")),
		Namespace: cmp.Or(given(s.Namespace), hostVariable("NAMESPACE")),
		Mount:     cmp.Or(given(s.Mount), variable("TENANTCTL_MOUNT")),
		AuthMount: cmp.Or(given(s.AuthMount), variable("TENANTCTL_AUTH_MOUNT")),
	}
	s.chooseLogin(&config)
	return connection.Settings{Config: config, Role: cmp.Or(given(s.Role), variable("TENANTCTL_ROLE"))}
}

// chooseLogin prefers the way to log in that the block names to the environment's. In a tie the order is tenantctl's:
// the token, the AppRole, and then Kubernetes.
func (s settings) chooseLogin(config *api.Config) {
	token := secretOf(given(s.Token), given(s.TokenFile))
	kubernetesRole := given(s.KubernetesRole)
	roleID := secretOf(given(s.RoleID), given(s.RoleIDFile))
	secretID := secretOf(given(s.SecretID), given(s.SecretIDFile))
	if kubernetesRole == "" && !roleID.IsSet() && !secretID.IsSet() {
		token = cmp.Or(token, secretVariable("TOKEN"))
		roleID = secretVariable("ROLE_ID")
		kubernetesRole = variable("TENANTCTL_KUBERNETES_ROLE")
	}
	switch {
	case token.IsSet():
		config.Token = token
	case roleID.IsSet() || secretID.IsSet():
		config.RoleID = cmp.Or(roleID, secretVariable("ROLE_ID"))
		config.SecretID = cmp.Or(secretID, secretVariable("SECRET_ID"))
	case kubernetesRole != "":
		config.Kubernetes = api.Kubernetes{
			Role:      kubernetesRole,
			TokenFile: cmp.Or(given(s.KubernetesTokenFile), variable("TENANTCTL_KUBERNETES_TOKEN_FILE")),
			Mount:     cmp.Or(given(s.KubernetesMount), variable("TENANTCTL_KUBERNETES_MOUNT")),
		}
	default:
		config.Token.File = savedTokenFile()
	}
}

// savedTokenFile is where `bao login` has left a token, or empty.
func savedTokenFile() string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	path := filepath.Join(home, ".vault-token")
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

// addresses splits a list, and drops the /v1 or the slashes that a user may have put at the end of each.
func addresses(list string) []string {
	all := strings.Fields(strings.ReplaceAll(list, ",", " "))
	for i, address := range all {
		all[i] = strings.TrimSuffix(strings.TrimRight(address, "/"), "/v1")
	}
	return all
}

// given trims a value, since file() keeps the newline at the end.
func given(value types.String) string { return strings.TrimSpace(value.ValueString()) }

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// hostVariable reads a setting that the bao and vault commands have too.
func hostVariable(ending string) string {
	return cmp.Or(variable("TENANTCTL_"+ending), variable("BAO_"+ending), variable("VAULT_"+ending))
}

func secretVariable(ending string) api.Secret {
	return secretOf(hostVariable(ending), variable("TENANTCTL_"+ending+"_FILE"))
}

func secretOf(text, file string) api.Secret {
	if text != "" {
		return api.Secret{Text: text}
	}
	return api.Secret{File: file}
}
