package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/internal/zonefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
)

type importOptions struct {
	prune, force                 bool
	dotlessFull, dotlessRelative bool
}

func newDNSImportCommand(a *app) *cobra.Command {
	var options importOptions
	cmd := &cobra.Command{
		Use: "import FILE [ZONE]", Short: "Add the records of a zone file", Args: cobra.RangeArgs(1, 2),
		Long: `Add the records of a zone file, or of standard input if FILE is -.

The zone is ZONE, or --zone, or the one that the file's first $ORIGIN or its SOA
names, or the tenant's own. Nothing is sent if the file has a mistake or a
conflict. The zone's serial is raised past the file's, so that the secondaries
of a zone that moves here fetch it.`,
		Example: "  tenantctl dns import tdemo.zone\n  tenantctl dns import tdemo.zone --prune --dry-run",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.importZone(cmd.Context(), args[0], args[1:], options)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.prune, "prune", false, "make the zone equal the file: remove every record that is not in it")
	flags.BoolVar(&options.force, "force", false, "let --prune remove more than half of the zone's records")
	flags.BoolVar(&options.dotlessFull, "dotless-full", false, "read a dotless name like mx.example.net as a full name")
	flags.BoolVar(&options.dotlessRelative, "dotless-relative", false, "read such a name as relative to the origin, as BIND does")
	a.writes(cmd)
	a.waits(cmd)
	return cmd
}

func (o importOptions) dotless() (zonefile.Dotless, error) {
	switch {
	case o.dotlessFull && o.dotlessRelative:
		return 0, fault.Usage("give either --dotless-full or --dotless-relative")
	case o.dotlessFull:
		return zonefile.DotlessIsFull, nil
	case o.dotlessRelative:
		return zonefile.DotlessIsRelative, nil
	}
	return zonefile.DotlessIsError, nil
}

func (a *app) importZone(ctx context.Context, path string, named []string, options importOptions) error {
	dotless, err := options.dotless()
	if err != nil {
		return err
	}
	text, err := textfile.Read(path, zonefile.MaxBytes)
	if err != nil {
		return err
	}
	p, err := a.publisher(ctx)
	if err != nil {
		return err
	}
	zone, err := a.zoneToImport(ctx, p, text, named)
	if err != nil {
		return err
	}
	file, err := zonefile.Read(text, zone, dotless)
	if errors.Is(err, zonefile.ErrDotless) {
		return fault.Usage("%s: %w: give --dotless-full for the first reading, or --dotless-relative for the second, "+
			"which is BIND's", path, err)
	}
	if err != nil {
		return fault.Usage("%s: %w", path, err)
	}
	if len(file.Records)+len(file.Skipped) == 0 && options.prune && !options.force {
		return fault.Usage("%s has no records, so --prune would empty %s: if you mean that, give --force", path, zone)
	}
	result, err := a.importFile(ctx, p, zone, path, file, options)
	return a.finishEdit(ctx, result, []string{zone}, err)
}

func (a *app) zoneToImport(ctx context.Context, p *records.Publisher, text string, named []string) (string, error) {
	if len(named) > 0 {
		return p.Zone(ctx, named[0])
	}
	if len(a.settings.Zones) == 0 {
		zone := zonefile.Zone(text)
		if p.Discover || slices.Contains(p.Zones, zone) {
			return p.Zone(ctx, zone)
		}
	}
	return p.Zone(ctx, "")
}

// importFile sends the records and then the serial, so that no old secondary fetches a zone that is half filled.
func (a *app) importFile(
	ctx context.Context, p *records.Publisher, zone, path string, file *zonefile.File, options importOptions,
) (dnsResult, error) {
	var notes []string
	changes, err := p.Edit(ctx, a.dryRun, func(d *records.Draft) error {
		imported, err := d.Import(zone, file.Records, options.prune)
		if err != nil {
			return err
		}
		notes = imported.Kept
		if 2*imported.Pruned > imported.Prunable && !options.force {
			tooMany := fault.Usage("--prune would remove %d of the %d records of %s: check that %s is whole, then give --force",
				imported.Pruned, imported.Prunable, zone, path)
			if !a.dryRun {
				return tooMany
			}
			notes = append(notes, tooMany.Error()) // a dry run is the way to see what would go
		}
		return conflictsIn(path, file, imported.Conflicts)
	})
	if err == nil && file.SOA != nil {
		var raised []records.Change
		raised, err = p.RaiseSerial(ctx, zone, file.SOA, a.dryRun)
		changes = append(changes, raised...)
	}
	return dnsResult{Changes: changes, Notes: append(file.Notes(), notes...)}, err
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
