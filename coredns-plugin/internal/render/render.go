// Package render makes a reply of a zone's answer. Writer.Reply is the one place that does so: the fast path sends its
// bytes as they are, and the plugin chain gets them decoded, through Message. It owns no state.
package render

import (
	"encoding/binary"
	"math"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Bits of a header's third and fourth bytes.
const (
	responseBit         = 0x80
	authoritativeBit    = 0x04
	checkingDisabledBit = 0x10
)

// maxCompressibleData is the size of the largest data that has names to compress, which is that of an SOA.
const maxCompressibleData = 2*dnsname.MaxWire + 20

// Question is the part of a query that its reply repeats.
type Question struct {
	// Head is the query's header and question, as they are on the wire.
	Head []byte
	Name dnsname.Name
	// Spelled is Name on the wire, in the client's letter case.
	Spelled string
}

// Writer writes one reply at a time, straight from a zone's packed records. The bytes are those that the DNS library
// would write. The zero value is ready, and once it has grown it allocates nothing.
type Writer struct {
	uncompressed bool

	msg      []byte
	counts   [3]int // of the records in the answer, authority and additional sections
	suffixes []suffix
	saved    int // bytes, by compression
}

// suffix is a name that later ones can point to.
type suffix struct {
	wire   string
	offset int
}

// Reply writes all but the OPT record into room, and gives up once that is over limit. A compression pointer reaches
// only 16 KiB, so limit must be below that. fullSize is the size that the reply would have without compression.
func (w *Writer) Reply(room []byte, q *Question, a *zone.Answer, names *dnsname.Scratch, limit int) (msg []byte, fullSize int, fits bool) {
	w.begin(room, q, a)
	for i, section := range [...][]zone.Entry{a.Answer, a.Authority, a.Additional} {
		count := 0
		for _, entry := range section {
			owner := q.Spelled
			if entry.Owner != q.Name {
				owner = names.Wire(entry.Owner)
			}
			for record := range entry.Set.Records() {
				if len(record.Data) > max(limit, maxCompressibleData) { // It cannot fit, so it is not copied.
					return nil, 0, false
				}
				w.record(owner, entry.Set, record.Data)
				if len(w.msg) > limit {
					return nil, 0, false
				}
				count++
			}
		}
		w.counts[i] = count
		binary.BigEndian.PutUint16(w.msg[6+2*i:], uint16(count))
	}
	return w.msg, len(w.msg) + w.saved, true
}

// Uncompressed is Reply with no pointers, and so with no limit.
func (w *Writer) Uncompressed(room []byte, q *Question, a *zone.Answer, names *dnsname.Scratch) []byte {
	w.uncompressed = true
	msg, _, _ := w.Reply(room, q, a, names, math.MaxInt)
	w.uncompressed = false
	return msg
}

// begin forgets the last reply, and writes the header and the question.
func (w *Writer) begin(room []byte, q *Question, a *zone.Answer) {
	w.suffixes = w.suffixes[:0]
	w.saved = 0
	w.msg = room[:0]
	w.msg = append(w.msg, q.Head[:wire.HeaderLen]...)
	w.msg[2] = responseBit | q.Head[2]&wire.RecursionDesired
	w.msg[3] = q.Head[3]&checkingDisabledBit | byte(a.Rcode)
	if a.Authoritative {
		w.msg[2] |= authoritativeBit
	}
	w.name(q.Spelled, false)
	typeAndClass := q.Head[len(q.Head)-4:]
	w.msg = append(w.msg, typeAndClass...)
}

func (w *Writer) record(owner string, set zone.Set, data string) {
	w.name(owner, true)
	w.msg = binary.BigEndian.AppendUint32(w.msg, uint32(set.Type)<<16|dns.ClassINET)
	w.msg = binary.BigEndian.AppendUint32(w.msg, set.TTL)
	w.msg = append(w.msg, 0, 0) // The data's length is known only once its names are compressed.
	start := len(w.msg)

	offset, count, compress := namesInData(set.Type)
	w.msg = append(w.msg, data[:offset]...)
	data = data[offset:]
	for range count {
		size := dnsname.WireLen(data)
		w.name(data[:size], compress)
		data = data[size:]
	}
	w.msg = append(w.msg, data...)
	binary.BigEndian.PutUint16(w.msg[start-2:], uint16(len(w.msg)-start))
}

// namesInData says where the names in a type's data begin, and how many there are. Only those in the types of RFC 1035
// may be compressed (RFC 3597 §4), but later names may point to the others too.
func namesInData(rrtype uint16) (offset, count int, compress bool) {
	switch rrtype {
	case dns.TypeNS, dns.TypeCNAME, dns.TypePTR:
		return 0, 1, true
	case dns.TypeSOA:
		return 0, 2, true
	case dns.TypeMX:
		return 2, 1, true
	case dns.TypeSRV:
		return 6, 1, false
	case dns.TypeDNAME:
		return 0, 1, false
	}
	return 0, 0, false
}

// name writes a name. It points only to a suffix in the same letter case, so that every name keeps its spelling.
func (w *Writer) name(name string, compress bool) {
	for at := 0; name[at] != 0 && !w.uncompressed; at += int(name[at]) + 1 {
		rest := name[at:]
		offset := w.find(rest)
		if offset == 0 {
			w.suffixes = append(w.suffixes, suffix{rest, len(w.msg) + at})
		} else if compress {
			w.msg = append(w.msg, name[:at]...)
			w.msg = binary.BigEndian.AppendUint16(w.msg, 0xc000|uint16(offset))
			w.saved += len(rest) - 2
			return
		}
	}
	w.msg = append(w.msg, name...)
}

// find returns where a name was written before, or 0.
func (w *Writer) find(name string) (offset int) {
	for _, s := range w.suffixes {
		if s.wire == name {
			return s.offset
		}
	}
	return 0
}
