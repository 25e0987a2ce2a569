// Package packedmap is an ordered map from strings to strings that never changes: an Editor makes the next version, which
// shares all that it did not touch.
//
// It is a B+tree whose entries are packed into strings of about a kilobyte. So an entry costs six bytes beside its key and value,
// a look-up touches few cache lines, and the garbage collector has one object to mark for each leaf. The keys and values that
// it returns are parts of those strings: whoever keeps one keeps its leaf alive, and nothing else.
package packedmap

import "iter"

// Entry is a key of at most 1,024 bytes, and its value. No value is empty, so the zero Entry stands for none.
type Entry struct{ Key, Value string }

// Map is one version. The zero value is empty. It is safe for concurrent use.
type Map struct{ root node }

// node is a leaf if it has no children, and its page then has the entries. Otherwise the page has one key for each child
// but the first: the least that belongs in that child. Only the root can be empty, and all leaves are equally deep.
type node struct {
	page     page
	children []node
}

// childFor returns the index of the child in which a key belongs.
func (n *node) childFor(key string) int {
	i, found := n.page.search(key)
	if found {
		return i + 1
	}
	return i
}

// leafFor returns the leaf in which a key belongs, and the subtrees just before and after it, which may be nil.
func (n *node) leafFor(key string) (leaf page, previous, next *node) {
	for n.children != nil {
		i := n.childFor(key)
		if i > 0 {
			previous = &n.children[i-1]
		}
		if i+1 < len(n.children) {
			next = &n.children[i+1]
		}
		n = &n.children[i]
	}
	return n.page, previous, next
}

// Get returns the value of a key, or "".
func (m Map) Get(key string) string {
	leaf, _, _ := m.root.leafFor(key)
	i, found := leaf.search(key)
	if !found {
		return ""
	}
	return leaf.entry(i).Value
}

// AtOrAfter returns the first entry whose key is not less than key.
func (m Map) AtOrAfter(key string) Entry {
	leaf, _, next := m.root.leafFor(key)
	i, _ := leaf.search(key)
	if i == leaf.len() {
		return next.first()
	}
	return leaf.entry(i)
}

// After returns the first entry whose key is greater than key.
func (m Map) After(key string) Entry { return m.AtOrAfter(key + "\x00") }

// AtOrBefore returns the last entry whose key is not greater than key.
func (m Map) AtOrBefore(key string) Entry { return m.before(key, true) }

// Before returns the last entry whose key is less than key.
func (m Map) Before(key string) Entry { return m.before(key, false) }

func (m Map) before(key string, orAt bool) Entry {
	leaf, previous, _ := m.root.leafFor(key)
	i, found := leaf.search(key)
	switch {
	case found && orAt:
		return leaf.entry(i)
	case i == 0:
		return previous.last()
	}
	return leaf.entry(i - 1)
}

// First returns the entry with the least key.
func (m Map) First() Entry { return m.root.first() }

// Last returns the entry with the greatest key.
func (m Map) Last() Entry { return m.root.last() }

func (n *node) first() Entry {
	for n != nil && n.children != nil {
		n = &n.children[0]
	}
	if n == nil || n.page == "" {
		return Entry{}
	}
	return n.page.entry(0)
}

func (n *node) last() Entry {
	for n != nil && n.children != nil {
		n = &n.children[len(n.children)-1]
	}
	if n == nil || n.page == "" {
		return Entry{}
	}
	return n.page.entry(n.page.len() - 1)
}

// From yields the entries in order, from the first whose key is not less than key. From "" that is all of them.
func (m Map) From(key string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) { m.root.walk(key, yield) }
}

func (n node) walk(from string, yield func(Entry) bool) (more bool) {
	if n.children != nil {
		for _, child := range n.children[n.childFor(from):] {
			if !child.walk(from, yield) {
				return false
			}
			from = ""
		}
		return true
	}
	first, _ := n.page.search(from)
	for i := first; i < n.page.len(); i++ {
		if !yield(n.page.entry(i)) {
			return false
		}
	}
	return true
}
