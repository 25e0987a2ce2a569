package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/libvirt"
	"github.com/tenantzone/tenantzone/tenantctl/internal/nat"
)

func init() { registerSync(newLibvirtCommand) }

func newLibvirtCommand(a *app) *cobra.Command {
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
	source := &libvirt.Source{NAT: a.natFilter(cmd, nat.All)}
	flags := cmd.Flags()
	flags.StringVar(&uri, "connect", "", "libvirt's connection `URI` (default: LIBVIRT_DEFAULT_URI, or else qemu:///system)")
	flags.StringSliceVar(&source.Networks, "network", nil, "read only the networks of these `NAMES`")
	flags.BoolVar(&source.EUI64, "eui64", false, "on networks without DHCPv6, publish the IPv6 address that a guest makes from its MAC")

	return a.syncs(cmd, func(context.Context, []string) (syncSource, error) {
		if !flags.Changed("connect") {
			uri = cmp.Or(os.Getenv("LIBVIRT_DEFAULT_URI"), "qemu:///system")
		}
		var err error
		if source.Daemon, err = libvirt.ParseURI(uri); err != nil {
			return syncSource{}, err
		}
		return syncSource{Source: source, Place: source.Daemon.String(), MayBeEmpty: true}, nil
	})
}
