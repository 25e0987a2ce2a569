package stack

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/openbao/openbao/api/v2"
)

// PluginName is the plugin's name in the catalog, and the mount that the policies in deploy/ are written for.
const PluginName = "tenant-pki"

// Host is an initialized, unsealed server with AppRole enabled.
type Host struct {
	*Node
	// Root holds the root token: for setting up, and for sealing.
	Root *Client
	// UnsealKey is the only key share.
	UnsealKey string
	// PluginVersion is set by RegisterPlugin.
	PluginVersion string
}

// StartHost starts the program binary as a server with its files under dir, and registers the plugin.
func StartHost(ctx context.Context, binary, dir string) (*Host, error) {
	h, err := StartBareHost(ctx, binary, dir)
	if err != nil {
		return nil, err
	}
	if err := h.RegisterPlugin(ctx); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// StartBareHost is StartHost without the plugin: the host as an operator has it before installing Tenantzone.
func StartBareHost(ctx context.Context, binary, dir string) (*Host, error) {
	node, err := StartNode(ctx, binary, dir)
	if err != nil {
		return nil, err
	}
	h := &Host{Node: node}
	if err := h.initialize(ctx); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

func (h *Host) initialize(ctx context.Context) error {
	keys, err := h.anonymous.API.Sys().InitWithContext(ctx, &api.InitRequest{SecretShares: 1, SecretThreshold: 1})
	if err != nil {
		return fmt.Errorf("initializing the host: %w", err)
	}
	h.UnsealKey = keys.KeysB64[0]
	if h.Root, err = NewClient(h.Addr, "", keys.RootToken); err != nil {
		return err
	}
	if err := h.Unseal(ctx); err != nil {
		return err
	}
	_, err = h.Root.Write(ctx, "sys/auth/approle", Fields{"type": "approle"})
	return err
}

var semver = regexp.MustCompile(`v\d+\.\d+\.\d+\S*`)

// RegisterPlugin copies the built plugin into the plugin directory, and registers it by SHA-256 and version.
func (h *Host) RegisterPlugin(ctx context.Context) error {
	built, err := Binary(PluginBinary)
	if err != nil {
		return err
	}
	printed, err := exec.CommandContext(ctx, built, "--version").Output()
	if err != nil {
		return fmt.Errorf("%s --version: %w", built, err)
	}
	if h.PluginVersion = string(semver.Find(printed)); h.PluginVersion == "" {
		return fmt.Errorf("%s --version printed no version: %q", built, printed)
	}
	program, err := os.ReadFile(built)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(h.PluginDir, PluginBinary), program, 0o700); err != nil {
		return err
	}
	_, err = h.Root.Write(ctx, "sys/plugins/catalog/secret/"+PluginName, Fields{
		"command": PluginBinary,
		"sha256":  fmt.Sprintf("%x", sha256.Sum256(program)),
		"version": h.PluginVersion,
	})
	return err
}

// Mount mounts the registered version of the engine.
func (h *Host) Mount(ctx context.Context, path string) error {
	_, err := h.Root.Write(ctx, "sys/mounts/"+path, Fields{"type": PluginName, "config": Fields{"plugin_version": h.PluginVersion}})
	return err
}

// Seal seals the host, which keeps running.
func (h *Host) Seal(ctx context.Context) error { return h.Root.API.Sys().SealWithContext(ctx) }

// Unseal unseals the host and waits until it serves.
func (h *Host) Unseal(ctx context.Context) error {
	if _, err := h.anonymous.API.Sys().UnsealWithContext(ctx, h.UnsealKey); err != nil {
		return fmt.Errorf("unsealing: %w", err)
	}
	return h.waitActive(ctx)
}

// Restart kills the host and its plugins with SIGKILL, starts it again and unseals it.
func (h *Host) Restart(ctx context.Context) error {
	h.Process.Kill()
	if err := h.Start(ctx); err != nil {
		return err
	}
	return h.Unseal(ctx)
}

// LoadPolicy installs deploy/policies/<role>.hcl for a mount, and returns its name: <mount>-<role>.
func (h *Host) LoadPolicy(ctx context.Context, mount, role string) (string, error) {
	repo, err := Repo()
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(filepath.Join(repo, "deploy", "policies", role+".hcl"))
	if err != nil {
		return "", err
	}
	name := mount + "-" + role
	rules := strings.ReplaceAll(string(text), PluginName+"/", mount+"/")
	return name, h.Root.API.Sys().PutPolicyWithContext(ctx, name, rules)
}
