package upgrade

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/backoff"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/install"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

const catalog = "sys/plugins/catalog/secret/"

// host is OpenBao, as far as it runs one mount of the engine.
type host struct {
	session *session.Session
	mount   string
	client  *api.Client
	// root is for the root namespace, which alone has the catalog.
	root  *api.Client
	close func()
}

func newHost(s *session.Session) (host, error) {
	client, err := s.Client()
	h := host{session: s, mount: strings.Trim(s.Settings.Mount, "/"), client: client, root: client, close: func() {}}
	if err != nil || s.Settings.Namespace == "" {
		return h, err
	}
	settings := s.Settings
	settings.Namespace = ""
	root := s.With(settings)
	h.close = root.Close
	h.root, err = root.Client()
	return h, err
}

// Build is a binary of the engine, as the catalog has it.
type Build struct {
	Version string `json:"version"`
	// Command is the name of its file in the plugin directory.
	Command string   `json:"command"`
	SHA256  string   `json:"sha256"`
	Args    []string `json:"args,omitempty"`
	// Declarative marks an entry that OpenBao makes from its own configuration.
	Declarative bool `json:"declarative,omitempty"`
}

func (b Build) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s (%.8s)", b.Version, b.SHA256))
}

func (b Build) is(other Build) bool {
	return b.Version == other.Version && b.Command == other.Command && b.SHA256 == other.SHA256
}

// registered returns the zero Build if the catalog lacks the version. An empty version is the entry that has none.
func (h host) registered(ctx context.Context, version string) (Build, error) {
	build, err := api.Read[Build](ctx, h.root, catalog+install.PluginName, url.Values{"version": {version}})
	if api.CodeOf(err) == api.CodeNotFound {
		return Build{}, nil
	}
	return build, err
}

// change sends a write once, because OpenBao answers a plugin that cannot start with status 500, which would be tried again.
func change[Body any](ctx context.Context, client *api.Client, path string, body Body) error {
	_, err := api.Write[struct{}](ctx, client.WithoutRetry(), path, body)
	return err
}

func (h host) readMount(ctx context.Context) (install.Mount, error) {
	mount, err := install.ReadMount(ctx, h.client, h.mount)
	switch {
	case err != nil:
		return install.Mount{}, err
	case mount == nil:
		return install.Mount{}, fault.Usage("nothing is mounted at %s: name the engine with --mount, or run `tenantctl site init`", h.mount)
	case mount.Type != install.PluginName:
		return install.Mount{}, fault.Usage("%s is a mount of %s, not of %s: check --mount", h.mount, mount.Type, install.PluginName)
	}
	return *mount, nil
}

// countNodes fails on a standby, whose table of mounts tells of its own plugins, and not of those that serve requests.
func (h host) countNodes(ctx context.Context) (int, error) {
	reply, err := api.Fetch(ctx, h.root, "sys/leader")
	if err != nil {
		return 0, err
	}
	var leader struct {
		Clustered bool   `json:"ha_enabled"`
		IsSelf    bool   `json:"is_self"`
		Address   string `json:"leader_address"`
	}
	if err := json.Unmarshal(reply.Body, &leader); err != nil {
		return 0, fmt.Errorf("what answers at %s is not OpenBao: %w", h.session.Settings.Addr, err)
	}
	if !leader.Clustered {
		return 1, nil
	}
	if !leader.IsSelf {
		return 0, fault.Usage("%s is a standby: name the active node, with --addr %s", h.session.Settings.Addr, leader.Address)
	}
	status, err := api.Read[struct{ Nodes []struct{} }](ctx, h.root, "sys/ha-status", nil)
	return len(status.Nodes), err
}

// checkAnswers has the engine read its settings, its tenants and its CA. A mount that has none of them yet passes.
func (h host) checkAnswers(ctx context.Context) error {
	// A large site may take longer to load than one request waits.
	isSilent := func(err error) bool { return api.CodeOf(err) == api.CodeUnreachable }
	return backoff.Retry(ctx, max(h.session.Settings.Timeout, time.Minute), isSilent, nil, func() error {
		for _, path := range []string{"config", "tenants", "issuers"} {
			var query url.Values
			if path != "config" {
				query = url.Values{"list": {"true"}}
			}
			_, err := api.Read[struct{}](ctx, h.client.WithoutRetry(), h.client.Path(path), query)
			if api.CodeOf(err) == api.CodeNotMounted {
				return errNotStarted
			}
			if err != nil && api.CodeOf(err) != api.CodeNotFound {
				return err
			}
		}
		return nil
	})
}

var errNotStarted = errors.New("OpenBao has not started the plugin")

// checkRuns returns nil if the mount runs the build, from a file that is intact, and answers.
func (h host) checkRuns(ctx context.Context, build Build) error {
	if err := h.checkAnswers(ctx); err != nil {
		return err
	}
	mount, err := h.readMount(ctx)
	if err != nil {
		return err
	}
	if mount.RunningSHA256 != build.SHA256 {
		return fmt.Errorf("the mount runs %s", Build{Version: mount.RunningVersion, SHA256: mount.RunningSHA256})
	}
	// An engine of v0.1.0 cannot tell of its file.
	plugin, err := h.client.WithoutRetry().Plugin(ctx)
	if err == nil && plugin.FileState != api.FileIntact {
		return fmt.Errorf("%s is %s", plugin.File, plugin.FileState)
	}
	return nil
}

// run makes the mount run a build that can start, and does only the steps that are still needed. OpenBao may restart
// between any two: the catalog and the mount then name a binary that works.
func (h host) run(ctx context.Context, build Build) error {
	entry, err := h.registered(ctx, build.Version)
	if err != nil {
		return err
	}
	if !entry.is(build) {
		if err := change(ctx, h.root, catalog+install.PluginName, build); err != nil {
			return err
		}
	}
	mount, err := h.readMount(ctx)
	if err != nil {
		return err
	}
	if mount.Version != build.Version {
		if err := change(ctx, h.client, "sys/mounts/"+h.mount+"/tune", map[string]string{"plugin_version": build.Version}); err != nil {
			return err
		}
	}
	if mount.RunningVersion == build.Version && h.checkRuns(ctx, build) == nil {
		return nil
	}
	if err := change(ctx, h.client, "sys/plugins/reload/backend", map[string][]string{"mounts": {h.mount}}); err != nil {
		return err
	}
	return h.checkRuns(ctx, build)
}
