package install

import (
	"context"
	"slices"

	"github.com/tenantzone/tenantzone/api"
)

// DeclaredVersion returns the newest version of the engine that OpenBao's own configuration declares, as it does for a
// plugin from an OCI image, or "" if there is none. The client must be for the root namespace.
func DeclaredVersion(ctx context.Context, client *api.Client) (string, error) {
	type catalog struct {
		Detailed []struct{ Type, Name, Version string } `json:"detailed"`
	}
	plugins, err := api.Read[catalog](ctx, client, "sys/plugins/catalog", nil)
	if err != nil {
		return "", err
	}
	// OpenBao lists a plugin's versions from the oldest to the newest.
	for _, plugin := range slices.Backward(plugins.Detailed) {
		if plugin.Type != "secret" || plugin.Name != PluginName {
			continue
		}
		entry, err := ReadRegistration(ctx, client, plugin.Version)
		if err != nil {
			return "", err
		}
		if entry != nil && entry.Declarative {
			return entry.Version, nil
		}
	}
	return "", nil
}
