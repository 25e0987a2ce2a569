package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/machine"
)

func init() { register(newHostCommand) }

func newHostCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "host", Short: "Give a machine its name and certificate, and take them away"}
	cmd.AddCommand(newHostUpCommand(a), newHostDownCommand(a))
	return cmd
}

type hostResult struct {
	outcome
	machine.Result
	Error string `json:"error,omitempty"`
}

func (r hostResult) Text() (text string) {
	for _, change := range r.Changes {
		text += change.String() + "\n"
	}
	if r.Certificate != nil {
		text += certificateText(*r.Certificate)
	}
	return text + revocationsText(r.Revocations) + r.summary()
}

// reportHost also prints what was done before a failure.
func reportHost(a *app, done machine.Result, err error) error {
	if err != nil && !done.Changed() {
		return err
	}
	// JSON has empty lists, never null.
	done.Changes = append([]records.Change{}, done.Changes...)
	done.Revoked = append([]string{}, done.Revoked...)
	result := hostResult{outcome: a.outcome(done.Changed()), Result: done}
	if err != nil {
		result.Error = err.Error()
	}
	return cmp.Or(err, a.report(result))
}

func newHostUpCommand(a *app) *cobra.Command {
	var (
		options certificateOptions
		noCert  bool
		ttl     *recordTTL
	)
	cmd := &cobra.Command{
		Use:   "up NAME IP...",
		Short: "Publish a machine's addresses and PTRs, and install its certificate",
		Long: `Makes the addresses the name's only ones, points each back at it, and installs a
certificate as "cert request" does: in --install, or else in hosts/<full name>
under the state directory. After a failure, run it again.`,
		Example: "  tenantctl host up web 10.20.129.5 --install /etc/tls/web --exec 'systemctl reload nginx'",
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			addrs, err := machine.ParseAddresses(args[1:])
			if err != nil {
				return err
			}
			spec, err := options.resolve(cmd, &a.session.Settings)
			if err != nil {
				return err
			}
			if noCert {
				spec = nil
			}
			done, err := machine.Up(cmd.Context(), a.session, args[0], addrs, uint32(*ttl), spec)
			return reportHost(a, done, err)
		},
	}
	options.addFlags(cmd)
	cmd.Flags().BoolVar(&noCert, "no-cert", false, "publish the names only")
	ttl = addTTLFlag(cmd)
	for _, flag := range []string{"install", "san", "exec", "ca"} {
		cmd.MarkFlagsMutuallyExclusive("no-cert", flag)
	}
	a.writes(cmd)
	a.waits(cmd)
	return cmd
}

func newHostDownCommand(a *app) *cobra.Command {
	var noCert bool
	cmd := &cobra.Command{
		Use:   "down NAME",
		Short: "Remove a machine's addresses and PTRs, and revoke its certificates",
		Long: `Removes the name's addresses and their PTRs, and revokes every certificate that was
requested for it, as a server or as a client. It works from any machine, but finds
those of --ca acme and pki only on the one that has them. Other records stay.`,
		Example: "  tenantctl host down web",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			done, err := machine.Down(cmd.Context(), a.session, args[0], !noCert)
			return reportHost(a, done, err)
		},
	}
	cmd.Flags().BoolVar(&noCert, "no-cert", false, "remove the names, and revoke nothing")
	a.writes(cmd)
	a.waits(cmd)
	return cmd
}
