package records

import (
	"context"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// ImportText is Import for a text that is at hand. It opens no file. Prune has no bound, so show a dry run first.
type ImportText struct {
	// Text is as textfile.Decode returns it.
	Text string
	// Zone is one of the publisher's.
	Zone    string
	Dotless zonefile.Dotless
	Prune   bool
}

// Apply carries out the operation.
func (o ImportText) Apply(ctx context.Context, p *Publisher, dryRun bool) (Result, error) {
	file, err := zonefile.Read(o.Text, o.Zone, o.Dotless)
	if err != nil {
		return Result{}, fault.Usage("%w", err)
	}
	if len(file.Records)+len(file.Skipped) == 0 {
		return Result{}, fault.Usage("there are no records to import: give lines such as www 300 A 10.20.129.10")
	}
	return importRules{origin: "the file", prune: o.Prune, force: true}.apply(ctx, p, o.Zone, file, dryRun)
}
