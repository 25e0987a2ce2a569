package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certificates"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/clienttrust"
)

func init() { register(newCertCommand) }

func newCertCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "cert", Short: "Request, renew, list and revoke certificates"}
	cmd.AddCommand(newCertRequestCommand(a), newCertRenewCommand(a), newCertListCommand(a), newCertRevokeCommand(a), newCertTrustCommand(a))
	return cmd
}

func newCertRequestCommand(a *app) *cobra.Command {
	var options certificateOptions
	cmd := &cobra.Command{
		Use:   "request LABEL --install DIR",
		Short: "Get a certificate, and install it with its key",
		Long: `Makes a key here, has it signed, and installs key.pem, cert.pem, chain.pem,
fullchain.pem and combined.pem in DIR, all at once. "cert renew" keeps them fresh.
A repeat changes nothing, unless the names, the CA or the files have changed, or
the certificate is due or revoked.

The CA is the tenant's engine, unless --ca names another. With acme, each name is
proved by a TXT record, which is written with the tenant's key, with --key-file,
or at the --provider.

With --usage client it is for a client in mutual TLS, and needs its own DIR.`,
		Example: `  tenantctl cert request api --san www --install /etc/tls/api --exec 'systemctl reload nginx'
  tenantctl cert request worker --usage client --install /etc/tls/worker
  tenantctl cert request '*.apps' --install /etc/tls/apps --ca acme --directory https://ca.example.net/acme/directory --agree-tos
  tenantctl cert request db --install /etc/tls/db --ca pki --role servers`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			spec, err := options.resolve(cmd, &a.session.Settings)
			if err != nil {
				return err
			}
			spec.Labels = slices.Concat(args, spec.Labels)
			result, err := certificates.Request(cmd.Context(), a.session, *spec)
			if result.Action == "" {
				return err
			}
			return cmp.Or(err, a.report(requestResult{a.outcome(result.Changed()), result}))
		},
	}
	options.addFlags(cmd)
	addUsageFlag(cmd, &options.spec.Usage, "the `end` of a connection that it is for: server (the default) or client")
	cmd.Flags().DurationVar(&options.spec.TTL, "ttl", 0, "a lifetime shorter than the site's, such as 720h")
	cmd.Flags().BoolVar(&options.spec.NewKey, "new-key", false, "replace the key, which is otherwise kept")
	_ = cmd.MarkFlagRequired("install")
	a.writes(cmd)
	a.waitFlags(cmd)
	return cmd
}

type requestResult struct {
	outcome
	certificates.Result
}

func (r requestResult) Text() string { return certificateText(r.Result) + r.summary() }

func newCertRenewCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "renew",
		Short: "Renew every certificate on this machine that is due",
		Long: `Renews or mends each directory that "cert request", "host up" or "sync" installed,
from the CA that it came from, and then runs the commands of those that changed,
each once. It goes on past a failure, and replaces a revoked certificate only if
an ACME CA asks for that. --tenant picks one tenant's certificates.

It also refreshes the directories of "cert trust".`,
		Example: "  tenantctl cert renew",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			results, err := certificates.RenewAll(cmd.Context(), a.session)
			if results == nil {
				return err
			}
			trusts, trustErr := clienttrust.RefreshAll(cmd.Context(), a.session)
			changed := slices.ContainsFunc(results, certificates.Result.Changed) || slices.ContainsFunc(trusts, clienttrust.Result.Changed)
			return cmp.Or(errors.Join(err, trustErr), a.report(renewResult{a.outcome(changed), results, trusts}))
		},
	}
	a.writes(cmd)
	return cmd
}

type renewResult struct {
	outcome
	Certificates []certificates.Result `json:"certificates"`
	Trusts       []clienttrust.Result  `json:"trusts,omitempty"`
}

func (r renewResult) Text() (text string) {
	for _, cert := range r.Certificates {
		text += certificateText(cert)
	}
	for _, trust := range r.Trusts {
		text += trustText(trust)
	}
	return text + r.summary()
}

func newCertListCommand(a *app) *cobra.Command {
	var local bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the tenant's certificates, and where this machine has them",
		Long:    "Lists the tenant's certificates, and this machine's from other CAs. A workload sees only those on this machine.",
		Example: "  tenantctl cert list\n  tenantctl cert list --local --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := certificates.List(cmd.Context(), a.session, local)
			if err != nil {
				return err
			}
			return a.report(certificateList{Certificates: list})
		},
	}
	cmd.Flags().BoolVar(&local, "local", false, "list this machine's directories, and ask no server")
	return cmd
}

type certificateList struct {
	outcome
	Certificates []certificates.Listed `json:"certificates"`
}

func (l certificateList) Text() string {
	if len(l.Certificates) == 0 {
		return "no certificates"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	// The last column is left out while every certificate is from the engine.
	columns := 6
	if slices.ContainsFunc(l.Certificates, func(c certificates.Listed) bool { return c.CA != certstore.KindEngine }) {
		columns = 7
	}
	row := func(cells ...string) { _, _ = fmt.Fprintln(table, strings.Join(cells[:columns], "\t")) }
	row("NAMES", "STATE", "UNTIL", "SERIAL", "BY", "HERE", "CA")
	for _, c := range l.Certificates {
		names := strings.Join(slices.Concat(c.Names, c.Addresses), ",")
		here := cmp.Or(strings.Join(c.Directories, ","), "-")
		by := cmp.Or(c.RequestedBy, "-")
		if c.ACMEAccount != "" {
			by = strings.TrimPrefix(c.RequestedBy+"/acme", "/")
		}
		row(names, string(c.State), c.Expiration.Format(time.DateOnly), strings.ReplaceAll(c.Serial, ":", ""), by, here, c.CA)
	}
	_ = table.Flush()
	return text.String()
}

func newCertRevokeCommand(a *app) *cobra.Command {
	var (
		reason string
		usage  api.Usage
	)
	cmd := &cobra.Command{
		Use:   "revoke SERIAL|LABEL|FILE|DIR",
		Short: "Revoke certificates, and stop renewing them",
		Long: `A label revokes every valid server's certificate that was requested for it, on any
machine, and with --usage client every client's. So does a client's URI.
A directory revokes those that it has held. The files stay, and only a new
"cert request" replaces them. A revocation cannot be undone.
Certificates of --ca acme and pki are found only on the machine that has them.`,
		Example: "  tenantctl cert revoke api\n  tenantctl cert revoke /etc/tls/api --reason key_compromise",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			done, err := certificates.Revoke(cmd.Context(), a.session, args[0], usage, reason)
			if err != nil && len(done.Revoked) == 0 {
				return err
			}
			return cmp.Or(err, a.report(revokeResult{a.outcome(done.Changed()), done}))
		},
	}
	addUsageFlag(cmd, &usage, "the `end` of a connection whose certificates a label stands for: server (the default) or client")
	reasons := slices.Sorted(maps.Keys(certissuer.ReasonCodes))
	cmd.Flags().StringVar(&reason, "reason", certissuer.Unspecified, "`why`: "+strings.Join(reasons, ", "))
	_ = cmd.RegisterFlagCompletionFunc("reason", cobra.FixedCompletions(reasons, cobra.ShellCompDirectiveNoFileComp))
	a.writes(cmd)
	return cmd
}

type revokeResult struct {
	outcome
	certificates.Revocations
}

func (r revokeResult) Text() string { return revocationsText(r.Revocations) + r.summary() }

func certificateText(r certificates.Result) string {
	text := fmt.Sprintf("%s %s: %s", r.Action, r.Directory, strings.Join(slices.Concat(r.Names, r.Addresses), " "))
	if !r.Expiration.IsZero() && r.Action != certificates.Revoked {
		text += ", until " + r.Expiration.Format(time.DateOnly)
	}
	if r.Reloaded {
		text += ", reloaded"
	}
	return text + "\n" + prefixedLines("note: ", r.Notes)
}

func revocationsText(r certificates.Revocations) string {
	return prefixedLines("revoked ", r.Revoked) + prefixedLines("no longer renewing ", r.Retired) + prefixedLines("note: ", r.Notes)
}

func prefixedLines(prefix string, items []string) (text string) {
	for _, item := range items {
		text += prefix + item + "\n"
	}
	return text
}
