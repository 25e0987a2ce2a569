package zone

import (
	"encoding/binary"
	"iter"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// expiryKey orders names by the end of their first lease. It is that time, in 8 bytes, and the name below the apex. It is ""
// for a node with no leased record.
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

// moveExpiry notes a change to a name.
func (b *Builder) moveExpiry(below dnsname.Name, before, after Node) {
	const present = "+" // The key says it all, but a value must not be empty.
	if key := expiryKey(below, before); key != "" {
		b.expiries.Put(key, "")
	}
	if key := expiryKey(below, after); key != "" {
		b.expiries.Put(key, present)
	}
}

// Expired yields the names that have a record whose lease has ended by the Unix second now.
func (z *Zone) Expired(now int64) iter.Seq[dnsname.Name] {
	return func(yield func(dnsname.Name) bool) {
		for e := range z.expiries.From("") {
			if int64(be64(e.Key)) > now || !yield(z.apex+dnsname.Name(e.Key[8:])) {
				return
			}
		}
	}
}
