package zone

import (
	"encoding/binary"

	"github.com/tidwall/btree"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// An edit copies each tree node on its path, so small nodes make edits cheap.
const treeDegree = 8

// index holds a zone's nodes, in the order of the part of their names below the apex.
type index = btree.BTreeG[item]

// item is one name and its records. It is laid out to spare the processor's cache: most comparisons are decided by start,
// which lies in the tree itself, and the name shares one allocation with its node.
type item struct {
	start   uint64 // the first 8 bytes of the name
	both    string // the name, followed by the node
	nameLen int
}

func newIndex() *index {
	return btree.NewBTreeGOptions(func(a, b item) bool {
		return a.start < b.start || a.start == b.start && a.name() < b.name()
	}, btree.Options{Degree: treeDegree, NoLocks: true})
}

// replace gives a name a node, or none, and returns the one that it had.
func replace(tree *index, below dnsname.Name, n Node) Node {
	var before item
	if n == "" {
		before, _ = tree.Delete(newItem(below, ""))
	} else {
		before, _ = tree.Set(newItem(below, n))
	}
	return before.node()
}

// newItem allocates only if there is a node.
func newItem(below dnsname.Name, n Node) item {
	var start [8]byte
	copy(start[:], below)
	return item{binary.BigEndian.Uint64(start[:]), string(below) + string(n), len(below)}
}

func (i item) name() dnsname.Name { return dnsname.Name(i.both[:i.nameLen]) }
func (i item) node() Node         { return Node(i.both[i.nameLen:]) }
