package cli

import (
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/dnsmasq"
)

func init() { register(newDHCPCommand) }

// dhcpRetryVariable marks the process that tries failed events again in the background.
const dhcpRetryVariable = "TENANTCTL_DHCP_RETRY"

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

// isNewDHCPAction reports whether dnsmasq has passed a word that is neither a known action nor a command that a wrapper runs.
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
	}
	cmd.Flags().SetInterspersed(false) // A guest's name is never a flag.
	options := addSyncFlags(cmd)
	addSubdomainFlag(cmd)
	a.writes(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		event, err := dnsmasq.ParseEvent(args, os.Getenv)
		if err != nil {
			return fault.Usage("%w", err)
		}
		if err := applyDHCPSettings(cmd, a.session.Settings.DHCP, options); err != nil {
			return err
		}
		hook, err := dnsmasq.NewHook(a.session, *options)
		if err != nil {
			return err
		}
		if os.Getenv(dhcpRetryVariable) != "" {
			_ = os.Unsetenv(dhcpRetryVariable) // The command of dhcp_exec may run tenantctl too.
			return hook.Retry(cmd.Context(), dnsmasq.RetryOptions{
				LoadSettings: func() (settings.Settings, error) { return settings.Load(cmd.Root().PersistentFlags()) },
				Report:       func(round syncer.Result) { _ = reportRound(a, round) }, // A full disk is no reason to stop publishing.
			})
		}
		hook.StartRetry = startDHCPRetry
		round, err := hook.Handle(cmd.Context(), event)
		if err != nil {
			return err
		}
		return reportOnlyRound(a, round)
	}
	return cmd
}

// startDHCPRetry runs this command line again in the background, so that the new process has the same flags.
func startDHCPRetry(log *os.File) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(program, os.Args[1:]...) //nolint:noctx // It must outlive this run.
	cmd.Env = append(os.Environ(), dhcpRetryVariable+"=1")
	// dnsmasq runs no further script while any process has this one's output open.
	cmd.Stdout, cmd.Stderr = log, log
	platform.Detach(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	return cmd.Process.Release()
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
	return syncs(a, cmd, func(files []string, flags syncFlags) (syncer.Source, error) {
		if err := applyDHCPSettings(cmd, a.session.Settings.DHCP, flags.Options); err != nil {
			return nil, err
		}
		return dnsmasq.NewSource(a.session, *flags.Options, files)
	})
}

func addSubdomainFlag(cmd *cobra.Command) {
	cmd.Flags().String("subdomain", "", "`name` to put the guests' names under (default: the zone)")
}

// applyDHCPSettings gives the flags that were left out their values from the settings, since dnsmasq passes no flags.
func applyDHCPSettings(cmd *cobra.Command, given settings.DHCP, options *syncer.Options) error {
	for name, text := range map[string]string{
		"owner": given.Owner, "subdomain": given.Subdomain, "ttl": given.TTL, "certs": given.Certs, "exec": given.Exec,
	} {
		if flag := cmd.Flag(name); text != "" && !flag.Changed {
			if err := flag.Value.Set(text); err != nil {
				return fault.Usage("dhcp_%s: %w", name, err)
			}
		}
	}
	options.Subdomain = cmd.Flag("subdomain").Value.String()
	return nil
}
