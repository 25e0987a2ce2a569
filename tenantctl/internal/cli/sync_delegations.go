package cli

import (
	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/delegations"
)

func newSyncDelegationsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delegations [PARENT...]",
		Short: "Keep the NS, DS and glue records in parent zones that are served elsewhere",
		Long: `Keep the NS, DS and glue records in parent zones that are served elsewhere.

The engine lists the records, so this needs a login that may read delegations.
--server is the parents' primary, and --key-file a key that may update and
transfer them. For parents at a service, give --provider in place of both.
Without PARENT, they are the zones of --zone.

Each record gets a TXT marker below _tenantctl in its parent, and nothing
without one is ever changed. A listing that fails or may be short deletes nothing.`,
		Example: `  tenantctl sync delegations mobile.example.net 20.10.in-addr.arpa \
      --server 10.20.99.10 --key-file parent.key --watch
  tenantctl sync delegations example.net --provider route53`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var options delegations.Options
	flags := cmd.Flags()
	flags.StringVar(&options.Owner, "owner", "", "`ID` in this reconciler's markers (default: one for this machine, engine and pool)")
	flags.StringVar(&options.Pool, "pool", "", "delegate only the zones of the pool `NAME`, to its servers (default: each to its first)")
	flags.BoolVar(&options.NoGlue, "no-glue", false, "add no addresses for the name servers")
	flags.BoolVar(&options.AllowEmpty, "allow-empty", false, "take an engine that lists no zones at its word")
	flags.BoolVar(&options.Force, "force", false, "remove what the engine does not list, even if its listing may be short")
	var rounds roundFlags
	reconciles(a, cmd, &rounds, func(args []string) (reconciler, error) {
		if len(args) > 0 {
			a.session.Settings.Zones = args
		}
		return delegations.New(a.session, options)
	})
	cmd.MarkFlagsMutuallyExclusive("force", "watch")
	return cmd
}
