package build_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/host"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// startRegistry returns the address of an empty registry.
func startRegistry(t *testing.T) string {
	dir, address := t.TempDir(), stacktest.Port(t).V4().String()
	write(t, dir, "config.yml", fmt.Sprintf("{version: 0.1, storage: {filesystem: {rootdirectory: %q}}, http: {addr: %q}}", dir, address))
	cmd := exec.Command(stacktest.Tool(t, "docker-registry", "docker-registry"), "serve", filepath.Join(dir, "config.yml"))
	registry, err := proc.Start(cmd, filepath.Join(dir, "log"))
	require.NoError(t, err)
	t.Cleanup(registry.Stop)
	require.NoError(t, registry.WaitFor(t.Context(), "the registry to listen", func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
	return address
}

// container is an image that was pulled and unpacked.
type container struct {
	root   string
	Config struct {
		User            string
		Entrypoint, Env []string
	}
}

func pull(t *testing.T, registry, name string) container {
	c, blobs := container{root: t.TempDir()}, t.TempDir()
	require.NoError(t, os.Chmod(c.root, 0o755))
	run(t, blobs, "skopeo", "copy", "--src-tls-verify=false", "docker://"+registry+"/tenantzone/"+name+":v"+distVersion, "dir:"+blobs)
	require.NoError(t, json.Unmarshal([]byte(run(t, blobs, "skopeo", "inspect", "--config", "dir:"+blobs)), &c))
	for _, layer := range strings.Fields(run(t, blobs, "jq", "-r", `.layers[].digest | ltrimstr("sha256:")`, "manifest.json")) {
		run(t, blobs, "tar", "-xpzf", layer, "-C", c.root)
	}
	return c
}

// command runs the entry point as a runtime would: as the image's user, among the image's files, with a volume at /mnt.
func (c container) command(volume string) []string {
	const script = `mkdir -p "$1/mnt" && mount --bind "$2" "$1/mnt" && shift 2 && exec env "$@"`
	chroot, _ := exec.LookPath("chroot") // The image's PATH would not lead to it.
	return slices.Concat([]string{"unshare", "--mount", "sh", "-c", script, "sh", c.root, volume}, c.Config.Env,
		[]string{chroot, "--userspec=" + c.Config.User, c.root}, c.Config.Entrypoint)
}

// doMainJobInContainers gives tenantctl no binary of the engine.
func doMainJobInContainers(t *testing.T, registry string, h *stack.Host) {
	tenantctl, dnsServer, volume := pull(t, registry, "tenantctl"), pull(t, registry, "coredns"), t.TempDir()
	require.NoError(t, os.Chown(volume, 65532, 65532))
	require.NoError(t, os.Chmod(volume, 0o700))
	for _, c := range []container{tenantctl, dnsServer} {
		assert.Equal(t, "65532:65532", c.Config.User)
		assert.Greater(t, strings.Count(read(t, c.root, "etc/ssl/certs/ca-certificates.crt"), "BEGIN CERTIFICATE"), 50)
	}
	installation{
		tenantctl: tenantctl.command(volume), dnsServer: dnsServer.command(volume),
		root: volume, seenRoot: "/mnt", dataDir: "/var/lib/tenantzone",
	}.doMainJob(t, h)
	assert.NotEmpty(t, glob(t, dnsServer.root, "var/lib/tenantzone/*"))
	assert.NotEmpty(t, glob(t, tenantctl.root, "var/lib/tenantctl/certs/*.json"))
}

func TestTheImagesDoTheMainJobFromARegistry(t *testing.T) {
	needRoot(t)
	stacktest.Tool(t, "skopeo", "skopeo")
	checkout, registry := filepath.Dir(realDist(t)), startRegistry(t)
	// Told that it is not root, skopeo keeps its cache in XDG_DATA_HOME, and not in /var/lib.
	t.Setenv("_CONTAINERS_ROOTLESS_UID", "1")
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	t.Setenv("REGISTRY_AUTH_FILE", filepath.Join(t.TempDir(), "auth.json"))
	run(t, checkout, makeTool(t), "push", "VERSION=v"+distVersion, "REGISTRY="+registry, "PUSHFLAGS=--dest-tls-verify=false")
	engine := pull(t, registry, stack.PluginBinary)

	t.Run("under the names that the chart gives", func(t *testing.T) {
		helm := stacktest.Tool(t, "helm", "none, but conda-forge has kubernetes-helm")
		manifests := run(t, repo, helm, "template", "deploy/helm/tenantzone",
			"--set", "image.registry="+registry+",image.tag=v"+distVersion+",openbao.addresses={https://bao.example.net}",
			"--set", "console.enabled=true,console.url=https://console.example.net,console.tlsSecret=tls")
		images := regexp.MustCompile(`(?m)^ +image: "(.+)"$`).FindAllStringSubmatch(manifests, -1)
		require.Len(t, images, 2)
		for _, image := range images {
			run(t, repo, "skopeo", "inspect", "--raw", "--tls-verify=false", "docker://"+image[1])
		}
	})
	t.Run("with the engine registered by hand", func(t *testing.T) {
		t.Setenv("TENANTZONE_BIN", engine.root)
		h := stacktest.OwnHost(t)
		require.NoError(t, h.Mount(t.Context(), stack.PluginName))
		doMainJobInContainers(t, registry, h)
	})
	t.Run("with the engine loaded by OpenBao", func(t *testing.T) {
		if stacktest.HostBinary(t).Kind == host.Vault {
			t.Skip("Vault cannot load a plugin from an image")
		}
		sum, _, _ := strings.Cut(run(t, engine.root, "sha256sum", stack.PluginBinary), " ")
		declaration := strings.NewReplacer("registry.example.net", registry, "v0.2.0", "v"+distVersion, "CHECKSUM", sum).
			Replace(stacktest.Recipes(t, "guides/install.md", "### The engine from an image", "hcl")[0])
		h := bareHost(t)
		dir := filepath.Dir(h.PluginDir)
		write(t, dir, "server.hcl", read(t, dir, "server.hcl")+declaration)
		require.NoError(t, h.Restart(t.Context()))

		doMainJobInContainers(t, registry, h)
		mount, err := h.Root.API.Sys().ListMountsWithContext(t.Context())
		require.NoError(t, err)
		assert.Equal(t, sum, mount[stack.PluginName+"/"].RunningSha256)
	})
}
