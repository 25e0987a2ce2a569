package zone

import (
	"encoding/binary"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/packedmap"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// indexed is what a zone's index has under the part of a name below the apex, or "" if the name has no records:
//
//	length of the node(4) node signatures
type indexed string

const indexedHeader = 4

func newIndexed(n, signatures Node) indexed {
	if n == "" {
		return ""
	}
	var length [indexedHeader]byte
	binary.BigEndian.PutUint32(length[:], uint32(len(n)))
	return indexed(string(length[:]) + string(n) + string(signatures))
}

func (i indexed) node() Node {
	if i == "" {
		return ""
	}
	return Node(i[indexedHeader:][:be32(string(i))])
}

func (i indexed) signatures() Node {
	if i == "" {
		return ""
	}
	return Node(i[indexedHeader:][be32(string(i)):])
}

// at looks up a name within the zone.
func (z *Zone) at(name dnsname.Name) indexed { return indexed(z.names.Get(string(name[len(z.apex):]))) }

// Builder makes a version of a zone from nodes as a store keeps them. It is quickest if their names come in order.
type Builder struct {
	zone                   *Zone
	ownsProofs             bool // whether zone.proofs is a copy that no earlier version has
	names, expiries, chain packedmap.Editor
}

// Build starts from this version, which stays as it is.
func (z *Zone) Build() Builder {
	next := *z
	return Builder{zone: &next, names: z.names.Edit(), expiries: z.expiries.Edit()}
}

// Put gives a name a node, or none. below is the name with the apex cut off. It keeps its signatures while it has a node.
func (b *Builder) Put(below dnsname.Name, n Node) {
	if isProof(below) {
		b.putProof(below, n)
		return
	}
	before := indexed(b.names.Get(string(below)))
	b.names.Put(string(below), string(newIndexed(n, before.signatures())))
	b.moveExpiry(below, before.node(), n)

	z := b.zone
	if below == dnsname.Root {
		z.apexNode = n
	}
	ownerLen := len(z.apex) + len(below) + 1
	z.usage = z.usage.Plus(n.usage(ownerLen)).Minus(before.node().usage(ownerLen))
}

// putSignatures returns those that a name had. It does nothing for a name with no node.
func (b *Builder) putSignatures(below dnsname.Name, signatures Node) Node {
	before := indexed(b.names.Get(string(below)))
	if before.signatures() != signatures {
		b.names.Put(string(below), string(newIndexed(before.node(), signatures)))
	}
	return before.signatures()
}

// Zone returns the new version. It is the same one each time, so nothing may be put once others read it.
func (b *Builder) Zone() *Zone {
	b.zone.names, b.zone.expiries = b.names.Map(), b.expiries.Map()
	if b.ownsProofs {
		b.zone.proofs.chain = b.chain.Map()
	}
	return b.zone
}
