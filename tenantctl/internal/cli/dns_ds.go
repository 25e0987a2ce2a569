package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/api"
)

type dnsDSResult struct {
	outcome
	api.DS
	asKey bool
}

func (r dnsDSResult) Text() string {
	if r.asKey {
		return r.DNSKEY
	}
	return r.DS.DS
}

func newDNSDSCommand(a *app) *cobra.Command {
	var request api.DSRequest
	var asKey bool
	cmd := &cobra.Command{
		Use: "ds [ZONE]", Short: "Print a signed zone's DS records, for its registrar or parent",
		Long: `Print a signed zone's DS records, for its registrar or parent.

ZONE is a full name, and by default the tenant's own zone. It asks only OpenBao,
and fails for as long as the parent must have no DS. If several pools serve the
zone, give --pool the one that the parent delegates to.`,
		Example: "  tenantctl dns ds shop.example.org",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			tenant, err := a.session.Engine(cmd.Context())
			if err != nil {
				return err
			}
			request.Zone = strings.Join(args, "")
			ds, err := tenant.DS(cmd.Context(), request)
			if err != nil {
				return err
			}
			return a.report(dnsDSResult{DS: ds, asKey: asKey})
		},
	}
	cmd.Flags().BoolVar(&asKey, "dnskey", false, "print the DNSKEY records instead, which some registrars ask for")
	cmd.Flags().StringVar(&request.Pool, "pool", "", "take the keys of the pool `NAME`, if several serve the zone")
	return cmd
}
