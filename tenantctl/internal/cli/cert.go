package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certdir"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certify"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

func init() { register(newCertCommand) }

func newCertCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "cert", Short: "Request, renew, list and revoke certificates"}
	cmd.AddCommand(newCertRequestCommand(a), newCertRenewCommand(a), newCertListCommand(a), newCertRevokeCommand(a))
	return cmd
}

// certificateSpec is what a directory should hold, and from which CA.
type certificateSpec struct {
	certify.Spec
	ca caChoice
}

func newCertRequestCommand(a *app) *cobra.Command {
	var spec certificateSpec
	cmd := &cobra.Command{
		Use:   "request LABEL --install DIR",
		Short: "Get a certificate, and install it with its key",
		Long: `Makes a key here, has it signed, and installs key.pem, cert.pem, chain.pem,
fullchain.pem and combined.pem in DIR, all at once. "cert renew" keeps them fresh.
A repeat changes nothing, unless the names, the CA or the files have changed, or
the certificate is due or revoked.

The CA is the tenant's engine, unless --ca names another. With acme, each name is
proved by a TXT record, which is written with the tenant's key or --key-file.`,
		Example: `  tenantctl cert request api --san www --install /etc/tls/api --exec 'systemctl reload nginx'
  tenantctl cert request '*.apps' --install /etc/tls/apps --ca acme --directory https://ca.example.net/acme/directory --agree-tos
  tenantctl cert request db --install /etc/tls/db --ca pki --role servers`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.settleCA(cmd, &spec.ca); err != nil {
				return err
			}
			spec.Labels = append(args, spec.Labels...)
			result, err := a.ensureCertificate(cmd.Context(), spec)
			if result.Action == "" {
				return err
			}
			return a.reportWith(result, err)
		},
	}
	certificateFlags(cmd, &spec)
	cmd.Flags().DurationVar(&spec.TTL, "ttl", 0, "a lifetime shorter than the site's, such as 720h")
	cmd.Flags().BoolVar(&spec.NewKey, "new-key", false, "replace the key, which is otherwise kept")
	_ = cmd.MarkFlagRequired("install")
	a.writes(cmd)
	waitFlags(cmd)
	return cmd
}

func certificateFlags(cmd *cobra.Command, spec *certificateSpec) {
	flags := cmd.Flags()
	flags.StringSliceVar(&spec.Labels, "san", nil, "a further label, full `name` or address; repeat it, or use commas")
	flags.StringVar(&spec.Dir, "install", "", "the `directory` for the key and the certificate")
	flags.StringVar(&spec.Exec, "exec", "", "a shell `command` to run, in /, each time that the files change")
	flags.StringVar((*string)(&spec.KeyType), "key-type", "",
		"`ec` (P-256) or rsa (default: that of the key in the directory, or ec unless an ACME CA wants rsa)")
	flags.StringVar(&spec.Access.Owner, "owner", "", "the `user` who owns the files")
	flags.StringVar(&spec.Access.Group, "group", "", "a `group` that may read the key")
	flags.StringVar(&spec.Access.KeyMode, "key-mode", "", "the key's `mode` (default 0600, or 0640 with --group)")
	flags.BoolVar(&spec.Replace, "replace", false, "take over files that tenantctl did not write, and keep a copy")
	spec.ca.addFlags(cmd)
	_ = cmd.MarkFlagDirname("install")
	_ = cmd.RegisterFlagCompletionFunc("key-type", cobra.FixedCompletions([]string{string(keypair.EC), string(keypair.RSA)}, cobra.ShellCompDirectiveNoFileComp))
}

// reportWith prints what was done before a failure, and returns the failure.
func (a *app) reportWith(r result, failure error) error {
	if err := a.report(r); failure == nil {
		return err
	}
	return failure
}

type certificateResult struct {
	outcome
	certify.Result
}

func (r certificateResult) Text() string { return certificateText(r.Result) + r.summary() }

func certificateText(r certify.Result) string {
	text := fmt.Sprintf("%s %s: %s", r.Action, r.Directory, strings.Join(append(r.Names[:len(r.Names):len(r.Names)], r.Addresses...), " "))
	if !r.Expiration.IsZero() && r.Action != certify.Revoked {
		text += ", until " + r.Expiration.Format(time.DateOnly)
	}
	if r.Reloaded {
		text += ", reloaded"
	}
	return text + "\n" + notesText(r.Notes)
}

func notesText(notes []string) (text string) {
	for _, note := range notes {
		text += "note: " + note + "\n"
	}
	return text
}

func (a *app) keeper() (certify.Keeper, error) {
	store, err := certstore.Open(a.settings.StateDir)
	return certify.Keeper{Store: store, DryRun: a.dryRun}, err
}

// ownCA is the CA of the caller's tenant.
func (a *app) ownCA(ctx context.Context) (*certify.CA, error) {
	c, err := a.engine(ctx)
	if err != nil {
		return nil, err
	}
	tenant, err := c.Tenant(ctx)
	return certify.NewCA(c, a.settings, tenant.Name), err
}

// ensureCertificate brings a directory in line with a spec. If only the reload fails, there is a result too.
func (a *app) ensureCertificate(ctx context.Context, spec certificateSpec) (certificateResult, error) {
	keeper, order, err := a.checkCertificate(ctx, spec)
	if err != nil {
		return certificateResult{}, err
	}
	return a.fillOrder(ctx, keeper, order)
}

func (a *app) checkCertificate(ctx context.Context, spec certificateSpec) (keeper certify.Keeper, order certify.Order, err error) {
	if _, err := certdir.Resolve(spec.Dir); err != nil {
		return keeper, order, err
	}
	if keeper, err = a.keeper(); err != nil {
		return keeper, order, err
	}
	if (certstore.Authority{Kind: spec.ca.kind}).Outside() {
		order, err = a.checkOutside(ctx, keeper.Store, spec)
		return keeper, order, err
	}
	ca, err := a.ownCA(ctx)
	if err == nil {
		order, err = ca.Check(ctx, spec.Spec)
	}
	return keeper, order, err
}

func (a *app) fillOrder(ctx context.Context, keeper certify.Keeper, order certify.Order) (certificateResult, error) {
	done, err := keeper.Ensure(ctx, order)
	if err != nil {
		return certificateResult{}, err
	}
	results := []certify.Result{done}
	err = keeper.Reload(ctx, results, a.echo)
	return certificateResult{a.outcome(results[0].Wrote()), results[0]}, err
}

// echo passes on what a reload command printed.
func (a *app) echo(output string) {
	for line := range strings.Lines(output) {
		a.progress("%s", strings.TrimRight(line, "\r\n"))
	}
}
