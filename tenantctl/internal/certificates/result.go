package certificates

import (
	"slices"
	"time"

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
	Directory  string    `json:"directory"`
	Names      []string  `json:"names"`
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
		Action:     action,
		CA:         r.Authority.Kind,
		Directory:  r.Directory,
		Names:      r.Request.Names,
		Addresses:  append([]string{}, r.Request.Addresses...),
		Serial:     r.Current.Serial,
		Expiration: r.Current.Expiration,
		RenewAt:    r.Current.RenewAt,
		Notes:      notes,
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
