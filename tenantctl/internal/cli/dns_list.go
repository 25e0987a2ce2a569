package cli

import (
	"context"
	"fmt"
	"io"
	"iter"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
)

type dnsListResult struct {
	outcome
	Records []records.Record `json:"records"`
	Notes   []string         `json:"notes,omitempty"`
}

// lines aligns the columns itself, because a tabwriter would keep the whole table in memory.
func (r dnsListResult) lines() iter.Seq[string] {
	var nameWidth, ttlWidth, typeWidth int
	for _, record := range r.Records {
		nameWidth = max(nameWidth, len(record.Name))
		ttlWidth = max(ttlWidth, len(strconv.Itoa(int(record.TTL))))
		typeWidth = max(typeWidth, len(record.Type))
	}
	return func(yield func(string) bool) {
		for _, record := range r.Records {
			line := fmt.Sprintf("%-*s  %-*d  %-*s  %s", nameWidth, record.Name, ttlWidth, record.TTL, typeWidth, record.Type, record.Data)
			if !yield(line) {
				return
			}
		}
	}
}

func (r dnsListResult) writeJSON(out io.Writer) error {
	return writeJSONWithList(out, dnsListResult{r.outcome, []records.Record{}, r.Notes}, r.Records)
}

func newDNSListCommand(a *app) *cobra.Command {
	var typeName string
	cmd := &cobra.Command{
		Use: "list [NAME]", Short: "List the records of all zones, or of one name",
		Long: `List the records of all zones, or of one name.

A key that may not transfer zones, such as a workload's, can list only by NAME.
With a key file or --provider, the zones are those of --zone.`,
		Example: "  tenantctl dns list --type A\n  tenantctl dns list api --json",
	}
	cmd.Flags().StringVar(&typeName, "type", "", "list only records of this `type`")
	return readsRecords(a, cmd, a.reportLong, func(ctx context.Context, p *records.Publisher, name string) (_ longResult, err error) {
		// An unset shell variable must not list every zone.
		if name == "" && cmd.Flags().NArg() > 0 {
			return nil, fault.Usage(`"" is not a DNS name: give one, or leave the argument out`)
		}
		query := records.Query{Name: name}
		if typeName != "" {
			query.Type, err = records.ParseType(typeName)
			if err != nil {
				return nil, err
			}
		}
		list, err := p.List(ctx, query)
		return dnsListResult{Records: list, Notes: a.printNotes(p)}, err
	})
}

// printNotes writes a publisher's notes to standard error, since standard output has only records, and returns them for JSON.
func (a *app) printNotes(p *records.Publisher) []string {
	notes := p.TakeNotes()
	for _, note := range notes {
		a.progress("note: %s", note)
	}
	return notes
}

type dnsExportResult struct {
	outcome
	records.Exported
	Notes []string `json:"notes,omitempty"`
}

func (r dnsExportResult) Text() string { return r.File }

func newDNSExportCommand(a *app) *cobra.Command {
	return readsRecords(a, &cobra.Command{
		Use: "export [ZONE]", Short: "Print a zone as a zone file",
		Example: "  tenantctl dns export > tdemo.zone\n  tenantctl dns export 129.20.10.in-addr.arpa",
	}, a.report, func(ctx context.Context, p *records.Publisher, zone string) (result, error) {
		exported, err := p.Export(ctx, zone)
		return dnsExportResult{Exported: exported, Notes: a.printNotes(p)}, err
	})
}
