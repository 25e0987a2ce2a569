package siteinit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/install"
)

// ensureMount leaves a mount that exists on the version that it runs, and then needs no binary.
func (p *pass) ensureMount(ctx context.Context) error {
	path := p.session.Settings.Mount
	mount, err := install.ReadMount(ctx, p.client, path)
	switch {
	case api.CodeOf(err) == api.CodePermissionDenied:
		return fmt.Errorf("%w\nsite init takes the token of an administrator of OpenBao: the operator's policy is not enough", err)
	case err != nil:
		return err
	case mount == nil:
		return p.mountEngine(ctx, path)
	case mount.Type != install.PluginName:
		return fault.Usage("%s is a mount of the type %s: name another path with --mount", path, mount.Type)
	}
	p.mounted = true
	if p.Plugin != "" {
		sum, err := install.FileSHA256(p.Plugin)
		if err == nil && sum != mount.RunningSHA256 {
			p.note("The mount runs another binary than %s, and stays on it. `tenantctl site upgrade` moves it.", p.Plugin)
		}
	}
	missing := mount.MissingHeaders()
	if len(missing) == 0 {
		return nil
	}
	step := fmt.Sprintf("allow the response headers %s on %s", strings.Join(missing, ", "), path)
	return p.do(step, func() error { return mount.AllowHeaders(ctx, p.client, path) })
}

func (p *pass) mountEngine(ctx context.Context, path string) error {
	plugin, err := p.ensureRegistered(ctx)
	if err != nil {
		return err
	}
	p.mounted = p.acts
	return p.do("mount the engine at "+path, func() error { return plugin.MountAt(ctx, p.client, path) })
}

// ensureRegistered returns the plugin to mount. One that OpenBao loads by itself needs no binary here.
func (p *pass) ensureRegistered(ctx context.Context) (install.Plugin, error) {
	// The catalog belongs to the root namespace, wherever the mount is.
	settings := p.session.Settings
	settings.Namespace = ""
	rootSession := p.session.With(settings)
	defer rootSession.Close()
	root, err := rootSession.Client()
	if err != nil {
		return install.Plugin{}, err
	}
	if p.Plugin == "" {
		declared, err := install.DeclaredVersion(ctx, root)
		// A token that may not list the catalog can still register a binary.
		if declared != "" || err != nil && api.CodeOf(err) != api.CodePermissionDenied {
			return install.Plugin{Version: declared}, err
		}
	}
	plugin, err := install.OpenPlugin(ctx, p.Plugin)
	if err != nil {
		return plugin, err
	}
	return plugin, p.register(ctx, root, plugin)
}

func (p *pass) register(ctx context.Context, root *api.Client, plugin install.Plugin) error {
	registered, err := plugin.IsRegistered(ctx, root)
	if err != nil || registered {
		return err
	}
	if err := p.ensureCopied(ctx, root, plugin); err != nil {
		return err
	}
	p.note("If OpenBao is a cluster, every node needs %s in its plugin directory.", plugin.Command())
	return p.do("register the plugin "+install.PluginName+" "+plugin.Version, func() error { return plugin.Register(ctx, root) })
}

func (p *pass) ensureCopied(ctx context.Context, root *api.Client, plugin install.Plugin) (err error) {
	dir := p.PluginDir
	if dir == "" {
		dir, err = install.PluginDirectory(ctx, root)
		if err != nil {
			return err
		}
	}
	_, err = os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist) && p.PluginDir == "":
		return nil // OpenBao is on another machine. If the file is not there yet, registering says what to copy.
	case err != nil:
		return fault.Usage("the plugin directory cannot be used: %w", err)
	}
	there, err := plugin.IsIn(dir)
	if err != nil || there {
		return err
	}
	return p.do("write "+filepath.Join(dir, plugin.Command()), func() error { return plugin.CopyTo(dir) })
}

func (p *pass) ensurePolicies(ctx context.Context) error {
	policies := p.policies.ForPeople()
	for _, pool := range p.Pools {
		policies = append(policies, p.policies.ForPool(pool))
	}
	for _, policy := range policies {
		stored, err := install.ReadPolicy(ctx, p.client, policy.Name)
		switch {
		case err != nil:
		case stored == "":
			err = p.do("write the policy "+policy.Name, func() error { return policy.Write(ctx, p.client) })
		case !policy.Is(stored):
			p.note("The policy %s is not the built-in one, and was kept. `tenantctl site upgrade` brings policies up to date.", policy.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
