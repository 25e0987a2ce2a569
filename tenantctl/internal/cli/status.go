package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certificates"
	"github.com/tenantzone/tenantzone/tenantctl/internal/status"
)

func init() { register(newStatusCommand) }

type statusResult struct {
	outcome
	status.Report
}

func (r statusResult) Text() string {
	var text strings.Builder
	for _, z := range r.Zones {
		fmt.Fprintf(&text, "%s has serial %d\n", z.Zone, z.Serial)
		for _, s := range z.Servers {
			fmt.Fprintf(&text, "  %s\n", s)
		}
	}
	if r.Resolver != nil && r.Resolver.OK {
		fmt.Fprintf(&text, "the resolver %s leads to all zones\n", r.Resolver.Address)
	}
	for _, c := range r.Certificates {
		fmt.Fprintln(&text, findingText(c))
	}
	for _, note := range r.Notes {
		fmt.Fprintln(&text, "note:", note)
	}
	if r.OK {
		text.WriteString("all is well")
	}
	return text.String()
}

func newStatusCommand(a *app) *cobra.Command {
	var within time.Duration
	cmd := &cobra.Command{
		Use: "status", Short: "Check the name servers, the resolver and the certificates", Args: cobra.NoArgs,
		Long: `Check that the name servers are current, that this machine's resolver (or that
of --resolver) leads to the zones, and that no certificate is due.

It exits 5 when something needs a person, and says what on standard error.`,
		Example: "  tenantctl status\n  tenantctl status --within 2160h --json",
	}
	options := addWaitFlags(cmd, 5*time.Second)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		a.session.Wait = *options
		report, err := status.Check(cmd.Context(), a.session, within)
		if err != nil {
			return err
		}
		if !report.OK {
			err = fault.Attention("%s", strings.Join(report.Problems, "\n"))
		}
		return errors.Join(err, a.report(statusResult{Report: report}))
	}
	cmd.Flags().DurationVar(&within, "within", 0, "also count certificates that end within this time")
	return a.needsRFC2136(cmd)
}

// findingText is the line of "status" for a certificate that needs a person.
func findingText(f certificates.Finding) string {
	where := cmp.Or(f.Directory, "serial "+f.Serial)
	return fmt.Sprintf("certificate %s is %s (until %s, %s)", strings.Join(f.Names, ","), f.State, f.Expiration.Format(time.DateOnly),
		where)
}
