package install

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
)

const (
	// PluginName is the engine's name in OpenBao's catalog, and so the type of its mounts.
	PluginName = "tenant-pki"
	// Program is the name of the engine's binary in a release.
	Program = "openbao-plugin-secrets-tenant-pki"

	catalogPath = "sys/plugins/catalog/secret/" + PluginName
)

// Plugin is a binary of the engine on this machine.
type Plugin struct{ Path, Version, SHA256 string }

var semanticVersion = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

// OpenPlugin reads a binary, and runs it to learn its version. An empty path stands for the one beside this program.
func OpenPlugin(ctx context.Context, path string) (Plugin, error) {
	if platform.Windows {
		return Plugin{}, fault.Usage("the engine does not run on Windows: run this on OpenBao's machine")
	}
	if path == "" {
		self, err := os.Executable()
		if err != nil {
			return Plugin{}, err
		}
		path = filepath.Join(filepath.Dir(self), Program)
	}
	// A bare name would be looked up in PATH, and so another file might run than the one that is read.
	path, err := filepath.Abs(path)
	if err != nil {
		return Plugin{}, err
	}
	sum, err := FileSHA256(path)
	if err != nil {
		return Plugin{}, fault.Usage("the engine's binary cannot be read: name %s with --plugin: %w", Program, err)
	}
	printed, err := exec.CommandContext(ctx, path, "--version").Output()
	if err != nil {
		return Plugin{}, fault.Usage("%s --version failed: --plugin takes %s, executable and built for this machine: %w",
			path, Program, err)
	}
	version := strings.TrimSpace(string(printed))
	if !semanticVersion.MatchString(version) {
		return Plugin{}, fault.Usage("%s gives the version %.40q, so it is not the engine: name %s with --plugin", path, version, Program)
	}
	return Plugin{Path: path, Version: version, SHA256: sum}, nil
}

// FileSHA256 returns a file's checksum as the catalog spells it.
func FileSHA256(path string) (string, error) {
	content, err := os.ReadFile(path)
	return fmt.Sprintf("%x", sha256.Sum256(content)), err
}

// Command is the name of its file in the plugin directory. Each version has its own, since OpenBao refuses to start a file
// that has changed since it was registered.
func (p Plugin) Command() string { return Program + "-" + p.Version }

// PluginDirectory asks OpenBao for its plugin_directory. The client must be for the root namespace.
func PluginDirectory(ctx context.Context, client *api.Client) (string, error) {
	type configuration struct {
		PluginDirectory string `json:"plugin_directory"`
	}
	config, err := api.Read[configuration](ctx, client, "sys/config/state/sanitized", nil)
	if err != nil {
		return "", fmt.Errorf("%w\nOpenBao does not say where its plugins are: name the directory with --plugin-dir", err)
	}
	if config.PluginDirectory == "" {
		return "", fault.Usage(`OpenBao has no plugin directory: put plugin_directory = "/etc/openbao/plugins" in its configuration, ` +
			"make that directory, and restart it")
	}
	if !filepath.IsAbs(config.PluginDirectory) {
		return "", fault.Usage("OpenBao's plugin_directory is the relative path %q: give the whole path with --plugin-dir",
			config.PluginDirectory)
	}
	return config.PluginDirectory, nil
}

// IsIn reports whether a plugin directory has this binary. It fails if another one has taken its name.
func (p Plugin) IsIn(dir string) (bool, error) {
	path := filepath.Join(dir, p.Command())
	sum, err := FileSHA256(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, fault.Usage("the plugin directory cannot be read: run this as a user that may write there: %w", err)
	case sum != p.SHA256:
		return false, fault.Usage("%s is another build of %s, which a mount may be running: give the new build a version of its own",
			path, p.Version)
	}
	return true, nil
}

// CopyTo puts the binary in a plugin directory, unless it is there. It never replaces a file.
func (p Plugin) CopyTo(dir string) error {
	there, err := p.IsIn(dir)
	if err != nil || there {
		return err
	}
	program, err := os.ReadFile(p.Path)
	if err != nil {
		return err
	}
	// OpenBao runs as a user of its own, so the umask must not narrow the mode.
	err = platform.Replace(filepath.Join(dir, p.Command()), program, 0o755)
	if err != nil {
		return fault.Usage("the plugin directory cannot be written: run this on OpenBao's machine as a user that may write there: %w", err)
	}
	return nil
}

// Registration is an entry of OpenBao's catalog of plugins.
type Registration struct {
	Command string `json:"command"`
	SHA256  string `json:"sha256"`
	Version string `json:"version"`
	// Declarative says that the entry comes from OpenBao's configuration.
	Declarative bool `json:"declarative,omitzero"`
}

// ReadRegistration returns nil if the catalog lacks that version of the engine. The client must be for the root namespace.
func ReadRegistration(ctx context.Context, client *api.Client, version string) (*Registration, error) {
	entry, err := api.Read[Registration](ctx, client, catalogPath, url.Values{"version": {version}})
	if api.CodeOf(err) == api.CodeNotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &entry, nil
}

// IsRegistered reports whether the catalog has this binary. It fails if another one has taken its version.
func (p Plugin) IsRegistered(ctx context.Context, client *api.Client) (bool, error) {
	entry, err := ReadRegistration(ctx, client, p.Version)
	if err != nil || entry == nil {
		return false, err
	}
	if entry.SHA256 != p.SHA256 {
		return false, fault.Usage("OpenBao's catalog has another build of %s, in the file %s, which a mount may be running: "+
			"name that file with --plugin, or give the new build a version of its own", p.Version, entry.Command)
	}
	return true, nil
}

// Register enters the binary in the catalog. The node that answers must have it in its plugin directory.
func (p Plugin) Register(ctx context.Context, client *api.Client) error {
	entry := Registration{Command: p.Command(), SHA256: p.SHA256, Version: p.Version}
	// OpenBao answers a missing file with status 500, which would be tried again to no end.
	_, err := api.Write[struct{}](ctx, client.WithoutRetry(), catalogPath, entry)
	if err != nil && strings.Contains(err.Error(), "no such file") {
		return fault.Usage("OpenBao does not find the plugin: copy %s to its plugin directory on every node, as %s with mode 0755: %v",
			p.Path, p.Command(), err)
	}
	return err
}
