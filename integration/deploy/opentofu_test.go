package deploy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestTheOpenTofuExampleAppliesSeesNoDriftAndIsDestroyed(t *testing.T) {
	t.Parallel()
	program, dnsProvider := tool.FindTofu(t, "dns")
	_, vaultProvider := tool.FindTofu(t, "vault")
	// The policy names the mount in a path of the host's, so this site has the mount's usual name.
	site, err := stacktest.SharedHost(t).NewSite(t.Context(), stack.PluginName)
	require.NoError(t, err)
	t.Cleanup(site.Close)
	defer func() { require.NoError(t, site.Host.Root.API.Sys().UnmountWithContext(t.Context(), site.Mount)) }()
	require.NoError(t, errors.Join(site.Configure(t.Context()), site.Ceremony(t.Context())))
	w := worldAt(t, site)
	w.startDNS()

	for _, name := range []string{"main.tf", "variables.tf", "terraform.tfvars"} {
		w.write(name, shipped(t, "opentofu/"+name))
	}
	w.write("test.auto.tfvars", fmt.Sprintf("dns_server = \"127.0.0.1\"\ndns_port   = %d\n", site.DNSPort.Number()))
	// With overrides and no other way to install, tofu needs no init and asks no registry.
	w.write("tofurc", fmt.Sprintf("provider_installation {\n dev_overrides {\n \"hashicorp/dns\" = %q\n \"hashicorp/vault\" = %q\n }\n}\n",
		dnsProvider, vaultProvider))
	tool.OpenSSL(t, w.root, "req", "-new", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=api",
		"-keyout", "key.pem", "-out", "api.csr")
	tofu := func(args ...string) string {
		t.Helper()
		return w.succeed(w.command([]string{
			"TF_CLI_CONFIG_FILE=tofurc", "CHECKPOINT_DISABLE=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color",
			"VAULT_ADDR=" + site.Host.Addr, "VAULT_TOKEN=" + w.tenant.Token(), "TF_VAR_tsig_secret=" + w.tenant.Key.Secret,
		}, append([]string{program}, args...)...))
	}

	require.Contains(t, tofu("apply", "-auto-approve"), "3 added")
	w.answers("api", "A", "10.20.129.10")
	w.answers("www", "CNAME", "api."+zone+".")
	w.write("fullchain.pem", tofu("output", "-raw", "fullchain"))
	leaf := w.serves(".", "api", "www")
	for _, secret := range []string{strings.Split(w.read("key.pem"), "\n")[1], w.tenant.Key.Secret, w.tenant.Token()} {
		require.NotContains(t, w.read("terraform.tfstate"), secret)
	}
	require.Contains(t, tofu("plan", "-detailed-exitcode"), "No changes.")
	serial := tofu("output", "-raw", "serial_number")

	require.Contains(t, tofu("destroy", "-auto-approve"), "3 destroyed")
	w.answers("api", "A")
	w.answers("www", "CNAME")
	require.False(t, w.revoked(leaf))
	_, err = w.tenant.Write(t.Context(), "self/revoke", stack.Fields{"serial_number": serial})
	require.NoError(t, err)
	require.True(t, w.revoked(leaf))
}
