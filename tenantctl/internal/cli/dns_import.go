package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

func newDNSImportCommand(a *app) *cobra.Command {
	var operation records.Import
	var from, fromKeyFile string
	var dotlessFull, dotlessRelative bool
	cmd := &cobra.Command{
		Use: "import {FILE | --from HOST[:PORT]} [ZONE]", Short: "Add the records of a zone file, or of another server's zone",
		Long: `Add the records of a zone file, or of standard input if FILE is -.

The zone is ZONE, or --zone, or the one that the file's first $ORIGIN or its SOA
names, or the tenant's own. Nothing is sent if the file has a mistake or a
conflict. The zone's serial is raised past the file's, so that the secondaries
of a zone that moves here fetch it.

--from pulls the zone from another server by AXFR. Repeat it until the cut-over:
each run also removes what an earlier one brought and that server no longer has.
--dry-run shows the plan.`,
		Example: `  tenantctl dns import tdemo.zone
  tenantctl dns import tdemo.zone --prune --dry-run
  tenantctl dns import --from 10.20.99.10 --from-key-file transfer.key lab.example.org`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("from") {
				return cobra.MaximumNArgs(1)(cmd, args)
			}
			return cobra.RangeArgs(1, 2)(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&operation.Prune, "prune", false, "make the zone equal the file: remove every record that is not in it")
	flags.BoolVar(&operation.Force, "force", false, "let --prune remove more than half of the zone's records")
	flags.BoolVar(&dotlessFull, "dotless-full", false, "read a dotless name like mx.example.net as a full name")
	flags.BoolVar(&dotlessRelative, "dotless-relative", false, "read such a name as relative to the origin, as BIND does")
	flags.StringVar(&from, "from", "", "pull the zone by AXFR from the server at `host[:port]`, in place of a file")
	flags.StringVar(&fromKeyFile, "from-key-file", "", "TSIG key `file` to sign that transfer with")
	cmd.MarkFlagsMutuallyExclusive("from", "dotless-full")
	cmd.MarkFlagsMutuallyExclusive("from", "dotless-relative")
	return changesRecords(a, cmd, func(args []string) (records.Operation, error) {
		switch {
		case from != "":
			source, err := a.session.OtherServer(from, fromKeyFile)
			return records.Pull{
				Source: source, Zone: strings.Join(args, ""), Prune: operation.Prune, Force: operation.Force,
				StateDir: a.session.Settings.StateDir,
			}, err
		case flags.Changed("from") || fromKeyFile != "":
			return nil, fault.Usage("name the server to pull the zone from with --from HOST[:PORT]")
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
