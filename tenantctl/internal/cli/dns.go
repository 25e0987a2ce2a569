package cli

import (
	"context"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/records"
)

func init() { register(newDNSCommand) }

func newDNSCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "dns", Short: "Change and read records",
		Long: `Change and read records.

A NAME is relative to the tenant's zone (api, @ for the zone itself) or full.
With --key-file and --server these commands need no OpenBao, and work with any
RFC 2136 server. With --provider they work at Route 53, Cloudflare or FreeIPA.
Relative names then need --zone.`,
	}
	cmd.AddCommand(newDNSAddCommand(a), newDNSAddCNAMECommand(a), newDNSAddSRVCommand(a), newDNSAddTXTCommand(a),
		newDNSSetCommand(a), newDNSRemoveCommand(a), newDNSListCommand(a), a.needsRFC2136(newDNSHistoryCommand(a)),
		a.needsRFC2136(newDNSUndoCommand(a)), newDNSImportCommand(a), newDNSExportCommand(a), a.needsRFC2136(newDNSDSCommand(a)))
	return cmd
}

type dnsResult struct {
	outcome
	records.Result
	// Error is what stopped the command after these changes.
	Error string `json:"error,omitempty"`
}

func (r dnsResult) lines() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, note := range r.Notes {
			if !yield("note: " + note) {
				return
			}
		}
		for _, c := range r.Changes {
			if !yield(c.String()) {
				return
			}
		}
		yield(r.summary())
	}
}

func (r dnsResult) writeJSON(out io.Writer) error {
	rest := r
	rest.Changes = []records.Change{}
	return writeJSONWithList(out, rest, r.Changes)
}

// changesRecords makes cmd a command that applies the operation which parse makes of its arguments.
func changesRecords(a *app, cmd *cobra.Command, parse func(args []string) (records.Operation, error)) *cobra.Command {
	a.writes(cmd)
	a.waits(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		operation, err := parse(args)
		if err != nil {
			return err
		}
		done, err := a.session.Apply(cmd.Context(), operation)
		result := dnsResult{outcome: a.outcome(len(done.Changes) > 0), Result: done}
		if err != nil && !result.Changed {
			return err
		}
		if err != nil {
			result.Error = err.Error()
		}
		return errors.Join(err, a.reportLong(result))
	}
	return cmd
}

// readsRecords makes cmd a command that reports what read returns for its one optional argument.
func readsRecords[R any](
	a *app, cmd *cobra.Command, report func(R) error, read func(context.Context, *records.Publisher, string) (R, error),
) *cobra.Command {
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		publisher, err := a.session.Publisher(cmd.Context())
		if err != nil {
			return err
		}
		found, err := read(cmd.Context(), publisher, strings.Join(args, ""))
		if err != nil {
			return err
		}
		return report(found)
	}
	return cmd
}
