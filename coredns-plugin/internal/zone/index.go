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
// which lies in the tree itself, and the name shares one allocation with its node and that node's signatures.
type item struct {
	start            uint64 // the first 8 bytes of the name
	packed           string // the name, the node and the signatures
	nameEnd, nodeEnd uint32
}

func newIndex() *index {
	return btree.NewBTreeGOptions(func(a, b item) bool {
		return a.start < b.start || a.start == b.start && a.name() < b.name()
	}, btree.Options{Degree: treeDegree, NoLocks: true})
}

// replace gives a name a node, or none, and returns the one that it had. The name keeps its signatures while it has a node.
func replace(tree *index, below dnsname.Name, n Node) Node {
	if n == "" {
		before, _ := tree.Delete(newItem(below, ""))
		return before.node()
	}
	next := newItem(below, n)
	before, _ := tree.Set(next)
	if signatures := before.signatures(); signatures != "" {
		tree.Set(next.withSignatures(signatures))
	}
	return before.node()
}

// replaceSignatures returns those that a name had. It does nothing for a name with no node.
func replaceSignatures(tree *index, below dnsname.Name, signatures Node) Node {
	before, found := tree.Get(newItem(below, ""))
	if found && before.signatures() != signatures {
		tree.Set(before.withSignatures(signatures))
	}
	return before.signatures()
}

// newItem allocates only if there is a node.
func newItem(below dnsname.Name, n Node) item {
	var start [8]byte
	copy(start[:], below)
	return item{binary.BigEndian.Uint64(start[:]), string(below) + string(n), uint32(len(below)), uint32(len(below) + len(n))}
}

func (i item) withSignatures(signatures Node) item {
	i.packed = i.packed[:i.nodeEnd] + string(signatures)
	return i
}

func (i item) name() dnsname.Name { return dnsname.Name(i.packed[:i.nameEnd]) }
func (i item) node() Node         { return Node(i.packed[i.nameEnd:i.nodeEnd]) }
func (i item) signatures() Node   { return Node(i.packed[i.nodeEnd:]) }
