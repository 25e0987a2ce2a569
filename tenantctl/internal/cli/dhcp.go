package cli

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/dnsmasq"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/reconcile"
)

// dnsmasq runs one script at a time. So an event gets little time, and in an outage only a short probe.
const (
	dhcpLimit    = 10 * time.Second
	dhcpPatience = 2 * time.Second
	dhcpProbe    = time.Second
	dhcpOutage   = time.Minute
)

func init() {
	register(newDHCPCommand)
	registerSync(newSyncDnsmasqCommand)
	rewriteArgs = dhcpArgs
}

// dhcpArgs turns --dhcp-script, and a call by dnsmasq itself, into the command.
func dhcpArgs(args []string) []string {
	for i, arg := range args {
		if arg == "--" || dnsmasq.IsCall(args[i:]) {
			break
		}
		if arg == "--dhcp-script" {
			return slices.Concat([]string{"dhcp-script"}, args[:i], args[i+1:])
		}
	}
	if dnsmasq.IsCall(args) || isNewDHCPAction(args) {
		return append([]string{"dhcp-script"}, args...)
	}
	return args
}

// isNewDHCPAction reports a word from dnsmasq that is neither a known action nor a command that a wrapper runs.
func isNewDHCPAction(args []string) bool {
	fromDnsmasq := slices.ContainsFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "DNSMASQ_") })
	if !fromDnsmasq || len(args) == 0 || strings.IndexAny(args[0], "-_") == 0 || args[0] == "help" || args[0] == "completion" {
		return false
	}
	root := newRoot(&app{}, "")
	found, _, _ := root.Find(args[:1])
	return found == root
}

func newDHCPCommand(a *app) *cobra.Command {
	var options syncOptions
	cmd := &cobra.Command{
		Use:   "dhcp-script add|old|del MAC IP [HOSTNAME]",
		Short: "Publish a lease of dnsmasq (also: --dhcp-script)",
		Long: `Give dnsmasq "dhcp-script=" with the path of tenantctl, or of a wrapper that runs
tenantctl --dhcp-script "$@". The settings dhcp_owner, dhcp_subdomain, dhcp_ttl,
dhcp_certs and dhcp_exec stand in for the flags. Other actions do nothing.`,
		Example: "  tenantctl --dhcp-script add 52:54:00:12:34:56 10.20.129.40 web",
		Args:    cobra.MinimumNArgs(1),
		// Another action must succeed even with broken settings: dnsmasq does not start if init fails.
		PreRun: func(cmd *cobra.Command, args []string) {
			if !dnsmasq.IsAboutLease(args[0]) {
				cmd.RunE = func(*cobra.Command, []string) error { return nil }
			}
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			event, err := dnsmasq.ParseEvent(args, os.Getenv)
			if err != nil {
				return fault.Usage("%w", err)
			}
			leases, source, err := a.dhcpSource(cmd, nil)
			if err != nil {
				return err
			}
			return a.dhcpEvent(cmd.Context(), event, leases, func() (*syncer, error) { return a.newSyncer("dnsmasq", options, source) })
		},
	}
	cmd.Flags().SetInterspersed(false) // a guest's name is never a flag
	options.addFlags(cmd)
	addSubdomainFlag(cmd)
	a.writes(cmd)
	return cmd
}

func newSyncDnsmasqCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dnsmasq LEASEFILE...",
		Short: "Publish all leases of dnsmasq, and mend what its script missed",
		Long: `Works on the same names as --dhcp-script, with the same dhcp_ settings. If
several dnsmasqs share them, give all their lease files.`,
		Example: "  tenantctl sync dnsmasq /var/lib/misc/dnsmasq.leases --watch",
		Args:    cobra.MinimumNArgs(1),
	}
	addSubdomainFlag(cmd)
	return a.syncs(cmd, func(_ context.Context, files []string) (syncSource, error) {
		if slices.ContainsFunc(files, isStream) {
			return syncSource{}, fault.Usage("give the lease file's path, not a pipe")
		}
		_, source, err := a.dhcpSource(cmd, files)
		return source, err
	})
}

func addSubdomainFlag(cmd *cobra.Command) {
	cmd.Flags().String("subdomain", "", "`name` to put the guests' names under (default: the zone)")
}

// dhcpSource gives the flags that were left out their values from the settings.
func (a *app) dhcpSource(cmd *cobra.Command, leaseFiles []string) (dnsmasq.Source, syncSource, error) {
	given := a.settings.DHCP
	for name, text := range map[string]string{
		"owner": given.Owner, "subdomain": given.Subdomain, "ttl": given.TTL, "certs": given.Certs, "exec": given.Exec,
	} {
		if flag := cmd.Flag(name); text != "" && !flag.Changed {
			if err := flag.Value.Set(text); err != nil {
				return dnsmasq.Source{}, syncSource{}, fault.Usage("dhcp_%s: %w", name, err)
			}
		}
	}
	under := cmd.Flag("subdomain").Value.String()
	place := strings.ToLower(under)
	owner, err := a.syncOwner(cmd.Flag("owner").Value.String(), "dnsmasq", place)
	leases := dnsmasq.Source{Path: filepath.Join(a.settings.StateDir, "dnsmasq", owner+".json"), LeaseFiles: leaseFiles, DryRun: a.dryRun}
	return leases, syncSource{Source: leases, Place: place, MayBeEmpty: true, Under: under}, err
}

// dhcpEvent saves the event first, and then works on every name that is pending, so that any event mends an earlier failure.
func (a *app) dhcpEvent(ctx context.Context, event dnsmasq.Event, leases dnsmasq.Source, open func() (*syncer, error)) error {
	limited, cancel := context.WithTimeout(ctx, dhcpLimit)
	defer cancel()
	table, err := leases.Change(limited, func(t *dnsmasq.Table) error { t.Apply(event); return nil })
	if err != nil {
		return err
	}
	a.settings.Timeout = min(a.settings.Timeout, dhcpPatience)
	inOutage := time.Since(table.Outage).Abs() < dhcpOutage
	if inOutage {
		a.settings.Timeout = 0
	}
	s, err := open()
	if err != nil {
		return err
	}
	hosts, waiting := table.Hosts()
	if a.dryRun {
		s.source.Source = knownHosts(hosts)
	}
	s.reconciler.Only = slices.Sorted(maps.Keys(table.Pending))
	a.explainLease(event, waiting)
	if len(s.reconciler.Only) == 0 {
		return a.report(syncResult{outcome: a.outcome(false), Owner: s.reconciler.Owner})
	}
	if inOutage && s.stillAway(limited) {
		return fault.Unavailable("a server is still away: the event is saved, and a later one or sync dnsmasq will publish it")
	}
	r := s.round(limited)
	if r.stopped != nil && limited.Err() != nil {
		r.stopped = fault.Unavailable("out of time, so the next event or sync dnsmasq will go on: %w", r.stopped)
		r.Error, r.Code = r.err().Error(), fault.KindUnavailable
	}
	settling, cancel := context.WithTimeout(ctx, dhcpPatience)
	defer cancel()
	if _, err := leases.Change(settling, func(t *dnsmasq.Table) error {
		if r.stopped == nil {
			t.Settle(slices.DeleteFunc(s.reconciler.Only, r.failedAt), table.Events)
			t.Outage = time.Time{}
		} else if fault.Is(r.stopped, fault.KindUnavailable) && !inOutage {
			t.Outage = time.Now()
		}
		return nil
	}); err != nil {
		a.progress("the next event will look at these names again: %v", err)
	}
	return s.finish(r)
}

func (s *syncer) stillAway(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, dhcpProbe)
	defer cancel()
	err := s.connect(ctx)
	if err == nil {
		p := s.reconciler.Publisher
		zone, _ := p.Name("@")
		_, err = p.Client.Query(ctx, dns.Fqdn(zone), dns.TypeSOA)
	}
	if err == nil && s.certificates != nil {
		_, err = s.ownCA(ctx)
	}
	return fault.Is(err, fault.KindUnavailable) || (err != nil && ctx.Err() != nil)
}

func (r syncResult) failedAt(label string) bool {
	return slices.ContainsFunc(r.failures, func(f reconcile.Failure) bool { return strings.HasPrefix(f.Name, label+".") })
}

func (a *app) explainLease(event dnsmasq.Event, waiting []dnsmasq.Lease) {
	if event.Refusal != "" && !event.Ended {
		a.progress("%s gets no name: %s", event.Lease.Addr, event.Refusal)
	}
	for _, lease := range waiting {
		if lease.Addr == event.Lease.Addr {
			a.progress("%s waits for the name %s, which another lease holds: rename one of the guests", lease.Addr, lease.Name)
		}
	}
}

// knownHosts is the source of a dry run, whose event is not in the table's file.
type knownHosts []reconcile.Host

func (h knownHosts) Read(context.Context) ([]reconcile.Host, error) { return h, nil }
