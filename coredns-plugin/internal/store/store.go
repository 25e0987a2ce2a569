// Package store is the contract between the server and the place where records last.
package store

import (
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
	// DeletedAt is when the zone stopped answering, by this server's clock.
	DeletedAt time.Time `json:"deleted_at,omitzero"`
	// Purged means that the records and the journal are gone. The head stays, for its serial.
	Purged bool `json:"purged,omitempty"`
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
}

// Store keeps zones. Its methods may run at once, but no two commits to one zone may.
type Store interface {
	// Load calls fn for every zone, before the first Commit. A deleted zone comes with its head alone.
	Load(fn func(Info, *zone.Zone)) error

	// Commit returns nil once all the changes would outlast a loss of power. After a crash, all are there or none is.
	// Commits that run at once share a sync. After an error the caller must not serve the changes, and does not retry.
	Commit(changes []Change) error

	// Journal yields the entries of a zone, newest first, with no gap. It stops after an error.
	Journal(id ID, apex dnsname.Name) iter.Seq2[journal.Entry, error]

	// Close waits for the calls under way. Later ones fail.
	Close() error
}
