package upgrade_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// doctor always fails here, where there is no CA and no DNS server.
func (w *world) doctor(args ...string) string {
	w.t.Helper()
	return w.ctl(5, append([]string{"doctor", "--timeout=1s", "--resolver", w.site.DNSPort.V4().String()}, args...)...)
}

func TestAnOverwrittenFileIsFoundAndMended(t *testing.T) {
	t.Parallel()
	w := newBareWorld(t)
	w.install(fields{}) // With no version, as `bao plugin register` allows.
	w.fill()
	present, operator := presentEngine(t), "--token="+w.site.Operator.Token()
	require.Regexp(t, `\nok +plugin .* intact`, w.doctor())

	w.overwrite(present)
	require.Regexp(t, `\nfailed +plugin .* is overwritten: the engine runs now.*\n +mend: .*site upgrade`, w.doctor())
	require.Contains(t, w.upgrade(0, "--dry-run"), "was overwritten")

	w.restart()
	require.Regexp(t, `\nfailed +mount .* is overwritten.*\n +mend: .*site upgrade`, w.doctor())
	require.Regexp(t, `\nfailed +mount .* most likely .* overwritten.*\n +mend: .*site upgrade`, w.doctor(operator))
	require.Contains(t, w.upgrade(5, "--plugin", w.plainFile()), "restart OpenBao")
	require.Regexp(t, `no change\n.*restart OpenBao`, w.upgrade(5))
	require.Regexp(t, `\nfailed +plugin .*\n +mend: +restart OpenBao`, w.doctor(operator))
	w.restart()
	w.runs(present)
	require.Regexp(t, `\nok +plugin .* intact`, w.doctor(operator))

	// The same mistake again, which is mended this time before a restart.
	later, file := stacktest.EngineAs(t, "v9.0.0"), w.read(mount+"/plugin").Text("file")
	require.NoError(t, os.Remove(file))
	require.Regexp(t, `\nfailed +plugin .* is missing`, w.doctor(operator))
	require.NoError(t, os.WriteFile(file, later, 0o755))
	require.Regexp(t, `\nfailed +plugin .* is overwritten`, w.doctor(operator))
	w.upgrade(0, "--plugin", file)
	w.restart()
	w.runs(later)
}

// failingOnce returns a proxy that refuses one request: the first to path that follows one to after.
func (w *world) failingOnce(after, path string) string {
	target, err := url.Parse(w.host.Addr)
	require.NoError(w.t, err)
	host := httputil.NewSingleHostReverseProxy(target)
	var armed, failed atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if armed.Load() && strings.HasSuffix(r.URL.Path, path) && !failed.Swap(true) {
			http.Error(rw, `{"errors": ["injected fault"]}`, http.StatusInternalServerError)
			return
		}
		if strings.HasSuffix(r.URL.Path, after) {
			armed.Store(true)
		}
		host.ServeHTTP(rw, r)
	}))
	w.t.Cleanup(proxy.Close)
	return "--addr=" + proxy.URL
}

func TestAFailedUpgradeLeavesTheEarlierEngine(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	earlier, later := earlierEngine(t), stacktest.EngineAs(t, "v9.0.0")
	laterFile, before, policy := saved(t, later), w.installation(), w.policy("tenant")

	require.Contains(t, w.upgrade(0, "--dry-run"), "would change")
	require.Contains(t, w.upgrade(2, "--mount", "nowhere"), "nothing is mounted")
	require.Contains(t, w.upgrade(2, "--mount", "cubbyhole"), "is a mount of cubbyhole")
	require.Contains(t, w.upgrade(2, "--plugin-dir", t.TempDir()+"/none"), "--copied")
	require.Contains(t, w.upgrade(3, "--token", w.site.Operator.Token()), "permission denied")
	require.Contains(t, w.upgrade(3, "--copied"), "left as it is")
	require.Contains(t, w.upgrade(3, "--plugin", stacktest.Built(t, stack.CLIBinary)), "left as it is")
	require.Equal(t, before, w.installation())

	const trial, reload = "upgrade-trial", "/reload/backend"
	for _, args := range [][]string{
		{w.failingOnce(reload, "/tenants")},
		{w.failingOnce(reload, "/tenants"), "--plugin", laterFile},
		{w.failingOnce(trial, "/tune"), "--plugin", laterFile},
		{w.failingOnce(trial, reload), "--plugin", laterFile},
	} {
		require.Regexp(t, `the mount runs v0.1.0 .* as before: .*injected fault`, w.upgrade(4, args...))
		w.runs(earlier)
		require.Equal(t, before[1:], w.installation()[1:], "only a file is left over")
	}
	require.Equal(t, policy, w.policy("tenant"))

	// This is what a run leaves that is killed in its trial, and one that is killed before the reload.
	entry := w.read("sys/plugins/catalog/secret/"+stack.PluginName, [2]string{"version", "v9.0.0"})
	w.write("sys/plugins/catalog/secret/tenant-pki-upgrade-trial", fields{"command": entry.Text("command"), "sha256": checksum(later)})
	w.write("sys/mounts/tenant-pki-upgrade-trial", fields{"type": "tenant-pki-upgrade-trial"})
	w.write("sys/mounts/"+mount+"/tune", fields{"plugin_version": "v9.0.0"})
	w.upgrade(0, "--plugin", laterFile)
	w.runs(later)
	require.NotContains(t, w.read("sys/mounts").Data, "tenant-pki-upgrade-trial/")

	require.Contains(t, w.upgrade(2, "--plugin", w.plainFile()), "--downgrade")
	w.upgrade(0, "--plugin", w.plainFile(), "--downgrade")
	w.runs(earlier)
}

// newUnversionedWorld has a mount with no version. A host leaves that out only if it cannot start the file that it registers.
func newUnversionedWorld(t *testing.T) *world {
	t.Helper()
	w := newBareWorld(t)
	w.overwrite([]byte("not copied yet"))
	w.register(earlierEngine(t), fields{})
	w.overwrite(earlierEngine(t))
	w.mountEarlier()
	w.fill()
	require.Empty(t, w.read("sys/mounts/"+mount).Text("plugin_version"))
	return w
}

func TestAMountWithNoVersionGoesBackToo(t *testing.T) {
	t.Parallel()
	w := newUnversionedWorld(t)
	require.Contains(t, w.upgrade(4, w.failingOnce("/reload/backend", "/tenants")), "as before")
	w.runs(earlierEngine(t))
}

func TestEditedPoliciesAreKeptUntilTheOperatorGivesThemUp(t *testing.T) {
	t.Parallel()
	w := newUnversionedWorld(t)
	const ownRule = `path "secret/data/tenants/*" { capabilities = ["read"] }`
	shipped := func(role string) string {
		return strings.TrimSpace(string(sourceFile(t, "deploy/policies/"+role+".hcl")))
	}
	tenant, dns := w.policy("tenant")+"\n"+ownRule, strings.Replace(w.policy("dns"), "feed/+", "feed/default", 1)
	w.setPolicy("tenant", tenant)
	w.setPolicy("dns", dns)

	require.Contains(t, w.upgrade(2, "--replace-policy", "default"), "names no policy")
	out := w.upgrade(5)
	w.runs(presentEngine(t))
	require.Contains(t, out, `path "sys/leases/revoke/tenant-pki/as/*"`)
	require.Equal(t, shipped("operator"), w.policy("operator"))
	require.Equal(t, tenant, w.policy("tenant"))

	w.setPolicy("tenant", shipped("tenant")+"\n"+ownRule)
	require.Contains(t, w.upgrade(0), "policy tenant-pki-tenant is edited, and kept\n")
	require.Contains(t, w.upgrade(0, "--json"), `{"changed":false`)

	require.Contains(t, w.upgrade(0, "--replace-policy", "tenant-pki-tenant"), ownRule)
	require.Equal(t, shipped("tenant"), w.policy("tenant"))
	require.Equal(t, dns, w.policy("dns"))
	require.NotContains(t, w.read("sys/policies/acl", [2]string{"list", "true"}).Strings("keys"), "tenant-pki-onboarding")
}
