package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/reconcile"
)

func init() { register(newSyncCommand) }

var syncCommands []func(*app) *cobra.Command

// registerSync adds a subcommand of sync.
func registerSync(command func(*app) *cobra.Command) { syncCommands = append(syncCommands, command) }

func newSyncCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Keep the names of many machines in step with a list of them",
		Long: `Gives each machine of a source its A, AAAA and PTR records, and removes them when
it goes. Each name gets a TXT marker, and nothing that the marker does not list
is ever changed. A source that cannot be read deletes nothing.`,
		Example: "  tenantctl sync inventory hosts.yml --certs /etc/tls/hosts",
	}
	for _, command := range syncCommands {
		cmd.AddCommand(command(a))
	}
	return cmd
}

// syncSource is a source, and what a reconciler must know about it.
type syncSource struct {
	reconcile.Source
	// Place tells two sources of one kind on one machine apart.
	Place string
	// MayBeEmpty says that no hosts is an answer to trust, and not a sign of a mishap.
	MayBeEmpty bool
	// Under, if set, is the name that the hosts' names are relative to.
	Under string
}

type syncOptions struct {
	owner, certs, exec string
	ttl                recordTTL
	noPTR, allowEmpty  bool
}

func (o *syncOptions) addFlags(cmd *cobra.Command) {
	o.ttl = 60
	cmd.Flags().StringVar(&o.owner, "owner", "", "`ID` in this reconciler's markers (default: one for this machine and source)")
	cmd.Flags().Var(&o.ttl, "ttl", "TTL of the records, in seconds or as 5m")
	cmd.Flags().BoolVar(&o.noPTR, "no-ptr", false, "add no PTR records")
	cmd.Flags().StringVar(&o.certs, "certs", "", "keep a certificate for each host in `DIR`/NAME, and revoke it when the host goes")
	cmd.Flags().StringVar(&o.exec, "exec", "", "shell `command` to run when a host's certificate changes")
}

// syncs makes cmd reconcile the source that open returns. open must not need the source to be there.
func (a *app) syncs(cmd *cobra.Command, open func(ctx context.Context, args []string) (syncSource, error)) *cobra.Command {
	var (
		options  syncOptions
		watch    bool
		interval time.Duration
	)
	options.addFlags(cmd)
	cmd.Flags().BoolVar(&options.allowEmpty, "allow-empty", false, "take a source that lists no hosts at its word")
	cmd.Flags().BoolVar(&watch, "watch", false, "keep running, and follow the source; SIGHUP starts a round")
	cmd.Flags().DurationVar(&interval, "interval", 10*time.Second, "time between rounds with --watch")
	a.writes(cmd)
	a.waits(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if interval < 100*time.Millisecond {
			return fault.Usage("--interval %s is too short: give 100ms or more", interval)
		}
		ctx := cmd.Context()
		source, err := open(ctx, args)
		if err != nil {
			return err
		}
		s, err := a.newSyncer(cmd.Name(), options, source)
		if err != nil {
			return err
		}
		if watch {
			return s.watch(ctx, interval)
		}
		return s.finish(s.round(ctx))
	}
	return cmd
}

// syncOwner returns the owner that was given, or else the default. A source that is
// published in two zones has two, so that neither run takes the other's names for stale.
func (a *app) syncOwner(given, kind, place string) (string, error) {
	if given != "" {
		return given, reconcile.CheckOwner(given)
	}
	if len(a.settings.Zones) > 0 {
		place += "\n" + strings.ToLower(strings.TrimSuffix(a.settings.Zones[0], "."))
	}
	return reconcile.DefaultOwner(kind, place)
}
