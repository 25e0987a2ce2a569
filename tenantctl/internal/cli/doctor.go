package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/checkup"
)

func init() { register(newDoctorCommand) }

func newDoctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check the whole path from OpenBao to the resolver, and say what to mend",
		Long: `Checks OpenBao, the login, the engine, the CA and its CRL, ACME, what a restore
has left to mend, the DNS servers, the feed, updates, DNSSEC, the delegation and
the clocks. It skips what the token cannot see. It changes no zone, and takes a
key that ends after two minutes.

It exits with 5 if a check fails. A warning alone does not fail it.`,
		Example: `  tenantctl doctor
  tenantctl doctor --tenant tdemo --resolver 10.20.99.1`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.session.Settings = a.session.Settings.WithoutService()
			report, err := checkup.Run(cmd.Context(), a.session)
			if err != nil {
				return err
			}
			if err := a.report(doctorResult{Report: report}); err != nil {
				return err
			}
			return report.Err()
		},
	}
}

type doctorResult struct {
	outcome
	checkup.Report
}

func (d doctorResult) Text() string {
	var text strings.Builder
	for _, finding := range d.Checks {
		fmt.Fprintf(&text, "%-8s %-11s %s\n", finding.State, finding.Check, finding.Detail)
		if finding.Mend != "" {
			fmt.Fprintf(&text, "%8s %-11s %s\n", "", "mend:", finding.Mend)
		}
	}
	return text.String()
}
