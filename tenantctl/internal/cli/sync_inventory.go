package cli

import (
	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/file"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/inventory"
)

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
	return syncs(a, cmd, func(args []string, flags syncFlags) (syncer.Source, error) {
		if file.IsPipe(args[0]) && flags.watch {
			return nil, fault.Usage("a pipe can be read only once: give --watch a file")
		}
		if file.IsPipe(args[0]) && flags.Owner == "" {
			return nil, fault.Usage("a pipe has no path to tell it from other inventories: give --owner")
		}
		source, err := inventory.NewSource(args[0])
		if folder, ok := source.VariableFolder(); ok {
			a.progress("%s is not read: if it sets ansible_host, give the output of ansible-inventory --list", folder)
		}
		return source, err
	})
}
