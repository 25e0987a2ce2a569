package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certify"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
)

func newCertListCommand(a *app) *cobra.Command {
	var local bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the tenant's certificates, and where this machine has them",
		Long:    "Lists the tenant's certificates, and this machine's from other CAs. A workload sees only those on this machine.",
		Example: "  tenantctl cert list\n  tenantctl cert list --local --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := a.listCertificates(cmd.Context(), local)
			if err != nil {
				return err
			}
			slices.SortStableFunc(list, func(a, b listedCertificate) int {
				return cmp.Or(slices.Compare(a.Names, b.Names), a.Expiration.Compare(b.Expiration))
			})
			return a.report(certificateList{Certificates: list})
		},
	}
	cmd.Flags().BoolVar(&local, "local", false, "list this machine's directories, and ask no server")
	return cmd
}

type certificateList struct {
	outcome
	Certificates []listedCertificate `json:"certificates"`
}

type listedCertificate struct {
	Serial      string    `json:"serial_number"`
	CA          string    `json:"ca"` // Its kind.
	Names       []string  `json:"names"`
	Addresses   []string  `json:"ip_sans"`
	State       string    `json:"state"`
	Expiration  time.Time `json:"expiration"`
	ReplacedBy  string    `json:"replaced_by,omitempty"`
	Directories []string  `json:"directories"`
}

func (l certificateList) Text() string {
	if len(l.Certificates) == 0 {
		return "no certificates"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	mixed := slices.ContainsFunc(l.Certificates, func(c listedCertificate) bool { return c.CA != certstore.KindEngine })
	column := func(ca string) string {
		if mixed {
			return "\t" + ca
		}
		return ""
	}
	_, _ = fmt.Fprintln(table, "NAMES\tSTATE\tUNTIL\tSERIAL\tHERE"+column("CA"))
	for _, c := range l.Certificates {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s%s\n", strings.Join(slices.Concat(c.Names, c.Addresses), ","), c.State,
			c.Expiration.Format(time.DateOnly), strings.ReplaceAll(c.Serial, ":", ""), cmp.Or(strings.Join(c.Directories, ","), "-"), column(c.CA))
	}
	_ = table.Flush()
	return text.String()
}

func (a *app) listCertificates(ctx context.Context, local bool) ([]listedCertificate, error) {
	records, unread := a.certificateRecords()
	for _, err := range unread {
		a.progress("%v", err)
	}
	list := []listedCertificate{}
	var revoked map[string]string
	fromACME := func(r *certstore.Record) bool { return r.Authority.Kind == certstore.KindACME }
	if !local && (a.settings.Addr != "" || !slices.ContainsFunc(records, fromACME)) { // Those need no OpenBao.
		ca, err := a.ownCA(ctx)
		if err != nil {
			return nil, err
		}
		if tenant, err := a.client.Tenant(ctx); err != nil {
			return nil, err
		} else if len(tenant.Roles) == 0 {
			if list, err = inventoryOf(ctx, ca, records); err != nil {
				return nil, err
			}
			records = slices.DeleteFunc(records, func(r *certstore.Record) bool {
				return !r.Authority.Outside() || slices.ContainsFunc(list, func(c listedCertificate) bool { return c.Serial == r.Current.Serial })
			})
		}
		if revoked, err = a.revokedAmong(ctx, records); err != nil {
			return nil, err
		}
	}
	for _, r := range records {
		state, _ := certify.Inspect(r) // The state says enough here.
		if revoked[r.Current.Serial] != "" {
			state = certify.StateRevoked
		}
		list = append(list, listedCertificate{
			Serial: r.Current.Serial, CA: r.Authority.Kind, Names: r.Request.Names, Addresses: append([]string{}, r.Request.Addresses...),
			State: string(state), Expiration: r.Current.Expiration, Directories: []string{r.Directory},
		})
	}
	return list, nil
}

func inventoryOf(ctx context.Context, ca *certify.CA, records []*certstore.Record) ([]listedCertificate, error) {
	here := map[string][]string{}
	for _, r := range records {
		here[r.Current.Serial] = append(here[r.Current.Serial], r.Directory)
	}
	all, err := ca.Inventory(ctx)
	list := make([]listedCertificate, len(all))
	for i, c := range all {
		list[i] = listedCertificate{
			Serial: c.Serial, CA: certstore.KindEngine, Names: c.Names, Addresses: c.Addresses, State: c.State, Expiration: time.Unix(c.Expiration, 0).UTC(),
			ReplacedBy: c.ReplacedBy, Directories: append([]string{}, here[c.Serial]...),
		}
	}
	return list, err
}

func (a *app) certificateRecords() (records []*certstore.Record, unread []error) {
	keeper, err := a.keeper()
	if err != nil {
		return nil, []error{err}
	}
	return keeper.Store.All()
}

// localCertificate is a directory on this machine.
type localCertificate struct {
	Directory  string    `json:"directory"`
	Names      []string  `json:"names"`
	Serial     string    `json:"serial_number"`
	Expiration time.Time `json:"expiration"`
	RenewAt    time.Time `json:"renew_at"`
	State      string    `json:"state"`
	ReloadOwed bool      `json:"reload_owed"`
	Problem    string    `json:"problem,omitempty"` // Why it is damaged, or that it was revoked from elsewhere.
}

// localCertificates asks no server. With an error, it still returns those whose records could be read.
func (a *app) localCertificates() ([]localCertificate, error) {
	records, unread := a.certificateRecords()
	list := make([]localCertificate, len(records))
	for i, r := range records {
		state, problem := certify.Inspect(r)
		if state == certify.StateRevoked && !r.Retired {
			problem = certify.RevokedElsewhere(r)
		}
		list[i] = localCertificate{
			Directory: r.Directory, Names: r.Request.Names, Serial: r.Current.Serial, Expiration: r.Current.Expiration,
			RenewAt: r.Current.RenewAt, State: string(state), ReloadOwed: r.ReloadOwed != "" && r.Revoked == "",
		}
		if problem != nil {
			list[i].Problem = problem.Error()
		}
	}
	return list, errors.Join(unread...)
}
