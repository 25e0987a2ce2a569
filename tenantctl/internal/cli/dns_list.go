package cli

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/miekg/dns"
	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/zonefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
)

type dnsListResult struct {
	outcome
	Records []records.Record `json:"records"`
}

func (r dnsListResult) Text() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, record := range r.Records {
		_, _ = fmt.Fprintf(table, "%s\t%d\t%s\t%s\n", record.Name, record.TTL, record.Type, record.Data)
	}
	_ = table.Flush() // into memory
	return text.String()
}

func newDNSListCommand(a *app) *cobra.Command {
	var typeName string
	cmd := &cobra.Command{
		Use: "list [NAME]", Short: "List the records of all zones, or of one name", Args: cobra.MaximumNArgs(1),
		Long: `List the records of all zones, or of one name.

A key that may not transfer zones, such as a workload's, can list only by NAME.
With a key file, the zones are those of --zone.`,
		Example: "  tenantctl dns list --type A\n  tenantctl dns list api --json", ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var rrtype uint16
			if typeName != "" {
				if rrtype, err = parseRecordType(typeName); err != nil {
					return err
				}
			}
			p, err := a.publisher(cmd.Context())
			if err != nil {
				return err
			}
			var all []dns.RR
			if len(args) == 0 {
				all, err = listZones(cmd.Context(), p)
			} else {
				all, err = listName(cmd.Context(), p, args[0], rrtype)
			}
			if err != nil {
				return err
			}
			result := dnsListResult{Records: []records.Record{}}
			for _, rr := range all {
				if rrtype == 0 || rr.Header().Rrtype == rrtype {
					result.Records = append(result.Records, records.Show(rr))
				}
			}
			return a.report(result)
		},
	}
	cmd.Flags().StringVar(&typeName, "type", "", "list only records of this `type`")
	return cmd
}

func listZones(ctx context.Context, p *records.Publisher) (all []dns.RR, err error) {
	if _, err := p.Zone(ctx, ""); err != nil {
		return nil, err
	}
	for _, zone := range p.Zones {
		rrs, err := p.Client.Transfer(ctx, zone)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", zone, err)
		}
		zonefile.Sort(rrs)
		all = append(all, rrs...)
	}
	return all, nil
}

func listName(ctx context.Context, p *records.Publisher, text string, rrtype uint16) (rrs []dns.RR, err error) {
	name, err := p.Name(text)
	if err != nil {
		return nil, err
	}
	_, err = p.Edit(ctx, true, func(d *records.Draft) (err error) {
		if rrtype == 0 {
			rrs, err = d.All(name)
		} else {
			rrs, err = d.Get(name, rrtype)
		}
		return err
	})
	zonefile.Sort(rrs)
	return rrs, err
}

type dnsEvent struct {
	Time string `json:"time"`
	Text string `json:"text"`
}

type dnsHistoryResult struct {
	outcome
	Events []dnsEvent `json:"events"`
}

func (r dnsHistoryResult) Text() string {
	var text strings.Builder
	for _, e := range r.Events {
		fmt.Fprintln(&text, e.Time, e.Text)
	}
	return text.String()
}

func newDNSHistoryCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "history [ZONE]", Short: "Show the tenant's latest changes and refusals", Args: cobra.MaximumNArgs(1),
		Long: `Show the tenant's latest changes and refusals, oldest first, in all of its zones.

ZONE is any one of them. Only a key file needs it.`,
		Example: "  tenantctl dns history", ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			p, zone, err := a.publisherAndZone(cmd.Context(), args)
			if err != nil {
				return err
			}
			lines, err := p.Client.History(cmd.Context(), zone)
			if err != nil {
				return err
			}
			result := dnsHistoryResult{Events: make([]dnsEvent, len(lines))}
			for i, line := range lines {
				result.Events[i].Time, result.Events[i].Text, _ = strings.Cut(line, " ")
			}
			return a.report(result)
		},
	}
}

// publisherAndZone also resolves a command's optional ZONE.
func (a *app) publisherAndZone(ctx context.Context, args []string) (*records.Publisher, string, error) {
	p, err := a.publisher(ctx)
	if err != nil {
		return nil, "", err
	}
	zone, err := p.Zone(ctx, strings.Join(args, ""))
	return p, zone, err
}
