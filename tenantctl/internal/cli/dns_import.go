package cli

import (
	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/zonefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
)

func newDNSImportCommand(a *app) *cobra.Command {
	var operation records.Import
	var dotlessFull, dotlessRelative bool
	cmd := &cobra.Command{
		Use: "import FILE [ZONE]", Short: "Add the records of a zone file", Args: cobra.RangeArgs(1, 2),
		Long: `Add the records of a zone file, or of standard input if FILE is -.

The zone is ZONE, or --zone, or the one that the file's first $ORIGIN or its SOA
names, or the tenant's own. Nothing is sent if the file has a mistake or a
conflict. The zone's serial is raised past the file's, so that the secondaries
of a zone that moves here fetch it.`,
		Example: "  tenantctl dns import tdemo.zone\n  tenantctl dns import tdemo.zone --prune --dry-run",
	}
	flags := cmd.Flags()
	flags.BoolVar(&operation.Prune, "prune", false, "make the zone equal the file: remove every record that is not in it")
	flags.BoolVar(&operation.Force, "force", false, "let --prune remove more than half of the zone's records")
	flags.BoolVar(&dotlessFull, "dotless-full", false, "read a dotless name like mx.example.net as a full name")
	flags.BoolVar(&dotlessRelative, "dotless-relative", false, "read such a name as relative to the origin, as BIND does")
	return changesRecords(a, cmd, func(args []string) (records.Operation, error) {
		switch {
		case dotlessFull && dotlessRelative:
			return nil, fault.Usage("give either --dotless-full or --dotless-relative")
		case dotlessFull:
			operation.Dotless = zonefile.DotlessIsFull
		case dotlessRelative:
			operation.Dotless = zonefile.DotlessIsRelative
		}
		if len(args) > 1 {
			operation.Zone = args[1]
		} else if len(a.session.Settings.Zones) > 0 {
			operation.Zone = "@" // This is the zone of --zone, which wins over the file's.
		}
		operation.Path = args[0]
		return operation, nil
	})
}
