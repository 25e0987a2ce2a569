package checkup

import (
	"context"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/install"
	"github.com/tenantzone/tenantzone/tenantctl/internal/upgrade"
)

const upgradeMend = "as an administrator of OpenBao, run `tenantctl site upgrade --plugin NEW_BINARY`"

// checkPlugin finds a file that OpenBao would refuse to start, while the engine still runs. So the other checks can always go on.
func (c *checkup) checkPlugin(ctx context.Context) bool {
	plugin, err := c.client.WithoutRetry().Plugin(ctx)
	switch {
	case isDenied(err):
		c.note("plugin", Skipped, "", "only the operator can check its file")
		return true
	case err != nil:
		// An engine of v0.1.0 cannot tell of its file.
		plugin, err = upgrade.RegisteredFile(ctx, c.session)
	}
	switch {
	case err != nil:
		c.note("plugin", Warning, "run doctor on OpenBao's machine, with an administrator's token",
			"the engine does not tell whether its file was overwritten, and that cannot be seen from here: %v", err)
	case plugin.FileState == api.FileIntact && plugin.ReadOnly:
		c.fail("plugin", "restart OpenBao, or seal and unseal it",
			"OpenBao could not start the engine at its last unseal, and so refuses the engine's writes")
	case plugin.FileState == api.FileIntact:
		c.pass("plugin", "%s runs from %s, which is intact", plugin.Version, plugin.File)
	default:
		c.fail("plugin", upgradeMend, "the plugin's file %s is %s: the engine runs now, but not after OpenBao restarts or is sealed",
			plugin.File, plugin.FileState)
	}
	return true
}

// explainDeadMount reports whether it has made a finding: that the engine is mounted, but its plugin does not run.
func (c *checkup) explainDeadMount(ctx context.Context, cause error) bool {
	// Unlike sys/mounts, this path is open to any token that may use the mount.
	mount, err := api.Read[install.Mount](ctx, c.client.WithoutRetry(), "sys/internal/ui/mounts/"+c.settings.Mount, nil)
	if err != nil || mount.Type != install.PluginName {
		return false
	}
	plugin, err := upgrade.RegisteredFile(ctx, c.session)
	switch {
	case err == nil && plugin.FileState == api.FileOverwritten:
		c.fail("mount", upgradeMend, "the plugin's file %s is overwritten, so OpenBao refuses to start the engine", plugin.File)
	case err == nil || api.IsTemporary(cause) && !isChecksumFault(cause):
		c.fail("mount", c.reloadMend(), "the engine is mounted at %s, but does not answer: %v", c.settings.Mount, cause)
	default:
		c.fail("mount", upgradeMend, "the engine is mounted at %s, but OpenBao has not started it: "+
			"most likely the plugin's file was overwritten or deleted, which OpenBao's log tells", c.settings.Mount)
	}
	return true
}

// isChecksumFault goes by the words of the plugin library, which reach a caller when OpenBao restarts a plugin that has ended.
func isChecksumFault(err error) bool { return strings.Contains(err.Error(), "checksums did not match") }

func (c *checkup) reloadMend() string {
	return "read OpenBao's log, then run `bao plugin reload -mounts=" + shellQuote(c.settings.Mount) + "`"
}
