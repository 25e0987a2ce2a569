package commit

import (
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/signer"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Edit is a change to the records of one zone.
type Edit struct {
	Zone *zoneset.Zone
	zone.Result
	// Resign is names whose signatures are to be renewed.
	Resign []dnsname.Name
}

// Size is about the bytes that the edit writes. Each name that it touches is stored whole, and the journal has each record
// that it adds or removes, with its owner.
func (e Edit) Size() int {
	bytes := journal.Entry{Removed: e.Removed, Added: e.Added}.Size()
	for _, w := range e.Writes {
		bytes += len(w.Name) + len(w.After)
	}
	return bytes
}

// Batch collects what one commit stores. The zero value is empty. It must be filled and committed under the write lock,
// which means in a Job or inside Exclusively.
type Batch struct {
	contents store.Batch
	size     int // of the edits
	// These are indexes into contents.
	changes  map[store.ID]int
	receipts map[store.MessageID]int

	unsigned    map[store.ID]*unsignedChange
	namesToSign int // by the jobs
	presigned   signer.Memo
}

// reset empties the batch, and keeps its room.
func (b *Batch) reset() {
	changes, receipts := b.contents.Changes, b.contents.Receipts
	clear(changes) // They would keep old versions of zones in memory.
	clear(b.changes)
	clear(b.receipts)
	*b = Batch{contents: store.Batch{Changes: changes[:0], Receipts: receipts[:0]}, changes: b.changes, receipts: b.receipts}
}

// Current returns a zone as the batch leaves it so far.
func (b *Batch) Current(z *zoneset.Zone) *zone.Zone {
	if i, ok := b.changes[z.ID]; ok && b.contents.Changes[i].Zone != nil {
		return b.contents.Changes[i].Zone
	}
	return z.Records()
}

// Add takes an edit that was made on Current, and gives it an entry in the zone's journal.
func (b *Batch) Add(e Edit, origin journal.Origin) {
	if !e.Changed() {
		return
	}
	c := b.change(e.Zone.ID)
	b.noteUnsigned(e.Zone.ID, e.Zone.Tenant.ID.Pool, e.signingChange())
	b.size += e.Size()
	c.Zone = e.After
	c.Writes = append(c.Writes, e.Writes...)
	if e.SerialMoved() { // A renewed lease is stored, but changes no answer.
		c.Journal = append(c.Journal, journal.NewEntry(origin, e.Result))
	}
}

// Create makes a zone. writes must be all the names that it has records at.
func (b *Batch) Create(info store.Info, z *zone.Zone, writes []zone.Write) {
	*b.change(info.ID) = store.Change{ID: info.ID, Info: &info, Zone: z, Writes: writes}
	b.noteUnsigned(info.ID, info.Pool, signer.Change{After: z})
}

// SetInfo replaces a zone's info. That is also how a zone is deleted.
func (b *Batch) SetInfo(info store.Info) { b.change(info.ID).Info = &info }

// Purge drops the kept records of a deleted zone.
func (b *Batch) Purge(info store.Info) {
	info.Purged = true
	b.SetInfo(info)
}

// Forget drops all that is stored of a deleted zone, its last serial too.
func (b *Batch) Forget(info store.Info) {
	info.Forgotten = true
	b.Purge(info)
}

// SetMeta stores values about the store as a whole.
func (b *Batch) SetMeta(meta map[string]string) { b.contents.Meta = meta }

// AddReceipt stores what became of a signed message.
func (b *Batch) AddReceipt(r store.Receipt) {
	if b.receipts == nil {
		b.receipts = map[store.MessageID]int{}
	}
	b.receipts[r.MessageID] = len(b.contents.Receipts)
	b.contents.Receipts = append(b.contents.Receipts, r)
}

// dropReceipts takes back all but the first few.
func (b *Batch) dropReceipts(kept int) {
	for _, r := range b.contents.Receipts[kept:] {
		delete(b.receipts, r.MessageID)
	}
	b.contents.Receipts = b.contents.Receipts[:kept]
}

// change returns the batch's one change of a zone.
func (b *Batch) change(id store.ID) *store.Change {
	i, ok := b.changes[id]
	if !ok {
		if b.changes == nil {
			b.changes = map[store.ID]int{}
		}
		i = len(b.contents.Changes)
		b.changes[id] = i
		b.contents.Changes = append(b.contents.Changes, store.Change{ID: id})
	}
	return &b.contents.Changes[i]
}
