package kubernetes

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// dnsAddress is the chart's port. The test's network is its own, so the port is free.
var dnsAddress = netip.MustParseAddrPort("127.0.0.1:1053")

// world is a cluster, a site with the tenant tdemo, and one release of the chart.
type world struct {
	*cluster
	site   *stack.Site
	tenant *stack.Tenant
	// siteDir has the files of site init.
	siteDir string
	// values has the text of each values file that the release has been given.
	values []string
}

// newWorld follows the guide up to the install.
func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{cluster: startCluster(t)}
	var err error
	w.site, err = stacktest.SharedHost(t).NewSite(t.Context(), stack.PluginName)
	require.NoError(t, err)
	t.Cleanup(w.site.Close)
	require.NoError(t, w.site.Configure(t.Context()))
	_, err = w.site.Operator.Write(t.Context(), "pools/default", stack.Fields{"addresses": dnsAddress.String()})
	require.NoError(t, err)
	w.tenant = stacktest.Onboard(t, w.site, "tdemo", nil)
	w.initSite(t)

	w.create(t, "/api/v1/namespaces", "metadata: {name: "+namespace+", labels: {pod-security.kubernetes.io/enforce: restricted}}")
	objects := strings.Split(guideValues(t, "## The login"), "---\n")
	for i, path := range []string{core + "/serviceaccounts", core + "/secrets", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"} {
		w.create(t, path, objects[i])
	}
	stacktest.Eventually(t, "the reviewer's token", func() error {
		if w.secret(t, "openbao-reviewer")["token"] == "" {
			return errors.New("the Secret is empty")
		}
		return nil
	})
	w.follow(t, "## The login", w.secret(t, "openbao-reviewer"))

	w.values = []string{
		guideValues(t, "## Install"),
		fmt.Sprintf("openbao: {addresses: [%q], allowPlainHTTP: true}\ndns: {extraProperties: [[refresh, 250ms]]}", w.site.Host.Addr),
	}
	return w
}

// initSite leaves the DNS server only the policy and the AppRole that the operator's guide gives it.
func (w *world) initSite(t *testing.T) {
	t.Helper()
	require.NoError(t, w.site.Host.Root.Delete(t.Context(), "sys/policies/acl/"+w.site.DNSPolicy))
	w.siteDir = t.TempDir()
	cmd := exec.CommandContext(t.Context(), stacktest.Built(t, stack.CLIBinary), "site", "init", "--dir", w.siteDir, "--key-type", "ec")
	cmd.Env = stack.Environ("HOME="+t.TempDir(), "BAO_ADDR="+w.site.Host.Addr, "BAO_TOKEN="+w.site.Host.Root.Token())
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// follow runs the guide's commands under a heading, in a folder with some files.
func (w *world) follow(t *testing.T, heading string, files map[string]string) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		writeFile(t, dir, name, text)
	}
	require.NoError(t, w.site.Host.WriteCLI(dir))
	cmd := exec.CommandContext(t.Context(), "sh", "-euc", stacktest.Recipes(t, guide, heading, "sh")[0])
	cmd.Dir = dir
	cmd.Env = stack.Environ("PATH="+dir+":"+os.Getenv("PATH"), "HOME="+dir, "BAO_ADDR="+w.site.Host.Addr,
		"BAO_TOKEN="+w.site.Host.Root.Token(), "KUBERNETES_API="+w.url, "entity="+w.tenant.EntityID)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func (w *world) tryUpgrade(t *testing.T, values ...string) (string, error) {
	t.Helper()
	return helm(t, w.kubeconfig, slices.Concat(w.values, values), "upgrade", "--install", "tenantzone", chart(t), "--namespace", namespace)
}

// upgrade adds values to the release, or installs it.
func (w *world) upgrade(t *testing.T, values ...string) {
	t.Helper()
	out, err := w.tryUpgrade(t, values...)
	require.NoError(t, err, out)
	w.values = append(w.values, values...)
}

func (w *world) pods(t *testing.T) []pod {
	t.Helper()
	return get[struct{ Items []pod }](t, w.cluster, core+"/pods").Items
}

// pod waits for one whose name has a prefix, and that is none of the earlier ones. Pod Security has then admitted it.
func (w *world) pod(t *testing.T, prefix string, earlier ...pod) pod {
	t.Helper()
	var found pod
	stacktest.Eventually(t, "the pod "+prefix, func() error {
		for _, found = range w.pods(t) {
			isEarlier := slices.ContainsFunc(earlier, func(old pod) bool { return old.Metadata.UID == found.Metadata.UID })
			if strings.HasPrefix(found.Metadata.Name, prefix) && !isEarlier {
				return nil
			}
		}
		return fmt.Errorf("the events are %v", get[struct{ Items []struct{ Message string } }](t, w.cluster, core+"/events").Items)
	})
	return found
}

func (w *world) startReady(t *testing.T, p pod) *runningPod {
	t.Helper()
	running := w.start(t, p)
	running.waitFor(t, running.ReadinessProbe)
	require.NoError(t, running.ask(t, running.LivenessProbe))
	return running
}

func (w *world) publish(t *testing.T, label string) {
	t.Helper()
	tool.NSUpdate{Server: dnsAddress, Key: w.tenant.Key}.Apply(t,
		"zone "+w.tenant.Zone, "update add "+label+"."+w.tenant.Zone+" 60 TXT published")
}

func (w *world) assertServed(t *testing.T, label string) {
	t.Helper()
	for _, transport := range []string{"+notcp", "+tcp"} {
		assert.Equal(t, []string{`"published"`}, tool.Dig(t, dnsAddress, transport, label+"."+w.tenant.Zone, "TXT").Values())
	}
}

// tenantctl logs in with the role tdemo.
func (w *world) tenantctl(t *testing.T, token string, args ...string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), stacktest.Built(t, stack.CLIBinary), args...)
	cmd.Env = stack.Environ("BAO_ADDR="+w.site.Host.Addr, "TENANTCTL_STATE_DIR="+filepath.Join(dir, "state"), "TENANTCTL_TIMEOUT=0s",
		"TENANTCTL_KUBERNETES_ROLE=tdemo", "TENANTCTL_KUBERNETES_TOKEN_FILE="+writeFile(t, dir, "token", token))
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (w *world) uninstall(t *testing.T) {
	t.Helper()
	out, err := helm(t, w.kubeconfig, nil, "uninstall", "tenantzone", "--namespace", namespace)
	require.NoError(t, err, out)
	stacktest.Eventually(t, "the pods to go", func() error {
		if left := w.pods(t); len(left) > 0 {
			return errors.New(left[0].Metadata.Name + " is left")
		}
		return nil
	})
}

func (w *world) deletePod(t *testing.T, name string) {
	t.Helper()
	require.NoError(t, w.call(t.Context(), http.MethodDelete, core+"/pods/"+name, "", nil))
}
