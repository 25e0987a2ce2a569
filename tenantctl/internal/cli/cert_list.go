package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certificates"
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
			list, err := certificates.List(cmd.Context(), a.session, local)
			if err != nil {
				return err
			}
			return a.report(certificateList{Certificates: list})
		},
	}
	cmd.Flags().BoolVar(&local, "local", false, "list this machine's directories, and ask no server")
	return cmd
}

type certificateList struct {
	outcome
	Certificates []certificates.Listed `json:"certificates"`
}

func (l certificateList) Text() string {
	if len(l.Certificates) == 0 {
		return "no certificates"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	// The last column is left out while every certificate is from the engine.
	columns := 5
	if slices.ContainsFunc(l.Certificates, func(c certificates.Listed) bool { return c.CA != certstore.KindEngine }) {
		columns = 6
	}
	row := func(cells ...string) { _, _ = fmt.Fprintln(table, strings.Join(cells[:columns], "\t")) }
	row("NAMES", "STATE", "UNTIL", "SERIAL", "HERE", "CA")
	for _, c := range l.Certificates {
		names := strings.Join(slices.Concat(c.Names, c.Addresses), ",")
		here := cmp.Or(strings.Join(c.Directories, ","), "-")
		row(names, string(c.State), c.Expiration.Format(time.DateOnly), strings.ReplaceAll(c.Serial, ":", ""), here, c.CA)
	}
	_ = table.Flush()
	return text.String()
}

// findingText is the line of "status" for a certificate that needs a person.
func findingText(f certificates.Finding) string {
	where := cmp.Or(f.Directory, "serial "+f.Serial)
	return fmt.Sprintf("certificate %s is %s (until %s, %s)", strings.Join(f.Names, ","), f.State, f.Expiration.Format(time.DateOnly), where)
}
