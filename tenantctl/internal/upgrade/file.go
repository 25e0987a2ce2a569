package upgrade

import (
	"context"
	"path/filepath"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/install"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// RegisteredFile compares the file that the mount would start from with its checksum in the catalog. It needs no running
// engine, but an administrator's token, and it must run on OpenBao's machine.
func RegisteredFile(ctx context.Context, s *session.Session) (api.Plugin, error) {
	h, err := newHost(s)
	if err != nil {
		return api.Plugin{}, err
	}
	defer h.close()
	mount, err := h.readMount(ctx)
	if err != nil {
		return api.Plugin{}, err
	}
	build, err := h.registered(ctx, mount.Version)
	if err != nil {
		return api.Plugin{}, err
	}
	return h.registeredFile(ctx, build, "")
}

// registeredFile fails for a file that is not there, since that may only mean that OpenBao runs on another machine.
func (h host) registeredFile(ctx context.Context, build Build, dir string) (api.Plugin, error) {
	dir, err := h.pluginDirectory(ctx, dir)
	if err != nil {
		return api.Plugin{}, err
	}
	plugin := api.Plugin{Version: build.Version, File: filepath.Join(dir, build.Command), FileState: api.FileIntact}
	sum, err := install.FileSHA256(plugin.File)
	if err != nil {
		return api.Plugin{}, err
	}
	if sum != build.SHA256 {
		plugin.FileState = api.FileOverwritten
	}
	return plugin, nil
}

func (h host) pluginDirectory(ctx context.Context, given string) (string, error) {
	if given != "" {
		return given, nil
	}
	return install.PluginDirectory(ctx, h.root)
}
