package cli

import (
	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/zonefile"
)

type dnsExportResult struct {
	outcome
	Zone string `json:"zone"`
	File string `json:"file"`
}

func (r dnsExportResult) Text() string { return r.File }

func newDNSExportCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "export [ZONE]", Short: "Print a zone as a zone file", Args: cobra.MaximumNArgs(1),
		Example:           "  tenantctl dns export > tdemo.zone\n  tenantctl dns export 129.20.10.in-addr.arpa",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			p, zone, err := a.publisherAndZone(cmd.Context(), args)
			if err != nil {
				return err
			}
			rrs, err := p.Client.Transfer(cmd.Context(), zone)
			if err != nil {
				return err
			}
			zonefile.Sort(rrs)
			file, err := zonefile.Write(zone, rrs)
			if err != nil {
				return err
			}
			return a.report(dnsExportResult{Zone: zone, File: file})
		},
	}
}
