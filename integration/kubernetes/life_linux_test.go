package kubernetes

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/etcd"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const firstServer = "tenantzone-dns-0"

// The steps share one control plane, since it is slow to start. Each goes on from the one before.
func TestAReleaseFromInstallToUninstall(t *testing.T) {
	t.Parallel()
	stacktest.InOwnNetwork(t, func(t *testing.T) {
		w := newWorld(t)
		for _, step := range []struct {
			name string
			run  func(*testing.T, *world)
		}{
			{"the notes give the role for these values", notesGiveTheRole},
			{"a server logs in once its token is right", serverLogsIn},
			{"a tenant's pod logs in and no other does", tenantLogsIn},
			{"the Service keeps source addresses", serviceKeepsSources},
			{"pods are ready while OpenBao is sealed", readyWhileSealed},
			{"the records outlast an uninstall", recordsOutlastUninstall},
			{"a server moves to etcd and gets company", moveToEtcd},
		} {
			passed := t.Run(step.name, func(t *testing.T) { step.run(t, w) })
			require.True(t, passed)
		}
	})
}

func notesGiveTheRole(t *testing.T, w *world) {
	values := append(slices.Clone(w.values), `{openbao: {mount: /sites/edge/}, dns: {pools: [inside, outside], login: {audience: "it's"}}}`)
	out, err := helm(t, w.kubeconfig, values, "install", "tenantzone", chart(t), "--namespace", namespace, "--dry-run=server")
	require.NoError(t, err, out)
	assert.Contains(t, out, " token_policies=sites-edge-dns.inside,sites-edge-dns.outside ")
	assert.Contains(t, out, ` audience='it'\''s'`)
}

func serverLogsIn(t *testing.T, w *world) {
	w.upgrade(t, "dns: {login: {audience: other}}")
	refused := w.pod(t, firstServer)
	server := w.start(t, refused)
	server.waitForLog(t, `service account "tenantzone-dns" in namespace "tenantzone", for audience "other"`)
	assert.Regexp(t, "Kubernetes login refused: .*invalid audience", server.Log())
	require.ErrorContains(t, server.ask(t, server.ReadinessProbe), "503")
	require.NoError(t, server.ask(t, server.LivenessProbe))

	// The kubelet replaces the file in the same way when a token is due.
	writeFile(t, server.volumes["login"], "token", w.token(t, namespace, "tenantzone-dns", "openbao", firstServer))
	server.waitFor(t, server.ReadinessProbe)
	server.Stop()

	w.upgrade(t, "dns: {login: {audience: openbao}}")
	server = w.startReady(t, w.pod(t, firstServer, refused))
	w.publish(t, "first")
	w.assertServed(t, "first")
	assert.NotContains(t, server.Log(), "refused")
}

func tenantLogsIn(t *testing.T, w *world) {
	w.startReady(t, w.pod(t, firstServer))
	w.follow(t, "## tenantctl in a pod", nil)
	w.create(t, "/api/v1/namespaces", "metadata: {name: tdemo}")
	for _, account := range []string{"tdemo/publisher", "tdemo/stranger", namespace + "/publisher"} {
		inNamespace, name, _ := strings.Cut(account, "/")
		w.create(t, "/api/v1/namespaces/"+inNamespace+"/serviceaccounts", "metadata: {name: "+name+"}")
	}
	good := w.token(t, "tdemo", "publisher", "openbao", "")
	out, err := w.tenantctl(t, good, "dns", "set", "pod", "TXT", "published")
	require.NoError(t, err, out)
	w.assertServed(t, "pod")

	for token, want := range map[string]string{
		w.token(t, "tdemo", "stranger", "openbao", ""):    `service account name not authorized.*service account "stranger"`,
		w.token(t, namespace, "publisher", "openbao", ""): `namespace not authorized.*in namespace "tenantzone"`,
		w.token(t, "tdemo", "publisher", "other", ""):     `invalid audience.*for audience "other"`,
	} {
		out, err = w.tenantctl(t, token, "dns", "list")
		require.Error(t, err)
		assert.Regexp(t, "the login was refused: .*"+want+".*check that auth/kubernetes/role/tdemo allows that", out)
		assert.NotContains(t, out, token)
	}

	// Only the cluster knows that this token has ended, so the refusal shows that the host has it reviewed.
	// It is an unused one, since the cluster remembers a review for ten seconds.
	ended := w.token(t, "tdemo", "publisher", "openbao", "")
	require.NoError(t, w.call(t.Context(), http.MethodDelete, "/api/v1/namespaces/tdemo/serviceaccounts/publisher", "", nil))
	stacktest.Eventually(t, "the cluster to forget the token", func() error {
		out, _ := w.tenantctl(t, ended, "dns", "list")
		if !strings.Contains(out, "the login was refused") {
			return fmt.Errorf("tenantctl says %q", out)
		}
		return nil
	})
}

func serviceKeepsSources(t *testing.T, w *world) {
	type port struct {
		Protocol, TargetPort string
		Port                 int
	}
	type spec struct {
		ExternalTrafficPolicy string
		Selector              map[string]string
		Ports                 []port
	}
	service := get[struct{ Spec spec }](t, w.cluster, core+"/services/tenantzone-dns").Spec
	assert.Equal(t, "Local", service.ExternalTrafficPolicy)
	assert.Equal(t, []port{{"UDP", "dns-udp", 53}, {"TCP", "dns-tcp", 53}}, service.Ports)
	server := w.pod(t, firstServer)
	assert.Subset(t, server.Metadata.Labels, service.Selector)
	for _, p := range service.Ports {
		assert.Contains(t, server.Spec.Containers[0].Ports, containerPort{p.TargetPort, p.Protocol, int(dnsAddress.Port())})
	}
}

func readyWhileSealed(t *testing.T, w *world) {
	cert, key := tool.LoopbackCertificate(t, t.TempDir())
	w.createSecret(t, "console-tls", map[string]string{"tls.crt": readFile(t, cert), "tls.key": readFile(t, key)})
	earlier := w.pod(t, firstServer)
	w.upgrade(t, guideValues(t, "## The console"), fmt.Sprintf("console: {resolver: none}\nopenbao: {caCert: %q}", readFile(t, cert)))
	next := w.pod(t, firstServer, earlier)
	server := w.startReady(t, next)

	require.NoError(t, w.site.Host.Seal(t.Context()))
	server.waitForLog(t, "cannot follow the feed")
	require.NoError(t, server.ask(t, server.ReadinessProbe))
	require.NoError(t, server.ask(t, server.LivenessProbe))

	server.Kill()
	w.deletePod(t, firstServer)
	w.startReady(t, w.pod(t, firstServer, next))
	w.assertServed(t, "first")
	w.publish(t, "sealed")

	console := w.pod(t, "tenantzone-console-")
	for _, v := range console.Spec.Volumes {
		assert.Nil(t, v.Projected, "the console has a token")
	}
	w.startReady(t, console)
	require.NoError(t, w.site.Host.Unseal(t.Context()))
}

// The second install also has the options that no other step has.
func recordsOutlastUninstall(t *testing.T, w *world) {
	w.uninstall(t)
	type claim struct {
		Metadata struct {
			DeletionTimestamp string
			OwnerReferences   []struct{ Kind string }
		}
	}
	claims := get[struct{ Items []claim }](t, w.cluster, core+"/persistentvolumeclaims").Items
	require.Equal(t, make([]claim, 1), claims, "the claim is gone, or is to go")

	w.createSecret(t, "approle", map[string]string{
		"role-id": readFile(t, filepath.Join(w.siteDir, "role-id")), "secret-id": readFile(t, filepath.Join(w.siteDir, "secret-id")),
	})
	w.upgrade(t, `dns:
  login: {appRoleSecret: approle}
  httpAPI: {tlsSecret: console-tls}
  nodeSelector: {role: dns}
  extraProperties: [[refresh, 250ms], [rate_limit, 1000000], [cookies]]
  extraVolumes: [{name: backups, persistentVolumeClaim: {claimName: backups}}]
  extraVolumeMounts: [{name: backups, mountPath: /backups}]`)
	server := w.startReady(t, w.pod(t, firstServer))
	w.assertServed(t, "first")
	assert.NoFileExists(t, filepath.Join(server.volumes["login"], "token"))

	// Only a server that has logged in can learn of a new tenant.
	later := *w
	later.tenant = stacktest.Onboard(t, w.site, "later", nil)
	later.publish(t, "www")
	later.assertServed(t, "www")

	_, backup, _ := strings.Cut(stacktest.Recipes(t, guide, "## The volume", "sh")[0], " -- ")
	out, err := server.command(strings.Fields(backup)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	manifests, err := filepath.Glob(filepath.Join(server.volumes["backups"], "*", "manifest.json"))
	require.NoError(t, err)
	assert.Len(t, manifests, 1)

	api := &probe{}
	api.HTTPGet.Scheme, api.HTTPGet.Port, api.HTTPGet.Path = "https", "https", "/api/v1/servers/localhost/zones"
	require.ErrorContains(t, server.ask(t, api), "401")
}

func moveToEtcd(t *testing.T, w *world) {
	certificates, err := etcd.NewCertificates(t.TempDir())
	require.NoError(t, err)
	store, err := etcd.Start(t.Context(), t.TempDir(), 1, certificates)
	require.NoError(t, err)
	t.Cleanup(store.Close)
	const user = "dns server #1" // Unquoted, the Corefile would take this for two words and a comment.
	require.NoError(t, store.Restrict(t.Context(), user, "password", "/tenantzone/"))
	w.createSecret(t, "etcd-password", map[string]string{"password": "password"})
	w.createSecret(t, "etcd-client", map[string]string{
		"tls.crt": readFile(t, certificates.ClientCert), "tls.key": readFile(t, certificates.ClientKey),
	})
	onEtcd := fmt.Sprintf("dns: {etcd: {endpoints: [%q], caCert: %q, tlsSecret: etcd-client, user: %q, passwordSecret: etcd-password}}",
		store.Members[0].URL(), readFile(t, certificates.CA), user)

	out, err := w.tryUpgrade(t, onEtcd, "dns: {replicas: 3}")
	require.Error(t, err)
	assert.Contains(t, out, "in separate upgrades")

	earlier := w.pod(t, firstServer)
	w.upgrade(t, onEtcd)
	first := w.startReady(t, w.pod(t, firstServer, earlier))
	w.publish(t, "shared")
	first.Stop()

	w.upgrade(t, "dns: {replicas: 3}")
	require.NoError(t, w.call(t.Context(), http.MethodGet,
		"/apis/policy/v1/namespaces/"+namespace+"/poddisruptionbudgets/tenantzone-dns", "", nil))
	third := w.startReady(t, w.pod(t, "tenantzone-dns-2"))
	assert.NotEqual(t, first.volumes["data"], third.volumes["data"])
	w.assertServed(t, "first")
	w.assertServed(t, "shared")

	store.Close()
	third.Stop()
	w.startReady(t, w.pod(t, "tenantzone-dns-2"))
	w.assertServed(t, "shared")
}
