package packedmap

import (
	"slices"
	"strings"
)

const (
	// maxChildren is small because an edit copies the list of children of each node on its path.
	maxChildren = 16
	// maxPending bounds the memory that loading a large map takes beside the map.
	maxPending = 4096
)

// Editor makes new versions of a map. It gathers changes and applies them together, so that it copies a leaf once for all
// of that leaf's changes. The zero value starts from an empty map.
type Editor struct {
	base     Map
	pending  []Entry
	greatest string // of the pending keys
}

// Edit starts from m, which stays as it is.
func (m Map) Edit() Editor { return Editor{base: m} }

// Put gives a key a value. An empty one removes the key.
func (e *Editor) Put(key, value string) {
	if len(e.pending) == maxPending {
		e.flush()
	}
	e.pending = append(e.pending, Entry{key, value})
	e.greatest = max(e.greatest, key)
}

// Get returns the value that a key has by now. It is cheapest for a caller that goes through the keys in order.
func (e *Editor) Get(key string) string {
	if key <= e.greatest {
		e.flush()
	}
	return e.base.Get(key)
}

// Map returns the version with all changes so far. The editor can go on from there.
func (e *Editor) Map() Map {
	e.flush()
	return e.base
}

func (e *Editor) flush() {
	if len(e.pending) == 0 {
		return
	}
	slices.SortStableFunc(e.pending, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	e.base = e.base.with(e.pending)
	e.pending, e.greatest = e.pending[:0], ""
}

// part is a subtree that has no parent yet, and the least key that belongs in it.
type part struct {
	from string
	node node
}

// with takes changes in order of their keys. Of several for one key the last counts.
func (m Map) with(changes []Entry) Map {
	parts := m.root.appendChanged(make([]part, 0, 3*maxChildren), "", changes)
	if len(parts) == 0 {
		return Map{}
	}
	for len(parts) > 1 {
		parts = makeParents(parts, 0, "")
	}
	root := parts[0].node
	for len(root.children) == 1 {
		root = root.children[0]
	}
	return Map{root}
}

// appendChanged appends what becomes of a node: nothing if it is left empty, and several nodes if it has grown too large.
//
// Nodes that shrink are not joined. A page takes only the room of its entries, so a small one wastes little, and the tree is never
// deeper than it would be if nothing had been removed.
func (n node) appendChanged(parts []part, from string, changes []Entry) []part {
	if len(changes) == 0 {
		return append(parts, part{from, n})
	}
	if n.children == nil {
		return appendLeaves(parts, from, n.page, changes)
	}
	first := len(parts)
	for i, child := range n.children[:n.page.len()] {
		next, count := n.page.key(i), 0
		for count < len(changes) && changes[count].Key < next {
			count++
		}
		parts = child.appendChanged(parts, from, changes[:count])
		from, changes = next, changes[count:]
	}
	parts = n.children[n.page.len()].appendChanged(parts, from, changes)
	return makeParents(parts, first, n.page)
}

// appendLeaves appends the leaves that take the place of one. They are as few as may be, and about equally full.
func appendLeaves(parts []part, from string, old page, changes []Entry) []part {
	const room = leafSize - pageHeader
	entries := appendMerged(make([]Entry, 0, 64), old, changes)
	remaining := 0
	for _, e := range entries {
		remaining += e.size()
	}
	for len(entries) > 0 {
		goal := evenShare(remaining, room)
		count, size := 1, entries[0].size()
		for size < goal && size+entries[count].size() <= room {
			size += entries[count].size()
			count++
		}
		parts = append(parts, part{from, node{page: pack(entries[:count], old)}})
		entries, remaining = entries[count:], remaining-size
		if len(entries) > 0 {
			from = entries[0].Key
		}
	}
	return parts
}

// appendMerged appends the entries of a leaf as the changes leave them.
func appendMerged(entries []Entry, old page, changes []Entry) []Entry {
	next := 0
	for i, change := range changes {
		if i+1 < len(changes) && changes[i+1].Key == change.Key {
			continue
		}
		at, found := old.search(change.Key)
		for ; next < at; next++ {
			entries = append(entries, old.entry(next))
		}
		if found {
			next++
		}
		if change.Value != "" {
			entries = append(entries, change)
		}
	}
	for ; next < old.len(); next++ {
		entries = append(entries, old.entry(next))
	}
	return entries
}

// makeParents replaces the parts from first on by as few parents as can hold them. old is the page of the parent that they had.
func makeParents(parts []part, first int, old page) []part {
	parts, orphans := parts[:first], parts[first:]
	for len(orphans) > 0 {
		children := make([]node, evenShare(len(orphans), maxChildren))
		keys := make([]Entry, 0, maxChildren)
		for i := range children {
			children[i] = orphans[i].node
			keys = append(keys, Entry{Key: orphans[i].from})
		}
		parts = append(parts, part{keys[0].Key, node{pack(keys[1:], old), children}})
		orphans = orphans[len(children):]
	}
	return parts
}

// evenShare divides a total into as few shares as keep each within the limit, and returns the size of one.
func evenShare(total, limit int) int {
	shares := (total + limit - 1) / limit
	return total / shares
}
