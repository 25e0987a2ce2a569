package certificates

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
)

// Action is what happened to a directory.
type Action string

// The actions. Scripts read them in the JSON output.
const (
	Unchanged Action = "unchanged"
	Installed Action = "installed" // It has a certificate for other names than before.
	Renewed   Action = "renewed"   // It has a new certificate for the same names.
	Mended    Action = "mended"    // The files were missing or wrong.
	Updated   Action = "updated"   // Only the record changed.
	Revoked   Action = "revoked"
	Skipped   Action = "skipped"
	Failed    Action = "failed"
)

// Result is what happened to a directory, and what it holds now. In a dry run it is what would happen.
type Result struct {
	Action     Action    `json:"action"`
	CA         string    `json:"ca"` // The kind of CA.
	Usage      api.Usage `json:"usage"`
	Directory  string    `json:"directory"`
	Names      []string  `json:"names"` // A client has its URI here.
	Addresses  []string  `json:"ip_sans"`
	Serial     string    `json:"serial_number,omitempty"`
	Expiration time.Time `json:"expiration,omitzero"`
	RenewAt    time.Time `json:"renew_at,omitzero"`
	Reloaded   bool      `json:"reloaded"`
	Notes      []string  `json:"notes,omitempty"`
	Error      string    `json:"error,omitempty"`

	pendingCommand string // The reload command, if it has yet to run.
}

func resultOf(r *certstore.Record, action Action, notes ...string) Result {
	result := Result{
		Action: action, CA: r.Authority.Kind, Usage: r.Request.Usage(), Directory: r.Directory, Notes: notes,
		Names: r.Request.Names, Addresses: append([]string{}, r.Request.Addresses...),
		Serial: r.Current.Serial, Expiration: r.Current.Expiration, RenewAt: r.Current.RenewAt,
	}
	if r.NeedsReload() {
		result.pendingCommand = r.Request.Exec
	}
	return result
}

// Changed reports whether anything was written or reloaded.
func (r Result) Changed() bool {
	return r.Reloaded || slices.Contains([]Action{Installed, Renewed, Mended, Updated}, r.Action)
}

// reload runs each command that the results have pending, once however many share it, and notes the outcome in them.
// What a command prints goes to the session's progress.
func (m *manager) reload(ctx context.Context, results []Result) error {
	var commands []string
	directories := map[string][]string{} // By command.
	byDirectory := map[string]*Result{}
	for i, result := range results {
		command := result.pendingCommand
		if command == "" {
			continue
		}
		if directories[command] == nil {
			commands = append(commands, command)
		}
		directories[command] = append(directories[command], result.Directory)
		byDirectory[result.Directory] = &results[i]
	}
	var failures error
	for _, command := range commands {
		reloaded, output, err := m.store.Reload(ctx, command, directories[command])
		for line := range strings.Lines(output) {
			m.session.Progressf("%s", strings.TrimRight(line, "\r\n"))
		}
		for _, directory := range reloaded {
			byDirectory[directory].Reloaded = true
		}
		if err != nil {
			failures = errors.Join(failures, err)
			for _, directory := range directories[command] {
				byDirectory[directory].Error = err.Error()
			}
		}
	}
	return failures
}
