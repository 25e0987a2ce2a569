package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/inventory"
)

func init() { registerSync(newSyncInventoryCommand) }

func newSyncInventoryCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inventory FILE",
		Short: "Publish the hosts of an Ansible inventory",
		Long: `Publishes each host under its inventory name, with the address in its
ansible_host. FILE is YAML, INI, or the output of "ansible-inventory --list";
"-" is standard input. A host without an address keeps what it has.`,
		Example: `  tenantctl sync inventory hosts.ini --certs /etc/tls/hosts
  ansible-inventory -i inventory/ --list | tenantctl sync inventory - --owner production`,
		Args: cobra.ExactArgs(1),
	}
	return a.syncs(cmd, func(_ context.Context, args []string) (syncSource, error) {
		file := inventory.File(args[0])
		path, err := filepath.Abs(args[0])
		if isStream(args[0]) {
			if cmd.Flag("watch").Value.String() == "true" {
				return syncSource{}, fault.Usage("a pipe can be read only once: give --watch a file")
			}
			if cmd.Flag("owner").Value.String() == "" {
				return syncSource{}, fault.Usage("a pipe has no path to tell it from other inventories: give --owner")
			}
		} else if folder, ok := file.VariableFolder(); ok {
			a.progress("%s is not read: if it sets ansible_host, give the output of ansible-inventory --list", folder)
		}
		return syncSource{Source: file, Place: path}, err
	})
}

func isStream(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") || (err == nil && info.Mode()&os.ModeNamedPipe != 0)
}
