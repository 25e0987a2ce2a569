package feedlog

import (
	"slices"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// keyChangesFrame is more than the field names and brackets of a feed.KeyChanges take.
const keyChangesFrame = 128

// part is what one page says of one tenant.
type part struct {
	entries []feed.Tenant
	keys    feed.KeyChanges
	size    int

	// complete means that the part brings the reader up to date. If not, the next part starts at next.
	complete bool
	next     TenantPosition

	room  int // The size at which no further key or name is added.
	items int // How many keys and names there are.
}

// nextPart returns what a reader needs next of a tenant. The entry and the deletions always come whole, and with them at least
// one key or name, so the part may be larger than room. A deletion thus never waits behind the tenant's own backlog.
func (h *History) nextPart(from TenantPosition, source Source, room int) *part {
	p := &part{next: from, room: room}
	p.next.seen = h.head
	l := h.tenants[from.tenant]
	if l == nil { // Only a made-up version names such a tenant.
		p.complete = true
		return p
	}

	// The records that this run loaded do not tell which keys and peers were deleted before it.
	missedEarlierRun := from.seen < h.loaded
	if l.entry > from.seen || missedEarlierRun {
		p.entries = source.Entries(from.tenant)
	}
	if len(p.entries) > 0 {
		p.size = sizeOf(p.entries)
	}
	zone, inPool := source.OwnZone(from.tenant)
	if !inPool {
		p.complete = true
		return p
	}

	p.keys = feed.KeyChanges{Zone: WireName(zone), Restart: h.placed.latest[from.tenant] > from.seen}
	p.size += keyChangesFrame + sizeOf(p.keys.Zone)
	if p.keys.Restart {
		p.next.keys = 0
	}
	needsInventory := p.keys.Restart || missedEarlierRun || l.forgotten > from.seen
	if needsInventory {
		p.next.inventory = dnsname.Root
	} else {
		p.addDeletions(l, from.seen, source)
	}
	if needsInventory || p.next.inventory != dnsname.Root {
		p.addInventory(source)
	}
	if p.next.inventory == dnsname.Root {
		p.complete = p.addKeys(l, source)
	}
	return p
}

// addDeletions also names a key that has been made again, so that the old secret stops before the new one has had its turn.
func (p *part) addDeletions(l *TenantLog, seen uint64, source Source) {
	for _, r := range l.removals {
		if r.seq > seen && r.pool == source.Pool() {
			name := WireName(r.keyName)
			p.keys.Deleted = append(p.keys.Deleted, name)
			p.size += sizeOf(name)
		}
	}
}

// addInventory goes on from p.next.inventory, which it leaves at the root once all the names are in.
func (p *part) addInventory(source Source) {
	inventory := &feed.Inventory{After: p.next.inventory}
	p.keys.Inventory, p.next.inventory = inventory, dnsname.Root
	p.size += sizeOf(inventory.After)

	var texts []string
	for _, keyName := range source.KeyNames(p.next.tenant) {
		if name := WireName(keyName); name != dnsname.Root && inventory.Covers(name) {
			texts = append(texts, name.String())
		}
	}
	slices.Sort(texts)
	for _, text := range texts {
		if !p.takeRoom(sizeOf(text)) {
			inventory.Through = inventory.Names[len(inventory.Names)-1]
			p.next.inventory = inventory.Through
			p.size += sizeOf(inventory.Through)
			return
		}
		inventory.Names = append(inventory.Names, WireName(text))
	}
}

// addKeys reports whether all that changed had room.
func (p *part) addKeys(l *TenantLog, source Source) bool {
	for name, seq := range l.keys.since(p.next.keys) {
		key, works := source.Key(p.next.tenant, name)
		if works {
			if !p.takeRoom(sizeOf(key)) {
				return false
			}
			p.keys.Changed = append(p.keys.Changed, key)
		}
		p.next.keys = seq
	}
	return true
}

// takeRoom counts a key or a name in, if it fits or is the first.
func (p *part) takeRoom(size int) bool {
	if p.items > 0 && p.size+size > p.room {
		return false
	}
	p.items++
	p.size += size
	return true
}

func (p *part) addTo(page *feed.Page) {
	page.Tenants = append(page.Tenants, p.entries...)
	if p.keys.Inventory != nil || len(p.keys.Deleted) > 0 || len(p.keys.Changed) > 0 {
		page.Keys = append(page.Keys, p.keys)
	}
}
