package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certify"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
)

func newCertRenewCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "renew",
		Short: "Renew every certificate on this machine that is due",
		Long: `Renews or mends each directory that "cert request", "host up" or "sync" installed,
and then runs the commands of those that changed, each once. It goes on past a
failure, and never replaces a revoked certificate. --tenant picks one tenant's.`,
		Example: "  tenantctl cert renew",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			keeper, err := a.keeper()
			if err != nil {
				return err
			}
			cas := recordedCAs{app: a}
			defer cas.close()
			records, unread := keeper.Store.All()
			var failures []error
			result := renewResult{Certificates: []certify.Result{}}
			for i, record := range records {
				if a.settings.Tenant != "" && a.settings.Tenant != record.Authority.Tenant || cmd.Context().Err() != nil {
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

// recordedCAs reaches the CAs that records name. A record chooses the mount and the tenant, but never where the login goes.
type recordedCAs struct {
	app     *app
	cas     map[certstore.Authority]*certify.CA
	clients []*engine.Client
}

func (r *recordedCAs) reach(authority certstore.Authority) (*certify.CA, error) {
	if ca := r.cas[authority]; ca != nil {
		return ca, nil
	}
	s := r.app.settings
	s.Namespace, s.Mount, s.Tenant = authority.Namespace, authority.Mount, authority.Tenant
	client, err := engine.New(s, func(text string) { r.app.progress("%s", text) })
	if err != nil {
		return nil, err
	}
	if err := certify.Reaches(certify.AuthorityOf(s, s.Tenant), authority); err != nil {
		return nil, err
	}
	if r.cas == nil {
		r.cas = map[certstore.Authority]*certify.CA{}
	}
	r.cas[authority], r.clients = certify.NewCA(client, s, s.Tenant), append(r.clients, client)
	return r.cas[authority], nil
}

func (r *recordedCAs) close() {
	for _, client := range r.clients {
		client.Close()
	}
}
