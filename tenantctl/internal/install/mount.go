package install

import (
	"context"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
)

// acmeHeaders are those that OpenBao strips from the engine's answers, unless the mount allows them.
var acmeHeaders = []string{"Replay-Nonce", "Link", "Location", "Retry-After"}

// Mount is a secrets engine's entry in OpenBao's table of mounts.
type Mount struct {
	Type string `json:"type"`
	// Version is the one that it is to run. RunningVersion differs from it until the plugin is reloaded.
	Version        string `json:"plugin_version"`
	RunningVersion string `json:"running_plugin_version"`
	RunningSHA256  string `json:"running_sha256"`
	Config         struct {
		Headers []string `json:"allowed_response_headers"`
	} `json:"config"`
}

// mountConfig is what can be set both when a mount is made and when it is tuned.
type mountConfig struct {
	Version string   `json:"plugin_version,omitzero"`
	Headers []string `json:"allowed_response_headers"`
}

// ReadMount returns nil if nothing is mounted at the path.
func ReadMount(ctx context.Context, client *api.Client, path string) (*Mount, error) {
	mounts, err := api.Read[map[string]*Mount](ctx, client, "sys/mounts", nil)
	return mounts[path+"/"], err
}

// MountAt mounts this version of the engine, with the headers that ACME needs.
func (p Plugin) MountAt(ctx context.Context, client *api.Client, path string) error {
	type request struct {
		Type   string      `json:"type"`
		Config mountConfig `json:"config"`
	}
	_, err := api.Write[struct{}](ctx, client, "sys/mounts/"+path, request{PluginName, mountConfig{p.Version, acmeHeaders}})
	return err
}

// MissingHeaders returns those that ACME needs, and the mount does not allow.
func (m Mount) MissingHeaders() []string {
	return slices.DeleteFunc(slices.Clone(acmeHeaders), func(needed string) bool {
		return slices.ContainsFunc(m.Config.Headers, func(allowed string) bool { return strings.EqualFold(allowed, needed) })
	})
}

// AllowHeaders adds the missing headers to those that the mount at the path allows.
func (m Mount) AllowHeaders(ctx context.Context, client *api.Client, path string) error {
	tuning := mountConfig{Headers: slices.Concat(m.Config.Headers, m.MissingHeaders())}
	_, err := api.Write[struct{}](ctx, client, "sys/mounts/"+path+"/tune", tuning)
	return err
}
