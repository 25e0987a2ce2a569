package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/propagation"
)

func init() { register(newStatusCommand) }

type statusResult struct {
	outcome
	OK           bool               `json:"ok"`
	Zones        []propagation.Zone `json:"zones"`
	Certificates []dueCertificate   `json:"certificates"`
	Problems     []string           `json:"problems"`
	Notes        []string           `json:"notes,omitempty"`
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
		fmt.Fprintln(&text, c)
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
	var options waitOptions
	var within time.Duration
	cmd := &cobra.Command{
		Use: "status", Short: "Check that the name servers are current, and that no certificate is due", Args: cobra.NoArgs,
		Long: `Check that the name servers are current, and that no certificate is due.

It exits 5 when something needs a person, and says what on standard error.`,
		Example: "  tenantctl status\n  tenantctl status --within 2160h --json",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.status(cmd.Context(), options, within) },
	}
	options.addFlags(cmd, 5*time.Second)
	cmd.Flags().DurationVar(&within, "within", 0, "also count certificates that end within this time")
	return cmd
}

func (a *app) status(ctx context.Context, options waitOptions, within time.Duration) error {
	result := statusResult{Zones: []propagation.Zone{}, Problems: []string{}}
	access, err := a.dnsAccess(ctx)
	switch {
	case fault.Is(err, fault.KindUnavailable): // this machine's certificates can still be looked at
		result.Problems = append(result.Problems, err.Error())
	case err != nil:
		return err
	default:
		if err := a.checkZones(ctx, access, options, &result); err != nil {
			return err
		}
	}
	result.Certificates, err = a.dueCertificates(ctx, access.Issued != nil, within)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		result.Problems = append(result.Problems, "not all certificates could be checked: "+err.Error())
	}
	for _, c := range result.Certificates {
		result.Problems = append(result.Problems, fmt.Sprintf("the certificate for %s is %s: %s", strings.Join(c.Names, ","), c.State, c.Mend))
	}
	if result.OK = len(result.Problems) == 0; result.OK {
		return a.report(result)
	}
	return errors.Join(fault.Attention("%s", strings.Join(result.Problems, "\n")), a.report(result))
}

func (a *app) checkZones(ctx context.Context, access dnsAccess, options waitOptions, result *statusResult) error {
	if len(access.Zones) == 0 {
		return fault.Usage("a key file does not say which zones it is for: give --zone")
	}
	checker, err := a.checker(access, options)
	if err != nil {
		return err
	}
	if len(checker.Addresses) == 0 {
		result.Notes = append(result.Notes, "only the primary was asked: name the other servers with --addresses")
	}
	zones, errs := make([]propagation.Zone, len(access.Zones)), make([]error, len(access.Zones))
	end, places := time.Now().Add(options.patience), make(chan struct{}, 16)
	var all sync.WaitGroup
	for i, zone := range access.Zones {
		places <- struct{}{}
		all.Go(func() {
			zones[i], errs[i] = checker.Await(ctx, zone, time.Until(end))
			<-places
		})
	}
	all.Wait()
	for i, zone := range access.Zones {
		if errs[i] != nil {
			result.Problems = append(result.Problems, fmt.Sprintf("%s: %v", zone, errs[i]))
			continue
		}
		result.Zones = append(result.Zones, zones[i])
		for _, s := range zones[i].Lagging() {
			result.Problems = append(result.Problems, fmt.Sprintf("%s: %s", zone, s))
		}
	}
	return nil
}
