package zone

import (
	"encoding/binary"
	"iter"
)

// Node is every record of one name, packed the same way in memory and in the store. It is a run of sets in order of
// type. All numbers are big-endian:
//
//	set:    type(2) ttl(4) size(4) record...
//	record: length(2) flags(1) [expires(8)] data
type Node string

// Set is the packed records of one name and type. The zero Set is an absent one.
type Set struct {
	Type   uint16
	TTL    uint32
	packed string
}

// Record is one member of a set.
type Record struct {
	Data string
	// Expires is the Unix second at which the record goes away, or 0 for never.
	Expires int64
	// Derived marks a record that the server made, and may remove, on the tenant's behalf.
	Derived bool
}

const (
	setHeader    = 10
	recordHeader = 3

	flagExpires = 1 << 0
	flagDerived = 1 << 1
)

func be16(s string) uint16 { return uint16(s[0])<<8 | uint16(s[1]) }
func be32(s string) uint32 { return uint32(be16(s))<<16 | uint32(be16(s[2:])) }
func be64(s string) uint64 { return uint64(be32(s))<<32 | uint64(be32(s[4:])) }

// Sets yields the sets in order of type.
func (n Node) Sets() iter.Seq[Set] {
	return func(yield func(Set) bool) {
		for s := string(n); s != ""; {
			end := setHeader + int(be32(s[6:]))
			if !yield(Set{Type: be16(s), TTL: be32(s[2:]), packed: s[setHeader:end]}) {
				return
			}
			s = s[end:]
		}
	}
}

// Set returns the set of one type.
func (n Node) Set(rrtype uint16) Set {
	for s := range n.Sets() {
		if s.Type == rrtype {
			return s
		}
	}
	return Set{}
}

// Exists reports whether the set has a record.
func (s Set) Exists() bool { return s.packed != "" }

// Records yields the members in canonical order.
func (s Set) Records() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for p := s.packed; p != ""; {
			length, flags := int(be16(p)), p[2]
			p = p[recordHeader:]
			r := Record{Derived: flags&flagDerived != 0}
			if flags&flagExpires != 0 {
				r.Expires = int64(be64(p))
				p = p[8:]
			}
			r.Data, p = p[:length], p[length:]
			if !yield(r) {
				return
			}
		}
	}
}

// IsDerived reports whether the set exists, and the server made all of it.
func (s Set) IsDerived() bool {
	for r := range s.Records() {
		if !r.Derived {
			return false
		}
	}
	return s.Exists()
}

// First is the data of the first member: all there is, for SOA, CNAME and DNAME.
func (s Set) First() string {
	for r := range s.Records() {
		return r.Data
	}
	return ""
}

// With returns the node with one more set, or as it is if there is no data. It is for the server's own records, which need
// no order.
func (n Node) With(rrtype uint16, ttl uint32, data ...string) Node {
	if len(data) == 0 {
		return n
	}
	size := len(n) + setHeader
	records := make([]Record, 0, 2)
	for _, d := range data {
		records = append(records, Record{Data: d})
		size += recordHeader + len(d)
	}
	return Node(appendSet(append(make([]byte, 0, size), n...), rrtype, ttl, records...))
}

// WithSet is With for a set that exists.
func (n Node) WithSet(s Set) Node {
	header := binary.BigEndian.AppendUint16(make([]byte, 0, setHeader), s.Type)
	header = binary.BigEndian.AppendUint32(header, s.TTL)
	header = binary.BigEndian.AppendUint32(header, uint32(len(s.packed)))
	return n + Node(header) + Node(s.packed)
}

func appendSet(b []byte, rrtype uint16, ttl uint32, records ...Record) []byte {
	b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(b, rrtype), ttl)
	b = append(b, 0, 0, 0, 0)
	start := len(b)
	for _, r := range records {
		b = append(binary.BigEndian.AppendUint16(b, uint16(len(r.Data))), 0)
		flags := len(b) - 1
		if r.Derived {
			b[flags] |= flagDerived
		}
		if r.Expires != 0 {
			b[flags] |= flagExpires
			b = binary.BigEndian.AppendUint64(b, uint64(r.Expires))
		}
		b = append(b, r.Data...)
	}
	binary.BigEndian.PutUint32(b[start-4:], uint32(len(b)-start))
	return b
}

// Valid reports whether the framing of a node from the store is whole.
func (n Node) Valid() bool {
	for s := string(n); s != ""; {
		if len(s) < setHeader || uint64(be32(s[6:])) > uint64(len(s)-setHeader) || be32(s[6:]) == 0 {
			return false
		}
		end := setHeader + int(be32(s[6:]))
		for p := s[setHeader:end]; p != ""; {
			if len(p) < recordHeader {
				return false
			}
			size := recordHeader + int(be16(p)) + 8*int(p[2]&flagExpires)
			if size > len(p) {
				return false
			}
			p = p[size:]
		}
		s = s[end:]
	}
	return true
}

// Usage is what a zone or a name holds. Bytes is the size of its records in a transfer, before compression.
type Usage struct{ Records, Bytes int }

// Plus adds two usages.
func (u Usage) Plus(o Usage) Usage { return Usage{u.Records + o.Records, u.Bytes + o.Bytes} }

// Minus subtracts o.
func (u Usage) Minus(o Usage) Usage { return Usage{u.Records - o.Records, u.Bytes - o.Bytes} }

// usage measures a node whose owner takes ownerLen bytes.
func (n Node) usage(ownerLen int) (u Usage) {
	for s := range n.Sets() {
		for r := range s.Records() {
			u = u.Plus(Usage{1, ownerLen + 10 + len(r.Data)})
		}
	}
	return u
}

// DerivedBytes is what the derived records of a node add to a zone's Usage, if its owner takes ownerLen bytes.
func (n Node) DerivedBytes(ownerLen int) (bytes int) {
	for s := range n.Sets() {
		for r := range s.Records() {
			if r.Derived {
				bytes += ownerLen + 10 + len(r.Data)
			}
		}
	}
	return bytes
}
