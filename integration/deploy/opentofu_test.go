package deploy_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// fromTofuGuide returns the blocks of one language under a heading, with the mirror under the machine's root.
func (w world) fromTofuGuide(heading, language string) []string {
	w.t.Helper()
	blocks := stacktest.Recipes(w.t, "guides/opentofu.md", heading, language)
	require.NotEmpty(w.t, blocks)
	for i, block := range blocks {
		blocks[i] = strings.ReplaceAll(block, "/srv/", w.root+"/srv/")
	}
	return blocks
}

// tofuEnv has the tenant's login, and nothing else of the site's but its address.
func (w world) tofuEnv() []string {
	return []string{
		"CHECKPOINT_DISABLE=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color", "TF_CLI_CONFIG_FILE=" + w.path(".tofurc"),
		"BAO_ADDR=" + w.site.Host.Addr, "BAO_TOKEN=" + w.tenant.Token(),
	}
}

func (w world) tofu(env []string, args ...string) string {
	w.t.Helper()
	return w.succeed(w.command(slices.Concat(w.tofuEnv(), env), append([]string{tool.Tofu(w.t)}, args...)...))
}

// packProvider writes a zip with the names that make dist gives.
func (w world) packProvider(platform string) {
	w.t.Helper()
	program, err := os.Open(stacktest.Built(w.t, stack.ProviderBinary))
	require.NoError(w.t, err)
	defer program.Close()
	require.NoError(w.t, os.MkdirAll(w.path("dist"), 0o755))
	file, err := os.Create(w.path("dist/" + stack.ProviderBinary + "_1.2.3_" + platform + ".zip"))
	require.NoError(w.t, err)
	archive := zip.NewWriter(file)
	header := &zip.FileHeader{Name: stack.ProviderBinary + "_v1.2.3", Method: zip.Store}
	header.SetMode(0o755)
	entry, err := archive.CreateHeader(header)
	require.NoError(w.t, err)
	_, err = io.Copy(entry, program)
	require.NoError(w.t, errors.Join(err, archive.Close(), file.Close()))
}

func (w world) makeCSR() {
	tool.OpenSSL(w.t, w.root, "req", "-new", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=api",
		"-keyout", "key.pem", "-out", "api.csr")
}

func (w world) copyTofuExample() {
	for _, name := range []string{"main.tf", "variables.tf", "terraform.tfvars"} {
		w.write(name, shipped(w.t, "opentofu/"+name))
	}
}

func soaOf(w world) []string { return tool.Dig(w.t, w.site.DNSPort.V4(), zone+".", "SOA").Values() }

func TestTheProviderInstallsFromAMirrorAndAppliesTheGuideAndTheExample(t *testing.T) {
	t.Parallel()
	tool.Tofu(t)
	w := newWorld(t)
	w.startDNS()
	w.makeCSR()
	for _, platform := range slices.Compact([]string{"linux_amd64", runtime.GOOS + "_" + runtime.GOARCH, "darwin_arm64"}) {
		w.packProvider(platform)
	}
	// The guide's settings keep this provider from any registry, and no other is asked for.
	w.write(".tofurc", w.fromTofuGuide("## Install", "hcl")[0])
	w.write("main.tf", w.fromTofuGuide("## Install", "terraform")[0])
	install := strings.Join(w.fromTofuGuide("## Install", "sh"), "")
	require.Contains(t, w.succeed(w.command(w.tofuEnv(), "sh", "-ec", install)), "Installed tenantzone/tenantzone v1.2.3")
	require.Contains(t, w.read(".terraform.lock.hcl"), `"h1:`)

	asTenant := []string{"TENANTCTL_MOUNT=" + w.site.Mount, "TF_VAR_mount=" + w.site.Mount}
	asOperator := append([]string{"BAO_TOKEN=" + w.site.Operator.Token()}, asTenant...)

	// The operator's part of the guide has a state of its own.
	w.write("guide.tf", w.fromTofuGuide("## The operator's tenants", "terraform")[0])
	require.Contains(t, w.tofu(asOperator, "apply", "-auto-approve", "-state=operator.tfstate"), "4 added")

	w.write("guide.tf", w.fromTofuGuide("## A tenant's names and certificates", "terraform")[0])
	require.Contains(t, w.tofu(asTenant, "apply", "-auto-approve"), "2 added")
	w.answers("10.20.129.10", "PTR", "api."+zone+".")
	w.write("fullchain.pem", w.tofu(asTenant, "output", "-raw", "fullchain"))
	w.serves(".", "api")
	w.tofu(asTenant, "destroy", "-auto-approve")
	w.write("guide.tf", "")

	w.copyTofuExample()
	require.Contains(t, w.tofu(asTenant, "apply", "-auto-approve"), "3 added")
	w.answers("api", "A", "10.20.129.10")
	w.answers("www", "CNAME", "api."+zone+".")
	w.write("fullchain.pem", w.tofu(asTenant, "output", "-raw", "fullchain"))
	leaf := w.serves(".", "api", "www")
	for _, secret := range []string{strings.Split(w.read("key.pem"), "\n")[1], w.tenant.Key.Secret, w.tenant.Token()} {
		require.NotContains(t, w.read("terraform.tfstate"), secret)
	}
	w.tofu(asTenant, "plan", "-detailed-exitcode")

	require.Contains(t, w.tofu(asTenant, "destroy", "-auto-approve"), "3 destroyed")
	w.answers("api", "A")
	w.answers("www", "CNAME")
	require.True(t, w.revoked(leaf))
}

func TestTheReleasedOpenTofuExampleStillAppliesAndItsStateMovesToTheProvider(t *testing.T) {
	t.Parallel()
	settings := tool.TofuSettings(t, "dns", "vault")
	// The policy names the mount in a path of the host's, so this site has the mount's usual name.
	site, err := stacktest.SharedHost(t).NewSite(t.Context(), stack.PluginName)
	require.NoError(t, err)
	t.Cleanup(site.Close)
	defer func() { require.NoError(t, site.Host.Root.API.Sys().UnmountWithContext(t.Context(), site.Mount)) }()
	require.NoError(t, errors.Join(site.Configure(t.Context()), site.Ceremony(t.Context())))
	w := worldAt(t, site)
	w.startDNS()
	w.makeCSR()

	w.write(".tofurc", settings)
	require.NoError(t, os.CopyFS(w.root, os.DirFS("testdata/opentofu-v0.1.0")))
	w.tofu([]string{"VAULT_ADDR=" + site.Host.Addr, "VAULT_TOKEN=" + w.tenant.Token(), "TF_VAR_tsig_secret=" + w.tenant.Key.Secret},
		"apply", "-auto-approve", "-var=dns_server=127.0.0.1", fmt.Sprintf("-var=dns_port=%d", site.DNSPort.Number()))
	w.answers("api", "A", "10.20.129.10")
	before, soa := w.tofu(nil, "output", "-raw", "fullchain"), soaOf(w)

	const heading = "## From the dns and vault providers"
	w.succeed(w.command(w.tofuEnv(), "sh", "-ec", w.fromTofuGuide(heading, "sh")[0]))
	// From here on the old providers cannot start. With no settings, they would turn to their default servers.
	w.write(".tofurc", tool.TofuSettings(t))
	w.copyTofuExample()
	w.write("move.tf", w.fromTofuGuide(heading, "terraform")[0])
	require.Contains(t, w.tofu(nil, "apply", "-auto-approve"), "2 imported, 1 added, 0 changed, 0 destroyed")
	require.Equal(t, soa, soaOf(w), "the zone was changed")
	require.Equal(t, before, w.tofu(nil, "output", "-raw", "fullchain"))
	require.NotContains(t, w.read("terraform.tfstate"), "hashicorp/")
	w.write("move.tf", "")
	w.tofu(nil, "plan", "-detailed-exitcode")
}
