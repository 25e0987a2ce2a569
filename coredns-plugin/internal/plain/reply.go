package plain

import (
	"encoding/binary"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Writer writes one reply at a time. The zero value is ready.
type Writer struct {
	msg      []byte
	suffixes []suffix
	saved    int // bytes, by compression
}

// suffix is a name that later ones can point to.
type suffix struct {
	wire   string
	offset int
}

// Reply writes all but the OPT record into room, and gives up once that is over limit, which is below 16 KiB. It also
// returns the size without compression.
func (w *Writer) Reply(room []byte, q *Query, a *zone.Answer, names *dnsname.Scratch, limit int) (msg []byte, fullSize int, fits bool) {
	const response, authoritative, checkingDisabled = 0x80, 0x04, 0x10
	w.msg, w.suffixes, w.saved = room[:0], w.suffixes[:0], 0
	w.msg = append(w.msg, q.Head[:wire.HeaderLen]...)
	w.msg[2], w.msg[3] = response|q.Head[2]&wire.RecursionDesired, q.Head[3]&checkingDisabled|byte(a.Rcode)
	if a.Authoritative {
		w.msg[2] |= authoritative
	}
	w.name(q.spelled, false)
	w.msg = append(w.msg, q.Head[len(q.Head)-4:]...)

	for i, section := range [...][]zone.Entry{a.Answer, a.Authority, a.Additional} {
		var count uint16
		for _, e := range section {
			owner := q.spelled
			if e.Owner != q.Name {
				owner = names.Wire(e.Owner)
			}
			for r := range e.Set.Records() {
				if len(r.Data) > max(limit, 2*dnsname.MaxWire+20) { // no compression helps it
					return nil, 0, false
				}
				if w.record(owner, e.Set, r.Data); len(w.msg) > limit {
					return nil, 0, false
				}
				count++
			}
		}
		binary.BigEndian.PutUint16(w.msg[6+2*i:], count)
	}
	return w.msg, len(w.msg) + w.saved, true
}

func (w *Writer) record(owner string, set zone.Set, data string) {
	w.name(owner, true)
	w.msg = binary.BigEndian.AppendUint32(w.msg, uint32(set.Type)<<16|dns.ClassINET)
	w.msg = append(binary.BigEndian.AppendUint32(w.msg, set.TTL), 0, 0)
	start := len(w.msg)

	// Only the types of RFC 1035 may be compressed (RFC 3597 §4).
	fixed, names, compress := 0, 0, true
	switch set.Type {
	case dns.TypeNS, dns.TypeCNAME, dns.TypePTR:
		names = 1
	case dns.TypeSOA:
		names = 2
	case dns.TypeMX:
		fixed, names = 2, 1
	case dns.TypeSRV:
		fixed, names, compress = 6, 1, false
	case dns.TypeDNAME:
		names, compress = 1, false
	}
	w.msg, data = append(w.msg, data[:fixed]...), data[fixed:]
	for range names {
		size := dnsname.WireLen(data)
		w.name(data[:size], compress)
		data = data[size:]
	}
	w.msg = append(w.msg, data...)
	binary.BigEndian.PutUint16(w.msg[start-2:], uint16(len(w.msg)-start))
}

// name points only to a suffix in the same letter case, so that every name keeps its spelling.
func (w *Writer) name(name string, compress bool) {
	for at := 0; name[at] != 0; at += int(name[at]) + 1 {
		rest := name[at:]
		switch offset := w.find(rest); {
		case offset == 0:
			w.suffixes = append(w.suffixes, suffix{rest, len(w.msg) + at})
		case compress:
			w.msg = binary.BigEndian.AppendUint16(append(w.msg, name[:at]...), 0xc000|uint16(offset))
			w.saved += len(rest) - 2
			return
		}
	}
	w.msg = append(w.msg, name...)
}

func (w *Writer) find(name string) (offset int) {
	for _, s := range w.suffixes {
		if s.wire == name {
			return s.offset
		}
	}
	return 0
}
