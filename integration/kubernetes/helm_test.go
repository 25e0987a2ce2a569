// Package kubernetes installs deploy/helm in a real control plane, and runs its pods with the real programs.
package kubernetes

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const guide = "guides/kubernetes.md"

func TestMain(m *testing.M) { stacktest.Main(m) }

// condaTool is the path of a program that the named package of conda-forge provides.
func condaTool(t *testing.T, name, condaPackage string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		stacktest.Missing(t, fmt.Errorf("%s is not on PATH: install it (conda-forge: %s)", name, condaPackage))
	}
	return path
}

func chart(t *testing.T) string {
	t.Helper()
	repo, err := stack.Repo()
	require.NoError(t, err)
	return filepath.Join(repo, "deploy", "helm", "tenantzone")
}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, stack.WriteFile(path, text))
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// helm runs with none of the user's settings. Each of values is the text of a values file, and later ones win.
func helm(t *testing.T, kubeconfig string, values []string, args ...string) (string, error) {
	t.Helper()
	for _, text := range values {
		args = append(args, "--values", writeFile(t, t.TempDir(), "values.yaml", text))
	}
	cmd := exec.CommandContext(t.Context(), condaTool(t, "helm", "kubernetes-helm"), args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + kubeconfig}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// guideValues returns the values that the guide has under a heading.
func guideValues(t *testing.T, heading string) string {
	t.Helper()
	return stacktest.Recipes(t, guide, heading, "yaml")[0]
}

func render(t *testing.T, values ...string) (string, error) {
	t.Helper()
	return helm(t, os.DevNull, append([]string{guideValues(t, "## Install")}, values...), "template", "tenantzone", chart(t))
}

func TestTheChartPassesLintWithTheGuidesValues(t *testing.T) {
	t.Parallel()
	values := []string{guideValues(t, "## Install"), guideValues(t, "## Several servers"), guideValues(t, "## The console")}
	out, err := helm(t, os.DevNull, values, "lint", "--strict", chart(t))
	require.NoError(t, err, out)
}

func TestBadValuesAreRefusedWithTheCauseAndTheMend(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		`image: {registry: ""}`:                                 "the registry that you pushed the images to",
		`openbao: {addresses: []}`:                              "a list with the URL of OpenBao",
		`openbao: {addresses: ["http://bao.test"]}`:             "set openbao.allowPlainHTTP",
		`openbao: {mount: "a\n}"}`:                              "/openbao/mount",
		`dns: {replicas: 2}`:                                    "1 unless dns.etcd.endpoints is set",
		`dns: {replica: 2}`:                                     "'replica' not allowed",
		`dns: {enabled: false}`:                                 "nothing to install",
		`dns: {etcd: {tlsSecret: a}}`:                           "the other values of dns.etcd do nothing",
		`dns: {etcd: {endpoints: ["http://e"], tlsSecret: a}}`:  "https URLs throughout",
		`dns: {etcd: {endpoints: ["https://e"], user: a}}`:      "a Secret with the password",
		`dns: {etcd: {passwordSecret: a}}`:                      "the user whose password",
		`console: {enabled: true, tlsSecret: a}`:                "the address that browsers use",
		`console: {enabled: true, url: "https://console.test"}`: "passwords need TLS",
		`dns: {extraProperties: [[cookies, "{$HOME}"]]}`:        "no quote, backslash, brace or line break",
		`dns: {extraProperties: [[cookies, "a\nb"]]}`:           "no quote, backslash, brace or line break",
		`dns: {extraProperties: [[cookies, 'a" b']]}`:           "no quote, backslash, brace or line break",
		`dns: {extraProperties: [[rate_limit 20]]}`:             "write each line as a list",
		`dns: {extraProperties: [[import, other]]}`:             "not the name of a property",
	} {
		out, err := render(t, values)
		require.Error(t, err, values)
		assert.Contains(t, out, want, values)
	}
}

func TestAPrivateKeyIsKeptOutOfConfigMaps(t *testing.T) {
	t.Parallel()
	cert, key := tool.LoopbackCertificate(t, t.TempDir())
	both := readFile(t, key) + readFile(t, cert)
	for _, values := range []string{
		fmt.Sprintf("openbao: {caCert: %q}", both),
		fmt.Sprintf("openbao: {caCert: %q}\ndns: {enabled: false}\n%s", both, guideValues(t, "## The console")),
		fmt.Sprintf(`dns: {etcd: {endpoints: ["https://etcd.test"], caCert: %q}}`, both),
	} {
		out, err := render(t, values)
		require.Error(t, err, values)
		assert.Contains(t, out, "caCert holds a private key")
		assert.NotContains(t, out, "-----BEGIN")
	}
}

func TestTheConsoleAloneHasNoAccountAndNoToken(t *testing.T) {
	t.Parallel()
	out, err := render(t, guideValues(t, "## The console"), "dns: {enabled: false}")
	require.NoError(t, err, out)
	assert.Contains(t, out, "automountServiceAccountToken: false")
	assert.Equal(t, 1, strings.Count(strings.ToLower(out), "serviceaccount"))
}

func TestTheChartHasTheVersionOfTheMakefile(t *testing.T) {
	t.Parallel()
	repo, err := stack.Repo()
	require.NoError(t, err)
	version := regexp.MustCompile(`(?m)^VERSION +:?\??= v(\S+)$`).FindStringSubmatch(readFile(t, filepath.Join(repo, "Makefile")))
	require.NotNil(t, version)
	assert.Contains(t, readFile(t, filepath.Join(chart(t), "Chart.yaml")), fmt.Sprintf("\nversion: %s\nappVersion: v%[1]s\n", version[1]))
}
