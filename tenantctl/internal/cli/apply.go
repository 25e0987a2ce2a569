package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/interrupt"
	"github.com/tenantzone/tenantzone/tenantctl/internal/site"
	"github.com/tenantzone/tenantzone/tenantctl/internal/site/declaration"
)

func init() { register(newApplyCommand) }

func newApplyCommand(a *app) *cobra.Command {
	var options site.Options
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Make the site's pools and tenants match a file (operator)",
		Long: `Checks the whole file, shows a plan, and carries it out. Each new tenant gets
an entity and an AppRole, both named MOUNT.TENANT. What the file leaves out
stays as it is. After a failure, run it again.

The token needs the operator's policy and the onboarding policy.`,
		Example: `  tenantctl apply site.yaml --dry-run
  tenantctl apply site.yaml --credentials ./handover
  tenantctl apply site.yaml --prune`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.applySite(cmd.Context(), args[0], options) },
	}
	a.writes(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&options.Prune, "prune", false, "delete what the file's lists lack; the file must end with a line of three dots")
	flags.BoolVar(&options.Force, "force", false, "allow a change that takes a zone away, and with --prune a file that has no tenant")
	flags.StringVar(&options.Credentials, "credentials", "",
		"give each AppRole that has no secret ID one, in this `directory` as TENANT.role-id and TENANT.secret-id")
	flags.StringVar(&options.Policy, "tenant-policy", "", "the `policy` of the tenants' tokens (default MOUNT-tenant)")
	_ = cmd.MarkFlagDirname("credentials")
	return cmd
}

func (a *app) applySite(ctx context.Context, path string, options site.Options) error {
	file, err := interrupt.Do(ctx, func() (*declaration.Site, error) { return declaration.ReadFile(path) })
	if err != nil {
		return err
	}
	plan, err := site.NewPlan(ctx, a.session, file, options)
	if err != nil {
		return err
	}
	// JSON output is a single object, so there the plan is part of the result.
	if !a.json {
		if err := a.report(sitePlan{plan}); err != nil {
			return err
		}
	}

	result, err := plan.CarryOut(ctx)
	printed := applyResult{outcome: a.outcome(result.Changed), Plan: plan, Done: result.Done}
	if err != nil {
		printed.Error, printed.Code = err.Error(), fault.KindOf(err)
	}
	return cmp.Or(err, a.report(printed))
}

// sitePlan is the text that goes ahead of the work.
type sitePlan struct{ *site.Plan }

func (p sitePlan) Text() string {
	var text strings.Builder
	for _, step := range p.Steps {
		fmt.Fprintln(&text, step)
		for _, change := range step.Changes {
			if change.From == "" {
				fmt.Fprintf(&text, "    %s: %s\n", change.Field, change.To)
			} else {
				fmt.Fprintf(&text, "    %s: %s -> %s\n", change.Field, change.From, change.To)
			}
		}
		for _, lost := range step.Loses {
			fmt.Fprintf(&text, "    loses %s\n", lost)
		}
	}
	for _, step := range p.Prunable {
		fmt.Fprintf(&text, "--prune would %s\n", step)
	}
	return text.String() + strings.Join(p.Notes, "\n")
}

type applyResult struct {
	outcome
	*site.Plan
	// Done is how many of the steps have run.
	Done  int        `json:"done"`
	Error string     `json:"error,omitempty"`
	Code  fault.Kind `json:"code,omitempty"`
}

func (r applyResult) Text() string {
	if r.Error != "" {
		return ""
	}
	return r.summary()
}
