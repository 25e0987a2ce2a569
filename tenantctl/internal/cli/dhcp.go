package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/dnsmasq"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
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
	root := newRoot(newApp(nil, nil), "")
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
dhcp_certs and dhcp_exec stand in for the flags. Other actions do nothing.
An event that fails is tried again by a process that stays in the background.`,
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
			leases, source, err := a.dhcpSource(cmd)
			if err != nil {
				return err
			}
			script := dhcpScript{app: a, leases: leases, source: source, options: options}
			if os.Getenv(dhcpRetryVariable) != "" {
				return script.retry(cmd.Context(), cmd.Root().PersistentFlags())
			}
			return script.handle(cmd.Context(), event)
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
		leases, source, err := a.dhcpSource(cmd)
		leases.LeaseFiles, leases.AllowEmpty = files, cmd.Flag("allow-empty").Value.String() == "true"
		source.Source = leases
		return source, err
	})
}

func addSubdomainFlag(cmd *cobra.Command) {
	cmd.Flags().String("subdomain", "", "`name` to put the guests' names under (default: the zone)")
}

// dhcpSource gives the flags that were left out their values from the settings.
func (a *app) dhcpSource(cmd *cobra.Command) (dnsmasq.Source, syncSource, error) {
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
	leases := dnsmasq.Source{Path: filepath.Join(a.settings.StateDir, "dnsmasq", owner+".json"), DryRun: a.dryRun}
	return leases, syncSource{Source: leases, Place: place, MayBeEmpty: true, Under: under}, err
}
