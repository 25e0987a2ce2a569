package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/libvirt"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/nat"
)

func newSyncLibvirtCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "libvirt", Args: cobra.NoArgs,
		Short: "Publish the domains of libvirt, and so of kcli",
		Long: `Publish each domain of libvirt under its own name, with the addresses that
libvirt's networks have leased or reserved for its MACs, and their PTRs.

Networks behind NAT count unless --nat says otherwise, because libvirt and kcli
make no other kind by default.`,
		Example: `  tenantctl sync libvirt --watch
  tenantctl sync libvirt --connect qemu+ssh://admin@kvm1/system --nat none`,
	}
	var uri string
	source := &libvirt.Source{NAT: addNATFlag(a, cmd, nat.All)}
	flags := cmd.Flags()
	flags.StringVar(&uri, "connect", "", "libvirt's connection `URI` (default: LIBVIRT_DEFAULT_URI, or else qemu:///system)")
	flags.StringSliceVar(&source.Networks, "network", nil, "read only the networks of these `NAMES`")
	flags.BoolVar(&source.EUI64, "eui64", false, "on networks without DHCPv6, publish the IPv6 address that a guest makes from its MAC")

	return syncs(a, cmd, func([]string, syncFlags) (syncer.Source, error) {
		if !flags.Changed("connect") {
			uri = cmp.Or(os.Getenv("LIBVIRT_DEFAULT_URI"), "qemu:///system")
		}
		daemon, err := libvirt.ParseURI(uri)
		source.Daemon = daemon
		return source, err
	})
}
