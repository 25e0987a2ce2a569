package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/clienttrust"
)

func newCertTrustCommand(a *app) *cobra.Command {
	var spec clienttrust.Spec
	cmd := &cobra.Command{
		Use:   "trust --install DIR",
		Short: "Install the client CA and its CRL, for a server that checks clients",
		Long: `Writes client-ca.pem and client-crl.pem to DIR, and client-bundle.pem for nginx.
"cert renew" keeps them fresh, until you remove DIR. It needs no login.

The client CA signs for every tenant, so the server must also check the tenant
in a client's certificate: see docs/guides/mutual-tls.md.`,
		Example: "  tenantctl cert trust --install /etc/tls/clients --exec 'systemctl reload nginx'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := clienttrust.Install(cmd.Context(), a.session, spec)
			if result.Action == "" {
				return err
			}
			return cmp.Or(err, a.report(trustResult{a.outcome(result.Changed()), result}))
		},
	}
	cmd.Flags().StringVar(&spec.Dir, "install", "", "the `directory` for the files")
	cmd.Flags().StringVar(&spec.Exec, "exec", "", "a shell `command` to run, in /, each time that the files change")
	cmd.Flags().BoolVar(&spec.OnlyCurrent, "only-current", false, "stop trusting the client CAs that signed before the present one")
	_ = cmd.MarkFlagRequired("install")
	_ = cmd.MarkFlagDirname("install")
	a.writes(cmd)
	return cmd
}

type trustResult struct {
	outcome
	clienttrust.Result
}

func (r trustResult) Text() string { return trustText(r.Result) + r.summary() }

func trustText(r clienttrust.Result) string {
	text := fmt.Sprintf("%s %s: the client CA", r.Action, r.Directory)
	if r.CAs > 1 {
		text += fmt.Sprintf(" and %d earlier", r.CAs-1)
	}
	if !r.CRLUntil.IsZero() {
		text += ", CRL until " + r.CRLUntil.Format(time.DateOnly)
	}
	if r.Reloaded {
		text += ", reloaded"
	}
	return text + "\n" + prefixedLines("note: ", r.Notes)
}
