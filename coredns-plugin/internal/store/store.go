// Package store is the contract between the DNS server and the storage that keeps its zones across restarts.
package store

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

const (
	// HistoryBytes bounds the histories of all the zones of one tenant in a pool. The oldest entries go first, and so do those
	// past HistoryAge. A store may be over it by TrimEvery and the tenant's last commit.
	HistoryBytes = 16 << 20
	HistoryAge   = 90 * 24 * time.Hour
	// TrimEvery is how much a tenant adds to its history between two checks of those bounds.
	TrimEvery = 1 << 20
	// JournalBytes is how far back an incremental transfer reaches, and one entry more.
	JournalBytes = 2 << 20
)

// ID identifies a zone in the store. A zone that is deleted and made again gets a new one.
type ID uint64

// Info says which pool and tenant a zone belongs to. Its JSON form is stored.
type Info struct {
	ID   ID           `json:"id,string"`
	Pool string       `json:"pool"`
	Name dnsname.Name `json:"name"`
	// Tenant is the name of the tenant's own zone.
	Tenant dnsname.Name `json:"tenant"`
	// GrantedAt is when the engine gave the zone to the tenant, by the engine's clock.
	GrantedAt time.Time `json:"granted_at"`
	// FirstGrantedAt is the time of the first grant, if the zone has since been granted again and has kept its records.
	FirstGrantedAt time.Time `json:"first_granted_at,omitzero"`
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
	// Home is set for a zone that a tenant lost while it stayed in the pool. It is the ID of the tenant's own zone, which
	// tells the tenant from an earlier one of its name. Bytes is the size of the records that the zone had then.
	Home  ID  `json:"home,string,omitempty"`
	Bytes int `json:"bytes,omitempty"`
	// Purged means that a deleted zone's records are gone. The head stays, for its serial.
	Purged bool `json:"purged,omitempty"`
	// Forgotten removes a purged zone from the store altogether, so it is seen only in a Change.
	Forgotten bool `json:"forgotten,omitempty"`
}

// HeldSince is when the zone's present tenant first got it. A grant from before that time was to another party.
func (i Info) HeldSince() time.Time {
	if i.FirstGrantedAt.IsZero() {
		return i.GrantedAt
	}
	return i.FirstGrantedAt
}

// KeepsHistory is true for a live zone, and for one that its tenant has lost for as long as the records are kept. Otherwise
// deleting a zone would wipe out who did what in it.
func (i Info) KeepsHistory() bool { return i.DeletedAt.IsZero() || i.Home != 0 && !i.Purged }

// FeedMark is the newest page of a pool's feed that any server has acted on. The times are the engine's.
type FeedMark struct {
	Version  string    `json:"version"`
	Time     time.Time `json:"time"`
	PoolTime time.Time `json:"pool_time"`
}

// Change is what one commit does to one zone.
type Change struct {
	ID ID
	// Info, if set, makes the zone or replaces its info. Without KeepsHistory it drops the journal, and with Purged the records.
	Info *Info
	// Zone is the zone after the change. Its head is stored. It may be nil where only Info changes.
	Zone    *zone.Zone
	Writes  []zone.Write // in order: a later one replaces an earlier one of the same name
	Journal []journal.Entry
	// Whole means that Writes and Journal are all that the zone has, and replace what was stored of it.
	Whole bool
}

// HasProofs reports whether the change writes anything of DNSSEC's.
func (c Change) HasProofs() bool {
	return c.Zone != nil && slices.ContainsFunc(c.Writes, func(w zone.Write) bool { return w.IsProof(c.Zone.Apex()) })
}

// Batch is what one commit stores.
type Batch struct {
	Changes  []Change
	Receipts []Receipt
	// Meta is values about the store as a whole. Each replaces the one with the same key.
	Meta map[string]string
	// Time is the present, by which the store drops old receipts and history. It is not stored, and may be zero.
	Time time.Time
}

// Empty reports whether there is nothing to store.
func (b Batch) Empty() bool { return len(b.Changes)+len(b.Receipts)+len(b.Meta) == 0 }

// Add makes b store a later batch too.
func (b *Batch) Add(later Batch) {
	b.Changes = append(b.Changes, later.Changes...)
	b.Receipts = append(b.Receipts, later.Receipts...)
	if b.Meta == nil && len(later.Meta) > 0 {
		b.Meta = map[string]string{}
	}
	maps.Copy(b.Meta, later.Meta)
}

// Store keeps zones. Its methods may run at once, but no two commits to one zone may.
type Store interface {
	// Load calls fn for every zone, before the first Commit. A deleted zone comes with its head alone.
	Load(fn func(Info, *zone.Zone)) error

	// Commit returns nil once the whole batch would outlast a loss of power. After a crash, all are there or none is.
	// Each commit has a sync of its own, so the caller batches. After an error the caller must not serve the changes,
	// and does not retry them. Later commits can succeed. The store does not keep the batch's slices.
	Commit(Batch) error

	// Receipt returns what a commit stored of a message. It is kept until ReceiptGrace after the message has expired.
	Receipt(MessageID) (r Receipt, found bool, err error)

	// Meta returns the newest value of each key in a Batch.Meta.
	Meta() (map[string]string, error)

	// Journal yields the newest JournalBytes of a zone's entries, whole, newest first and with no gap. It stops after an error.
	Journal(id ID, apex dnsname.Name) iter.Seq2[journal.Entry, error]

	// History is Journal for all that is kept, but for the entries whose cause is journal.Signing. If older entries
	// were dropped, the last is a mark.
	History(id ID, apex dnsname.Name) iter.Seq2[journal.Entry, error]

	// Records reads a zone as it is stored, also a deleted one.
	Records(Info) (*zone.Zone, error)

	// Reclaim gives the disk that dropped records took back to the system now, and not in the store's own time.
	Reclaim(context.Context) error

	// Close waits for the calls under way. Later ones fail.
	Close() error
}

// Replica is a Store that can be the local copy of a shared log. A position is the log's own, and "" is none.
type Replica interface {
	Store

	// Position is that of the last commit. Commit leaves none, since the copy then differs from the log.
	Position() (string, error)
	// CommitAt is Commit, and stores the position with the batch.
	CommitAt(b Batch, position string) error
	// Export calls fn with all that is stored, in several batches, as of the position that it returns. Each zone comes
	// whole, also a deleted one, with the newest of its history. The zones share historyBytes. Commits go on meanwhile.
	Export(historyBytes int, fn func(Batch) error) (position string, err error)
}

// Shared is a Store that other servers write too. Commit fails with ErrBehind unless this server has taken in all
// earlier commits. It checks that even for an empty batch, so a decision that rests on a read can be confirmed.
type Shared interface {
	Store

	// News signals that another server's commit has arrived, and waits for CatchUp.
	News() <-chan struct{}
	// CatchUp calls take with each such commit in order, once it is durable here. In a change, Zone has only the head.
	// It must not run at once with Commit.
	CatchUp(take func(Batch)) error
}

var (
	// ErrBehind means that nothing was stored: catch up, and decide again.
	ErrBehind = errors.New("another server has committed since")
	// ErrDown means that a Shared store is not in use, and has logged why. The commit may yet arrive through CatchUp.
	ErrDown = errors.New("the shared store is not in use")
)
