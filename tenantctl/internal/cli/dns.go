package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/miekg/dns"
	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/tenantctl/internal/records"
)

func init() { register(newDNSCommand) }

func newDNSCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "dns", Short: "Change and read records",
		Long: `Change and read records.

A NAME is relative to the tenant's zone (api, @ for the zone itself) or full.
With --key-file and --server these commands need no OpenBao, and work with any
RFC 2136 server. Relative names then need --zone.`,
	}
	cmd.AddCommand(newDNSAddCommand(a), newDNSAddCNAMECommand(a), newDNSAddSRVCommand(a), newDNSAddTXTCommand(a),
		newDNSSetCommand(a), newDNSRemoveCommand(a), newDNSListCommand(a), newDNSHistoryCommand(a),
		newDNSImportCommand(a), newDNSExportCommand(a))
	return cmd
}

type dnsResult struct {
	outcome
	Changes []records.Change `json:"changes"`
	Notes   []string         `json:"notes,omitempty"`
	// Error is what stopped the command after these changes.
	Error string `json:"error,omitempty"`
}

func (r dnsResult) Text() string {
	var text strings.Builder
	for _, note := range r.Notes {
		fmt.Fprintln(&text, "note:", note)
	}
	for _, c := range r.Changes {
		fmt.Fprintln(&text, c)
	}
	return text.String() + r.summary()
}

// finishEdit waits if that was asked for, and reports what was changed, also where err stopped the rest.
func (a *app) finishEdit(ctx context.Context, result dnsResult, zones []string, err error) error {
	if err == nil {
		err = a.wait(ctx, result.Changes, zones...)
	}
	if result.outcome = a.outcome(len(result.Changes) > 0); err != nil {
		if !result.Changed {
			return err
		}
		result.Error = err.Error()
	}
	return errors.Join(err, a.report(result))
}

// nameEdit is a plan for the name that is a command's first argument.
type nameEdit struct {
	*records.Draft
	publisher *records.Publisher
	name      string
}

// editsName makes cmd a command that changes one name. plan gets the arguments after the name.
func (a *app) editsName(cmd *cobra.Command, plan func(e nameEdit, args []string) error) *cobra.Command {
	a.writes(cmd)
	a.waits(cmd)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		p, err := a.publisher(ctx)
		if err != nil {
			return err
		}
		name, err := p.Name(args[0])
		if err != nil {
			return err
		}
		var zones []string
		changes, err := p.Edit(ctx, a.dryRun, func(d *records.Draft) error {
			d.Insist()
			err := plan(nameEdit{d, p, name}, args[1:])
			zones = d.Zones()
			return err
		})
		result := dnsResult{Changes: changes}
		if strings.Contains(args[0], ".") && !strings.ContainsAny(args[0], "_*") && dns.CanonicalName(args[0]) != name {
			result.Notes = []string{fmt.Sprintf("%s is taken as relative, and means %s", args[0], name)}
		}
		return a.finishEdit(ctx, result, zones, err)
	}
	return cmd
}
