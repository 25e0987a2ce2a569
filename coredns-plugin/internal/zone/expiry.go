package zone

import (
	"encoding/binary"
	"iter"

	"github.com/tidwall/btree"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// expiries orders the names that have a leased record by the first such record's end. A key is that time, in 8 bytes,
// and the name below the apex.
type expiries = btree.Map[string, struct{}]

// expiryKey is "" for a node with no leased record.
func expiryKey(below dnsname.Name, n Node) string {
	var first int64
	for s := range n.Sets() {
		for r := range s.Records() {
			if r.Expires != 0 && (first == 0 || r.Expires < first) {
				first = r.Expires
			}
		}
	}
	if first == 0 {
		return ""
	}
	return string(binary.BigEndian.AppendUint64(nil, uint64(first))) + string(below)
}

// reindex notes a change to a name, in a zone that nobody reads yet.
func (z *Zone) reindex(below dnsname.Name, before, after Node) {
	if key := expiryKey(below, before); key != "" {
		z.expiries.Delete(key)
	}
	if key := expiryKey(below, after); key != "" {
		if z.expiries == nil {
			z.expiries = btree.NewMap[string, struct{}](treeDegree)
		}
		z.expiries.Set(key, struct{}{})
	}
}

// Expired yields the names that have a record whose lease has ended by the Unix second now.
func (z *Zone) Expired(now int64) iter.Seq[dnsname.Name] {
	return func(yield func(dnsname.Name) bool) {
		if z.expiries != nil {
			z.expiries.Scan(func(key string, _ struct{}) bool {
				return int64(be64(key)) <= now && yield(z.apex+dnsname.Name(key[8:]))
			})
		}
	}
}
