package cli

import (
	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/lxd"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/nat"
)

func newSyncLXDCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "lxd", Aliases: []string{"incus"}, Args: cobra.NoArgs,
		Short: "Publish the instances of LXD or Incus",
		Long: `Publish the instances, gateways and uplinks of one project of LXD or Incus, with
their PTRs. An instance gets its own name, never one that its guest chose.

Without --socket or --url, the daemon is the one that LXD_SOCKET, LXD_DIR,
INCUS_SOCKET or INCUS_DIR names, or else the one at a usual path.`,
		Example: `  tenantctl sync lxd --watch
  tenantctl sync incus --project lab --network labbr0 --nat ipv4 --dry-run
  tenantctl sync lxd --url https://lxd1.example.net:8443 \
      --client-cert client.crt --client-key client.key --server-cert server.crt`,
	}
	var socket, address string
	var files lxd.Files
	source := &lxd.Source{NAT: addNATFlag(a, cmd, nat.None)}
	flags := cmd.Flags()
	flags.StringVar(&socket, "socket", "", "the daemon's unix socket, a `PATH`")
	flags.StringVar(&address, "url", "", "a remote daemon's https `URL`")
	flags.StringVar(&files.ClientCert, "client-cert", "", "with --url, a certificate `FILE` that the daemon trusts")
	flags.StringVar(&files.ClientKey, "client-key", "", "with --url, that certificate's key `FILE`")
	flags.StringVar(&files.ServerCert, "server-cert", "",
		"with --url, accept only the daemon's certificate in `FILE` (default: trust the system's CAs)")
	flags.StringVar(&source.Project, "project", "default", "the project's `NAME`")
	flags.StringSliceVar(&source.Networks, "network", nil, "read only the networks of these `NAMES`")
	cmd.MarkFlagsMutuallyExclusive("socket", "url")

	return syncs(a, cmd, func([]string, syncFlags) (syncer.Source, error) {
		// An unset shell variable must not choose another daemon or project.
		for _, name := range []string{"socket", "url", "project"} {
			if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
				return nil, fault.Usage("--%s is empty", name)
			}
		}
		client, err := lxd.NewClient(socket, address, files)
		source.Client = client
		return source, err
	})
}
