package kubernetes

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/etcd"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
	"github.com/tenantzone/tenantzone/internal/credential"
)

const (
	adminToken = "admin"
	namespace  = "tenantzone"
	// core is the path of the core objects in the release's namespace.
	core = "/api/v1/namespaces/" + namespace
)

const kubeconfigFormat = `{apiVersion: v1, kind: Config, current-context: test,
  clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}],
  users: [{name: test, user: {token: %q}}],
  contexts: [{name: test, context: {cluster: test, user: test}}]}`

// cluster is a control plane with no node. Its controllers make pods and claims, and start runs a pod.
type cluster struct {
	url, kubeconfig string
	http            *http.Client
	// claimsDir has a folder for each claim.
	claimsDir string
}

func startCluster(t *testing.T) *cluster {
	t.Helper()
	dir := t.TempDir()
	store, err := etcd.Start(t.Context(), dir, 1, nil)
	require.NoError(t, err)
	t.Cleanup(store.Close)
	cert, key := tool.LoopbackCertificate(t, dir)
	roots, err := credential.Roots(cert)
	require.NoError(t, err)
	port := stacktest.Port(t)
	c := &cluster{
		url:       "https://" + port.V4().String(),
		http:      &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}},
		claimsDir: t.TempDir(),
	}
	c.kubeconfig = writeFile(t, dir, "kubeconfig", fmt.Sprintf(kubeconfigFormat, c.url, cert, adminToken))

	apiServer := startComponent(t, "kube-apiserver",
		"--etcd-servers="+store.Members[0].URL(), "--service-cluster-ip-range=10.96.0.0/24",
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		fmt.Sprint("--secure-port=", port.Number()), "--tls-cert-file="+cert, "--tls-private-key-file="+key,
		"--token-auth-file="+writeFile(t, dir, "tokens", adminToken+",admin,admin,system:masters\n"), "--authorization-mode=RBAC",
		"--service-account-issuer="+c.url, "--service-account-key-file="+cert, "--service-account-signing-key-file="+key)
	require.NoError(t, apiServer.WaitFor(t.Context(), "kube-apiserver", func(ctx context.Context) error {
		return c.call(ctx, http.MethodGet, "/readyz", "", nil)
	}))
	startComponent(t, "kube-controller-manager", "--kubeconfig="+c.kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--service-account-private-key-file="+key, "--root-ca-file="+cert,
		"--controllers=statefulset,deployment,replicaset,garbagecollector,serviceaccount,serviceaccount-token")
	return c
}

func startComponent(t *testing.T, name string, args ...string) *proc.Process {
	t.Helper()
	cmd := exec.Command(condaTool(t, name, "kubernetes-server"), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir}
	process, err := proc.Start(cmd, filepath.Join(cmd.Dir, "log"))
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	return process
}

// call sends YAML as the cluster's administrator, and decodes the answer unless that is nil.
func (c *cluster) call(ctx context.Context, method, path, body string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	request.Header.Set("Content-Type", "application/yaml")
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, bytes.TrimSpace(text))
	case answer == nil:
		return nil
	}
	return json.Unmarshal(text, answer)
}

func get[T any](t *testing.T, c *cluster, path string) T {
	t.Helper()
	var answer T
	require.NoError(t, c.call(t.Context(), http.MethodGet, path, "", &answer))
	return answer
}

func (c *cluster) create(t *testing.T, path, object string) {
	t.Helper()
	require.NoError(t, c.call(t.Context(), http.MethodPost, path, object, nil))
}

func (c *cluster) createSecret(t *testing.T, name string, files map[string]string) {
	t.Helper()
	data, err := json.Marshal(files)
	require.NoError(t, err)
	c.create(t, core+"/secrets", fmt.Sprintf("metadata: {name: %s}\nstringData: %s", name, data))
}

func (c *cluster) secret(t *testing.T, name string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for key, value := range get[struct{ Data map[string][]byte }](t, c, core+"/secrets/"+name).Data {
		files[key] = string(value)
	}
	return files
}

// token has the cluster issue a token of a service account. One that is bound to a pod ends with it.
func (c *cluster) token(t *testing.T, inNamespace, account, audience, boundPod string) string {
	t.Helper()
	request := fmt.Sprintf("spec:\n  audiences: [%q]\n", audience)
	if boundPod != "" {
		request += fmt.Sprintf("  boundObjectRef: {apiVersion: v1, kind: Pod, name: %s}\n", boundPod)
	}
	var answer struct{ Status struct{ Token string } }
	path := "/api/v1/namespaces/" + inNamespace + "/serviceaccounts/" + account + "/token"
	require.NoError(t, c.call(t.Context(), http.MethodPost, path, request, &answer))
	return answer.Status.Token
}
