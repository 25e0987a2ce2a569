package control

import (
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/restore"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
)

// version must be the same at both ends, so that no option is ever ignored.
const version = 3

type verb string

const (
	verbBackup   verb = "backup"
	verbRestore  verb = "restore"
	verbDeleted  verb = "deleted"
	verbUndelete verb = "undelete"
	verbPurge    verb = "purge"
	// verbRestoreAll is verbRestore for a whole backup, which ends the holding back of its pools.
	verbRestoreAll verb = "restore-all"
	verbStartEmpty verb = "start-empty"
)

// request opens a connection. In a restore, a file follows it for each zone.
type request struct {
	Version int
	Verb    verb
	Zones   []store.Info
	Options restore.Options
}

// reply answers a request. In a backup, a file follows it for each zone.
type reply struct {
	Error   string
	At      time.Time
	Zones   []store.Info
	Deleted []Deleted
	Result
}

// Result is what a command changed.
type Result struct {
	Outcomes  []restore.Outcome
	Takeovers []restore.Takeover
}

// File is a zone file.
type File struct {
	// Path is only for messages.
	Path string
	Text []byte
}

// Deleted is a deleted zone whose records are kept.
type Deleted struct {
	store.Info
	Records int
}
