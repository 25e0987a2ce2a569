package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certificates"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
)

func init() { register(newStatusCommand) }

type statusResult struct {
	outcome
	OK           bool                   `json:"ok"`
	Zones        []propagation.Zone     `json:"zones"`
	Certificates []certificates.Finding `json:"certificates"`
	Problems     []string               `json:"problems"`
	Notes        []string               `json:"notes,omitempty"`
}

func (r statusResult) Text() string {
	var text strings.Builder
	for _, z := range r.Zones {
		fmt.Fprintf(&text, "%s has serial %d\n", z.Zone, z.Serial)
		for _, s := range z.Servers {
			fmt.Fprintf(&text, "  %s\n", s)
		}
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
		Use: "status", Short: "Check that the name servers are current, and that no certificate is due", Args: cobra.NoArgs,
		Long: `Check that the name servers are current, and that no certificate is due.

It exits 5 when something needs a person, and says what on standard error.`,
		Example: "  tenantctl status\n  tenantctl status --within 2160h --json",
	}
	options := addWaitFlags(cmd, 5*time.Second)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		a.session.Wait = *options
		return status(cmd.Context(), a, within)
	}
	cmd.Flags().DurationVar(&within, "within", 0, "also count certificates that end within this time")
	return cmd
}

func status(ctx context.Context, a *app, within time.Duration) error {
	result := statusResult{Zones: []propagation.Zone{}, Problems: []string{}}
	access, err := a.session.Access(ctx)
	switch {
	case fault.Is(err, fault.KindUnavailable): // This machine's certificates can still be checked.
		result.Problems = append(result.Problems, err.Error())
	case err != nil:
		return err
	default:
		zones, err := a.session.CheckZones(ctx, access)
		if err != nil {
			return err
		}
		result.Zones = append(result.Zones, zones.Zones...)
		result.Problems = append(result.Problems, zones.Problems...)
		result.Notes = zones.Notes
	}
	result.Certificates, err = certificates.NeedingAttention(ctx, a.session, access.Issued != nil, within)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		result.Problems = append(result.Problems, "not all certificates could be checked: "+err.Error())
	}
	for _, c := range result.Certificates {
		problem := fmt.Sprintf("the certificate for %s is %s: %s", strings.Join(c.Names, ","), c.State, c.Mend)
		result.Problems = append(result.Problems, problem)
	}
	result.OK = len(result.Problems) == 0
	if result.OK {
		return a.report(result)
	}
	return errors.Join(fault.Attention("%s", strings.Join(result.Problems, "\n")), a.report(result))
}
