package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/zonefile"
)

func newDNSImportCommand(a *app) *cobra.Command {
	var prune bool
	cmd := &cobra.Command{
		Use: "import FILE [ZONE]", Short: "Add the records of a zone file", Args: cobra.RangeArgs(1, 2),
		Long: `Add the records of a zone file, or of standard input if FILE is -.

The zone is ZONE, or --zone, or the one that the file's first $ORIGIN names, or
the tenant's own. Nothing is sent if the file has a mistake or a conflict.`,
		Example: "  tenantctl dns import tdemo.zone\n  tenantctl dns import tdemo.zone --prune --dry-run",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.importZone(cmd.Context(), args[0], args[1:], prune)
		},
	}
	cmd.Flags().BoolVar(&prune, "prune", false, "make the zone equal the file: remove every record that is not in it")
	a.writes(cmd)
	a.waits(cmd)
	return cmd
}

func (a *app) importZone(ctx context.Context, path string, named []string, prune bool) error {
	text, err := textfile.Read(path, zonefile.MaxBytes)
	if err != nil {
		return err
	}
	p, err := a.publisher(ctx)
	if err != nil {
		return err
	}
	var zone string
	if len(named) > 0 {
		zone = named[0]
	} else if origin := zonefile.Origin(text); len(a.settings.Zones) == 0 && (p.Discover || slices.Contains(p.Zones, origin)) {
		zone = origin
	}
	if zone, err = p.Zone(ctx, zone); err != nil {
		return err
	}
	file, err := zonefile.Read(text, zone)
	if err != nil {
		return fault.Usage("%s: %w", path, err)
	}
	if len(file.Records)+len(file.Skipped) == 0 && prune {
		return fault.Usage("%s has no records, so --prune would empty %s: if you mean that, put the zone's SOA in the file", path, zone)
	}
	var imported records.Imported
	changes, err := p.Edit(ctx, a.dryRun, func(d *records.Draft) (err error) {
		if imported, err = d.Import(zone, file.Records, prune); err != nil {
			return err
		}
		return conflictsIn(path, file, imported.Conflicts)
	})
	return a.finishEdit(ctx, dnsResult{Changes: changes, Notes: append(file.Notes(), imported.Kept...)}, []string{zone}, err)
}

func conflictsIn(path string, file *zonefile.File, conflicts []*records.ConflictError) error {
	const most = 20
	if len(conflicts) == 0 {
		return nil
	}
	line := func(c *records.ConflictError) int { return file.Line(c.Name, c.Type) }
	slices.SortFunc(conflicts, func(a, b *records.ConflictError) int { return cmp.Compare(line(a), line(b)) })
	var errs []error
	for _, c := range conflicts[:min(len(conflicts), most)] {
		errs = append(errs, fmt.Errorf("%s: line %d: %w", path, line(c), c))
	}
	return fault.Refused("%w\nthe import stops, with conflicts in %d of its sets", errors.Join(errs...), len(conflicts))
}

type dnsExportResult struct {
	outcome
	Zone string `json:"zone"`
	File string `json:"file"`
}

func (r dnsExportResult) Text() string { return r.File }

func newDNSExportCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "export [ZONE]", Short: "Print a zone as a zone file", Args: cobra.MaximumNArgs(1),
		Example: "  tenantctl dns export > tdemo.zone\n  tenantctl dns export 129.20.10.in-addr.arpa", ValidArgsFunction: cobra.NoFileCompletions,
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
