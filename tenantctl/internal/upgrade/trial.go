package upgrade

import (
	"cmp"
	"context"
	"errors"
	"net/url"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/install"
)

// trialName is the name in the catalog, and the path of the mount, under which a build is tried.
const trialName = install.PluginName + "-upgrade-trial"

// try has OpenBao start a build on an empty mount, and returns the version that it runs as. It is the only proof: the catalog
// takes a binary that cannot start, and a reload stops the old process before it starts the new one.
func (h host) try(ctx context.Context, build Build) (version string, err error) {
	if err := h.endTrial(ctx); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, h.endTrial(ctx)) }()
	if err := change(ctx, h.root, catalog+trialName, build); err != nil {
		return "", err
	}
	if err := change(ctx, h.client, "sys/mounts/"+trialName, map[string]string{"type": trialName}); err != nil {
		return "", err
	}
	mount, err := install.ReadMount(ctx, h.client, trialName)
	if mount == nil {
		return "", cmp.Or(err, errNotStarted)
	}
	return mount.Version, nil
}

// endTrial also clears up after a run that was killed.
func (h host) endTrial(ctx context.Context) error {
	mount, err := install.ReadMount(ctx, h.client, trialName)
	if err != nil {
		return err
	}
	if mount != nil {
		if mount.Type != trialName {
			return fault.Usage("the upgrade needs the path %s for a moment, and a mount of %s is there: move it", trialName, mount.Type)
		}
		if err := api.Delete(ctx, h.client, "sys/mounts/"+trialName); err != nil {
			return err
		}
	}
	type entry struct{ Name, Version string }
	all, err := api.Read[struct{ Detailed []entry }](ctx, h.root, "sys/plugins/catalog", nil)
	for _, plugin := range all.Detailed {
		if plugin.Name == trialName {
			err = errors.Join(err, api.DeleteWhere(ctx, h.root, catalog+trialName, url.Values{"version": {plugin.Version}}))
		}
	}
	return err
}
