// Package store is the contract between the server and the place where records last.
package store

import (
	"errors"
	"iter"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// JournalBytes is how much of each zone's journal is kept at least. A store keeps no more than twice that, and one entry.
const JournalBytes = 1 << 20

// ID names one life of a zone. A zone that is deleted and made again gets another.
type ID uint64

// Info is whose a zone is. Its JSON form is stored.
type Info struct {
	ID   ID           `json:"id,string"`
	Pool string       `json:"pool"`
	Name dnsname.Name `json:"name"`
	// Tenant is the name of the tenant's own zone.
	Tenant dnsname.Name `json:"tenant"`
	// GrantedAt is when the engine gave the zone to the tenant, by the engine's clock.
	GrantedAt time.Time `json:"granted_at"`
	// AutoPTR means that this reverse zone has been filled with derived PTRs, and is kept in step.
	AutoPTR bool `json:"auto_ptr,omitempty"`
	// Children is the tenant's zones that this one has been given delegations to.
	Children []dnsname.Name `json:"children,omitempty"`
	// Catalog marks a pool's catalog zone, which has no tenant.
	Catalog bool `json:"catalog,omitempty"`
	// Feed is set for a catalog in a Shared store.
	Feed *FeedMark `json:"feed,omitempty"`
	// DeletedAt is when the zone stopped answering, by this server's clock.
	DeletedAt time.Time `json:"deleted_at,omitzero"`
	// Purged means that the records and the journal are gone. The head stays, for its serial.
	Purged bool `json:"purged,omitempty"`
}

// FeedMark is the newest page of a pool's feed that any server has acted on. The times are the engine's.
type FeedMark struct {
	Version  string    `json:"version"`
	Time     time.Time `json:"time"`
	PoolTime time.Time `json:"pool_time"`
}

// Change is what one commit does to one zone.
type Change struct {
	ID ID
	// Info, if set, makes the zone or replaces its info. With Purged it drops the records and the journal.
	Info *Info
	// Zone is the zone after the change. Its head is stored. It may be nil where only Info changes.
	Zone    *zone.Zone
	Writes  []zone.Write // in order: a later one replaces an earlier one of the same name
	Journal []journal.Entry
	// Whole means that Writes and Journal are all that the zone has: what was stored of it goes.
	Whole bool
}

// Store keeps zones. Its methods may run at once, but no two commits to one zone may.
type Store interface {
	// Load calls fn for every zone, before the first Commit. A deleted zone comes with its head alone.
	Load(fn func(Info, *zone.Zone)) error

	// Commit returns nil once all the changes would outlast a loss of power. After a crash, all are there or none is.
	// Each commit has a sync of its own, so the caller batches. After an error the caller must not serve the changes,
	// and does not retry them. Later commits can succeed.
	Commit(changes []Change) error

	// Journal yields the entries of a zone, newest first, with no gap. It stops after an error.
	Journal(id ID, apex dnsname.Name) iter.Seq2[journal.Entry, error]

	// Records reads a zone as it is stored, also a deleted one.
	Records(Info) (*zone.Zone, error)

	// Close waits for the calls under way. Later ones fail.
	Close() error
}

// Replica is a Store that can be the local copy of a shared log. A position is the log's own, and "" is none.
type Replica interface {
	Store

	// Position is that of the last commit. Commit leaves none, since the copy then differs from the log.
	Position() (string, error)
	// CommitAt is Commit, and stores the position with the changes.
	CommitAt(changes []Change, position string) error
	// Export calls fn with each zone whole, also the deleted ones, all as of the position that it returns. A zone has
	// the newest journalBytes of its journal. Commits go on meanwhile.
	Export(journalBytes int, fn func(Change) error) (position string, err error)
}

// Shared is a Store that other servers write too. Commit fails with ErrBehind unless this server has taken in all
// earlier commits. It checks that even for no changes, so a decision that rests on a read can be confirmed.
type Shared interface {
	Store

	// News yields after a commit of another server has come.
	News() <-chan struct{}
	// CatchUp calls take with each such commit in order, once it is durable here. In a change, Zone has only the head.
	// It must not run at once with Commit.
	CatchUp(take func([]Change)) error
}

var (
	// ErrBehind means that nothing was stored: catch up, and decide again.
	ErrBehind = errors.New("another server has committed since")
	// ErrDown means that a Shared store is not in use, and has logged why. The commit may yet come as news.
	ErrDown = errors.New("the shared store is not in use")
)
