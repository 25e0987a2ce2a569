package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/nat"
)

func init() { register(newSyncCommand) }

func newSyncCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Keep the names of many machines in step with a list of them",
		Long: `Gives each machine of a source its A, AAAA and PTR records, and removes them when
it goes. Each name gets a TXT marker, and nothing that the marker does not list
is ever changed. A source that cannot be read deletes nothing.

delegations does the same for the site's zones, in a parent that is served elsewhere.
zone mirrors one of the site's zones to a provider, or to another DNS server.`,
		Example: "  tenantctl sync inventory hosts.yml --certs /etc/tls/hosts",
	}
	cmd.AddCommand(newSyncInventoryCommand(a), newSyncDnsmasqCommand(a), newSyncLXDCommand(a), newSyncLibvirtCommand(a),
		newSyncDelegationsCommand(a), newSyncZoneCommand(a))
	return cmd
}

func addSyncFlags(cmd *cobra.Command) *syncer.Options {
	options := &syncer.Options{TTL: 60}
	flags := cmd.Flags()
	flags.StringVar(&options.Owner, "owner", "", "`ID` in this reconciler's markers (default: one for this machine and source)")
	flags.Var((*recordTTL)(&options.TTL), "ttl", "TTL of the records, in seconds or as 5m")
	flags.BoolVar(&options.NoPTR, "no-ptr", false, "add no PTR records")
	flags.StringVar(&options.CertDir, "certs", "", "keep a certificate for each host in `DIR`/NAME, and revoke it when the host goes")
	flags.StringVar(&options.Exec, "exec", "", "shell `command` to run when a host's certificate changes")
	return options
}

func addNATFlag(a *app, cmd *cobra.Command, byDefault nat.Families) *nat.Filter {
	filter := &nat.Filter{Wanted: byDefault, Notice: a.session.Progress}
	cmd.Flags().Var(&filter.Wanted, "nat", "which addresses behind NAT to publish: none, ipv4, ipv6 or all")
	return filter
}

// roundFlags are the flags that every subcommand of sync has.
type roundFlags struct {
	watch    bool
	interval time.Duration
}

// syncFlags are those of a subcommand that publishes hosts.
type syncFlags struct {
	*syncer.Options
	roundFlags
}

// syncs makes cmd publish the source that open returns. open must not need the source to be there, since --watch waits for it.
func syncs(a *app, cmd *cobra.Command, open func(args []string, flags syncFlags) (syncer.Source, error)) *cobra.Command {
	flags := syncFlags{Options: addSyncFlags(cmd)}
	cmd.Flags().BoolVar(&flags.AllowEmpty, "allow-empty", false, "take a source that lists no hosts at its word")
	return reconciles(a, cmd, &flags.roundFlags, func(args []string) (reconciler, error) {
		source, err := open(args, flags)
		if err != nil {
			return nil, err
		}
		return syncer.New(a.session, source, *flags.Options)
	})
}

type reconciler interface {
	Round(context.Context) syncer.Result
	Watch(context.Context, syncer.WatchOptions) error
}

// reconciles makes cmd run one round of the reconciler that open returns, or with --watch many.
func reconciles(a *app, cmd *cobra.Command, flags *roundFlags, open func(args []string) (reconciler, error)) *cobra.Command {
	cmd.Flags().BoolVar(&flags.watch, "watch", false, "keep running, and follow the source; SIGHUP starts a round")
	cmd.Flags().DurationVar(&flags.interval, "interval", 10*time.Second, "time between rounds with --watch")
	a.writes(cmd)
	a.waits(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.interval < 100*time.Millisecond {
			return fault.Usage("--interval %s is too short: give 100ms or more", flags.interval)
		}
		s, err := open(args)
		if err != nil {
			return err
		}
		ctx := cmd.Context()
		if !flags.watch {
			return reportOnlyRound(a, s.Round(ctx))
		}
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		defer signal.Stop(hangups)
		return s.Watch(ctx, syncer.WatchOptions{Interval: flags.interval, Signals: hangups, Report: func(round syncer.Result) {
			if round.Changed() || (a.json && ctx.Err() == nil) {
				_ = reportRound(a, round) // A full disk or a closed pipe is no reason to stop publishing.
			}
		}})
	}
	return cmd
}

type syncResult struct {
	outcome
	syncer.Result
	Error string     `json:"error,omitempty"`
	Code  fault.Kind `json:"code,omitempty"`
}

func (r syncResult) Text() string {
	if r.Error != "" && !r.Result.Changed() {
		return ""
	}
	var text strings.Builder
	for _, c := range r.Changes {
		fmt.Fprintln(&text, c)
	}
	for _, c := range r.Certificates {
		fmt.Fprintln(&text, c.Action, "the certificate of", c.Name, "in", c.Directory)
	}
	return text.String() + r.summary()
}

func reportRound(a *app, round syncer.Result) error {
	result := syncResult{outcome: a.outcome(round.Changed()), Result: round}
	if err := round.Err(); err != nil {
		result.Error, result.Code = err.Error(), fault.KindOf(err)
	}
	return a.report(result)
}

// reportOnlyRound also prints the round's notes, and returns its error for the exit code.
func reportOnlyRound(a *app, round syncer.Result) error {
	for _, line := range round.Notes() {
		a.progress("%s", line)
	}
	return cmp.Or(reportRound(a, round), round.Err())
}
