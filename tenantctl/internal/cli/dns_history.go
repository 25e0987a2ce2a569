package cli

import (
	"context"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/tenantctl/internal/history"
)

const timeHelp = `A TIME is like 2026-03-01T10:00:00Z, the local 2026-03-01 10:00, or how long
ago, such as 90m or 7d.`

// timeFlag is zero unless it is given.
type timeFlag struct{ *time.Time }

func (timeFlag) Type() string   { return "time" }
func (timeFlag) String() string { return "" }

func (f timeFlag) Set(text string) (err error) {
	*f.Time, err = history.ParseTime(text, time.Now())
	return err
}

// refuseEmpty keeps an unset shell variable from choosing other changes than were meant.
func refuseEmpty(cmd *cobra.Command, flags ...string) error {
	for _, name := range flags {
		if flag := cmd.Flags().Lookup(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return fault.Usage("--%s is empty: give a value, or leave it out", name)
		}
	}
	return nil
}

type dnsHistoryResult struct{ *history.History }

func (r dnsHistoryResult) lines() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, e := range r.Events {
			for line := range e.Lines() {
				if !yield(line) {
					return
				}
			}
		}
	}
}

func (r dnsHistoryResult) writeJSON(out io.Writer) error {
	frame := struct {
		outcome
		Events       []history.Data `json:"events"`
		DroppedUntil string         `json:"dropped_until,omitempty"`
	}{Events: []history.Data{}}
	if !r.DroppedUntil.IsZero() {
		frame.DroppedUntil = history.FormatTime(r.DroppedUntil)
	}
	events := make([]history.Data, len(r.Events))
	for i, e := range r.Events {
		events[i] = e.Data()
	}
	return writeJSONWithList(out, frame, events)
}

func newDNSHistoryCommand(a *app) *cobra.Command {
	var query history.Query
	cmd := &cobra.Command{
		Use: "history [ZONE]", Short: "Show who changed what, and the latest refusals",
		Long: `Show who changed what, and the latest refusals, oldest first, in all of the
tenant's zones. A change that matches is shown whole.

ZONE is any one of the zones. Only a key file needs it.

` + timeHelp,
		Example: "  tenantctl dns history --limit 10\n  tenantctl dns history --name api\n" +
			"  tenantctl dns history --person lab-admin --since 7d --json",
	}
	flags := cmd.Flags()
	flags.StringVar(&query.Name, "name", "", "only what touched this `name`")
	flags.StringVar(&query.Key, "by-key", "", "only what this `key` signed")
	flags.StringVar(&query.Person, "person", "", "only what this `entity` did: its name or ID, or operator")
	flags.StringVar(&query.Change, "change", "", "only the change with this `ID`")
	flags.Var(timeFlag{&query.Since}, "since", "only from this `TIME` on")
	flags.Var(timeFlag{&query.Until}, "until", "only up to this `TIME`")
	flags.IntVar(&query.Limit, "limit", 0, "only this `number` of the newest events")
	return readsRecords(a, cmd, a.reportLong, func(ctx context.Context, p *records.Publisher, zone string) (longResult, error) {
		if err := refuseEmpty(cmd, "name", "by-key", "person", "change"); err != nil {
			return nil, err
		}
		query.Zone = zone
		found, err := history.List(ctx, p, query)
		if err == nil && found.DroppedUntil.After(query.Since) {
			a.progress("changes up to %s are no longer all kept", history.FormatTime(found.DroppedUntil))
		}
		return dnsHistoryResult{found}, err
	})
}

func newDNSUndoCommand(a *app) *cobra.Command {
	var operation history.Undo
	cmd := &cobra.Command{
		Use: "undo", Short: "Reverse the last change, a chosen one, or all since a time", Args: cobra.NoArgs,
		Long: `Reverse the last change that a key made, whoever it was, or a chosen one, or all
since a time. --dry-run shows the plan.

Nothing is sent if that would overwrite a later change to the same records, or
is outside the key's scope. An undo is itself a change, so a second one brings
back what the first took away.

` + timeHelp,
		Example: "  tenantctl dns undo --dry-run\n  tenantctl dns undo --change 5f0c2a9e41d7b683\n  tenantctl dns undo --to 15m",
	}
	flags := cmd.Flags()
	flags.StringVar(&operation.Change, "change", "", "reverse the change with this `ID`, which dns history shows")
	flags.Var(timeFlag{&operation.To}, "to", "reverse all changes after this `TIME`")
	flags.BoolVar(&operation.Force, "force", false, "overwrite later changes to the same records")
	return changesRecords(a, cmd, func([]string) (records.Operation, error) { return operation, refuseEmpty(cmd, "change") })
}
