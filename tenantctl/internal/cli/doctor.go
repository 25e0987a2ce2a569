package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/checkup"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

func init() { register(newDoctorCommand) }

func newDoctorCommand(a *app) *cobra.Command {
	var resolver string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the whole path from OpenBao to the resolver, and say what to mend",
		Long: `Checks OpenBao, the login, the engine, the CA and its CRL, ACME, what a restore
has left to mend, the DNS servers, the feed, updates, the delegation and the
clocks. It skips what the token cannot see. It changes no zone, and takes a key
that ends after two minutes.

It exits with 5 if a check fails. A warning alone does not fail it.`,
		Example: `  tenantctl doctor
  tenantctl doctor --tenant tdemo --resolver 10.20.99.1`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := a.session.Client()
			if err != nil {
				return err
			}
			findings, err := checkup.Run(cmd.Context(), engine.Over(client, a.session.Settings), checkup.Options{Settings: a.session.Settings, Resolver: resolver, Progress: a.progress})
			if err != nil {
				return err
			}
			result := diagnosis{Checks: findings}
			for _, finding := range findings {
				if finding.State == checkup.Failed {
					result.Failed++
				}
			}
			if err := a.report(result); err != nil || result.Failed == 0 {
				return err
			}
			return fault.Attention("%d of %d checks failed: mend the first, and run doctor again", result.Failed, len(findings))
		},
	}
	cmd.Flags().StringVar(&resolver, "resolver", "", "the resolver that clients use, as `host[:port]` (default the first in /etc/resolv.conf)")
	return cmd
}

type diagnosis struct {
	outcome
	Failed int               `json:"failed"`
	Checks []checkup.Finding `json:"checks"`
}

func (d diagnosis) Text() string {
	var text strings.Builder
	for _, finding := range d.Checks {
		fmt.Fprintf(&text, "%-8s %-11s %s\n", finding.State, finding.Check, finding.Detail)
		if finding.Mend != "" {
			fmt.Fprintf(&text, "%8s %-11s %s\n", "", "mend:", finding.Mend)
		}
	}
	return text.String()
}
