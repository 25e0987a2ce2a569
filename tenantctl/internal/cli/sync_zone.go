package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/mirror"
)

func newSyncZoneCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "zone [ZONE]", Args: cobra.MaximumNArgs(1),
		Short: "Mirror one of the site's zones to a provider, or to another DNS server",
		Long: `Mirror one of the site's zones to a provider, or to another DNS server.

The source is ZONE, or else the own zone of --tenant. It is read by transfer,
with the tenant's --key, or with --from and --from-key-file.

The target is --provider, or --server with --key-file. Its closest zone at or
above the source is written, and only at and below the source's name.

Each record gets a TXT marker below _tenantctl, and nothing without one is ever
changed. A source that cannot be read, or has nothing to mirror, deletes nothing.`,
		Example: `  tenantctl sync zone --tenant tdemo --key mirror --provider route53 --watch
  tenantctl sync zone shop.example.org --from 10.20.99.30 --from-key-file peer.key \
      --server 192.0.2.53 --key-file public.key
  tenantctl sync zone shop.example.org --provider cloudflare --withdraw`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var options mirror.Options
	flags := cmd.Flags()
	flags.StringVar(&options.Pool, "pool", "", "`NAME` of the pool whose view is mirrored, for a tenant that has several")
	flags.StringVar(&options.From, "from", "", "the source's server, as `host[:port]` (default: the pool's)")
	flags.StringVar(&options.FromKeyFile, "from-key-file", "", "TSIG key `file` that may transfer the source, in place of --tenant")
	flags.StringVar(&options.Owner, "owner", "", "`ID` in this mirror's markers (default: one for this machine and provider)")
	flags.BoolVar(&options.Private, "private", false, "mirror private addresses too, for a target that is not public")
	flags.IntVar(&options.MaxRecords, "max-records", mirror.DefaultMaxRecords, "the most records to mirror; each also takes a marker")
	flags.BoolVar(&options.AllowEmpty, "allow-empty", false, "take a source that has nothing to mirror at its word")
	flags.BoolVar(&options.Withdraw, "withdraw", false, "remove all that this owner has mirrored of the zone")
	flags.DurationVar(&options.CheckEvery, "check-every", 15*time.Minute, "time between full checks of the target with --watch")
	var rounds roundFlags
	reconciles(a, cmd, &rounds, func(args []string) (reconciler, error) {
		options.Zone = strings.Join(args, "")
		if len(args) > 0 && options.Zone == "" { // An unset shell variable must not choose the tenant's own zone.
			return nil, fault.Usage("ZONE is empty: name the zone, or leave it out")
		}
		return mirror.New(a.session, options)
	})
	cmd.MarkFlagsMutuallyExclusive("withdraw", "watch")
	return cmd
}
