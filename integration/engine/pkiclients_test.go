package engine

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, stack.WriteFile(filepath.Join(dir, name), text))
	}
	return dir
}

// requireServes checks a certificate and the issuer that a client kept with it, for a name.
func requireServes(t *testing.T, s *stack.Site, certificate, issuer, name string) {
	t.Helper()
	leaf, err := x509.ParseCertificate(decode(t, certificate))
	require.NoError(t, err)
	require.Equal(t, s.Issuer.Raw, decode(t, issuer))
	require.NoError(t, signed{leaf: leaf, Chain: []string{issuer, encode("CERTIFICATE", s.CA.Site.Raw)}}.verify(s.CA.Roots(), name))
}

const agentConfig = `
vault { address = %q }
auto_auth {
  method "approle" {
    config = { role_id_file_path = "role-id", secret_id_file_path = "secret-id" }
  }
}
template {
  destination = "pkicert.pem"
  contents    = <<END
{{ with $csr := file "api.csr" }}{{ with pkiCert "%[2]s/sign" (print "csr=" $csr) "labels=api" "force=true" -}}
{{ .Cert }}~{{ .CA }}{{ end }}{{ end }}
END
}
template {
  destination = "secret.pem"
  contents    = <<END
{{ with $csr := file "api.csr" }}{{ with secret "%[2]s/sign/self" (print "csr=" $csr) "common_name=api.%[3]s" }}{{ .Data.certificate }}
~{{ .Data.issuing_ca }}{{ end }}{{ end }}
END
}
`

func TestTheHostsAgentRendersACertificateForACSR(t *testing.T) {
	t.Parallel()
	s, tenant := signingSite(t)
	dir := folderOf(t, map[string]string{
		"agent.hcl": fmt.Sprintf(agentConfig, s.Host.Addr, s.Mount, zone),
		"role-id":   tenant.RoleID, "secret-id": tenant.SecretID, "api.csr": newCSR(t),
	})
	cmd := exec.CommandContext(t.Context(), stacktest.HostBinary(t).Path, "agent", "-config=agent.hcl")
	cmd.Dir, cmd.Env = dir, stack.Environ("HOME="+dir)
	agent, err := proc.Start(cmd, filepath.Join(dir, "agent.log"))
	require.NoError(t, err)
	defer agent.Kill()
	for _, name := range []string{"pkicert.pem", "secret.pem"} {
		var certificate, issuer string
		require.NoError(t, agent.WaitFor(t.Context(), name, func(context.Context) error {
			text, err := os.ReadFile(filepath.Join(dir, name))
			certificate, issuer, _ = strings.Cut(string(text), "~")
			return err
		}))
		requireServes(t, s, certificate, issuer, "api."+zone)
	}
}

const tofuConfig = `
terraform {
  required_providers {
    vault = { source = "hashicorp/vault" }
  }
}
provider "vault" {
  address          = %q
  skip_child_token = true
}
resource "vault_pki_secret_backend_sign" "api" {
  backend     = "tenant-pki"
  name        = "self"
  csr         = file("api.csr")
  common_name = "api.ocp4.%[2]s"
  alt_names   = ["*.apps.ocp4.%[2]s"]
  ip_sans     = ["10.20.129.5"]
  ttl         = "720h"
  auto_renew  = true
}
output "signed" {
  value     = vault_pki_secret_backend_sign.api
  sensitive = true
}
`

func TestOpenTofusVaultProviderSignsAndThenSeesNoDrift(t *testing.T) {
	t.Parallel()
	program, provider := tool.FindTofu(t, "vault")
	// The policy names the mount in a path of the host's, so this site has the mount's usual name.
	s, err := stacktest.SharedHost(t).NewSite(t.Context(), stack.PluginName)
	require.NoError(t, err)
	defer s.Close()
	defer func() { require.NoError(t, s.Host.Root.API.Sys().UnmountWithContext(t.Context(), s.Mount)) }()
	require.NoError(t, errors.Join(s.Configure(t.Context()), s.Ceremony(t.Context())))
	tenant := stacktest.Onboard(t, s, "tdemo", fields{"index": 1, subdomains: true, wildcards: true, ipSANs: true})
	dir := folderOf(t, map[string]string{
		"main.tf": fmt.Sprintf(tofuConfig, s.Host.Addr, zone), "api.csr": newCSR(t),
		// With an override and no other way to install, tofu needs no init and asks no registry.
		"tofurc": fmt.Sprintf("provider_installation {\n dev_overrides {\n \"hashicorp/vault\" = %q\n }\n}\n", provider),
	})
	tofu := func(args ...string) []byte {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Env = dir, stack.Environ("HOME="+dir, "TF_CLI_CONFIG_FILE=tofurc", "TF_INPUT=0", "VAULT_TOKEN="+tenant.Token())
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return out
	}
	tofu("apply", "-auto-approve")
	tofu("plan", "-detailed-exitcode")
	var answer signed
	require.NoError(t, json.Unmarshal(tofu("output", "-json", "signed"), &answer))
	for _, name := range []string{"api.ocp4." + zone, "console.apps.ocp4." + zone, "10.20.129.5"} {
		requireServes(t, s, answer.Certificate, answer.IssuingCA, name)
	}
	require.Len(t, answer.Chain, 2)
	write(t, tenant.Login, "self/revoke", fields{"serial_number": answer.Serial})
}
