package zone

import (
	"encoding/binary"

	"github.com/tidwall/btree"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// A small degree keeps down what each edit copies.
const treeDegree = 8

// index holds a zone's nodes, in the order of the part of their names below the apex.
type index = btree.BTreeG[item]

// item keeps a name beside its node, and the name's start in the tree itself. So a search mostly reads no other memory
// than the tree's until it has found its name.
type item struct {
	start   uint64
	both    string
	nameLen int
}

func newIndex() *index {
	return btree.NewBTreeGOptions(func(a, b item) bool {
		return a.start < b.start || a.start == b.start && a.name() < b.name()
	}, btree.Options{Degree: treeDegree, NoLocks: true})
}

// newItem allocates only if there is a node.
func newItem(below dnsname.Name, n Node) item {
	var start [8]byte
	copy(start[:], below)
	return item{binary.BigEndian.Uint64(start[:]), string(below) + string(n), len(below)}
}

func (i item) name() dnsname.Name { return dnsname.Name(i.both[:i.nameLen]) }
func (i item) node() Node         { return Node(i.both[i.nameLen:]) }
