package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certify"
)

func newCertRenewCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "renew",
		Short: "Renew every certificate on this machine that is due",
		Long: `Renews or mends each directory that "cert request", "host up" or "sync" installed,
from the CA that it came from, and then runs the commands of those that changed,
each once. It goes on past a failure, and replaces a revoked certificate only if
an ACME CA asks for that. --tenant picks one tenant's.`,
		Example: "  tenantctl cert renew",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			keeper, err := a.keeper()
			if err != nil {
				return err
			}
			cas := a.recordedCAs(keeper.Store)
			defer cas.close()
			records, unread := keeper.Store.All()
			var failures []error
			result := renewResult{Certificates: []certify.Result{}}
			for i, record := range records {
				if of := record.Authority.Tenant; a.settings.Tenant != "" && of != "" && a.settings.Tenant != of || cmd.Context().Err() != nil {
					continue
				}
				if i > 0 && i%100 == 0 {
					a.progress("%d of %d certificates", i, len(records))
				}
				done, err := keeper.Renew(cmd.Context(), record, cas.reach)
				result.Certificates, failures = append(result.Certificates, done), append(failures, err)
			}
			failures = append(failures, keeper.Reload(cmd.Context(), result.Certificates, a.echo), cmd.Context().Err())
			result.outcome = a.outcome(slices.ContainsFunc(result.Certificates, certify.Result.Wrote))
			return a.reportWith(result, errors.Join(append(failures, unread...)...))
		},
	}
	a.writes(cmd)
	return cmd
}

type renewResult struct {
	outcome
	Certificates []certify.Result `json:"certificates"`
}

func (r renewResult) Text() (text string) {
	for _, cert := range r.Certificates {
		text += certificateText(cert)
	}
	return text + r.summary()
}
