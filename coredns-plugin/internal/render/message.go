package render

import (
	"encoding/binary"
	"encoding/hex"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

// Message returns the reply to a query in the form that other plugins can read and change. It has no OPT record and no
// limit on its size, since those are settled when it is sent.
func Message(query *dns.Msg, a *zone.Answer) (*dns.Msg, error) {
	bare := dns.Msg{MsgHdr: query.MsgHdr, Question: query.Question[:1]}
	bare.Rcode = dns.RcodeSuccess // The library cannot pack an extended rcode without an OPT record.
	head, err := bare.Pack()
	if err != nil {
		return nil, err
	}
	spelled := string(head[wire.HeaderLen : len(head)-4])
	question := Question{Head: head, Name: dnsname.FromWire(spelled), Spelled: spelled}

	var w Writer
	packed := w.Uncompressed(make([]byte, 0, dns.MinMsgSize), &question, a, new(dnsname.Scratch))

	// The library reads only the header. It would put every type of record into a struct, and not all of those give the
	// same bytes back.
	reply := new(dns.Msg)
	if err := reply.Unpack(packed[:wire.HeaderLen]); err != nil {
		return nil, err
	}
	reply.Question = []dns.Question{query.Question[0]}
	rest := packed[len(head):]
	for i, section := range []*[]dns.RR{&reply.Answer, &reply.Ns, &reply.Extra} {
		for range w.counts[i] {
			rr, size, err := decodeRecord(rest)
			if err != nil {
				return nil, err
			}
			*section = append(*section, rr)
			rest = rest[size:]
		}
	}
	return reply, nil
}

// ParseSignatures gives the RRSIG records of a reply from Message the library's own type, without which the log plugin
// panics. It is best called once the reply is sent: the library takes such a record for two bytes longer than it is, and
// so can truncate a reply that just fits.
func ParseSignatures(reply *dns.Msg) error {
	for _, section := range [][]dns.RR{reply.Answer, reply.Ns, reply.Extra} {
		for i, rr := range section {
			opaque, ok := rr.(*dns.RFC3597)
			if !ok || opaque.Hdr.Rrtype != dns.TypeRRSIG {
				continue
			}
			data, err := hex.DecodeString(opaque.Rdata)
			if err != nil {
				return err
			}
			header := opaque.Hdr
			header.Rdlength = uint16(len(data))
			section[i], _, err = dns.UnpackRRWithHeader(header, data, 0)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// decodeRecord reads the uncompressed record that packed begins with.
func decodeRecord(packed []byte) (rr dns.RR, size int, err error) {
	const fixedLen = 10 // the type, the class, the TTL and the data's length
	owner, ownerLen, err := dns.UnpackDomainName(packed, 0)
	if err != nil {
		return nil, 0, err
	}
	fixed := packed[ownerLen:]
	rrtype := binary.BigEndian.Uint16(fixed)
	ttl := binary.BigEndian.Uint32(fixed[4:])
	data := fixed[fixedLen:][:binary.BigEndian.Uint16(fixed[8:])]
	return rdata.RR(owner, rrtype, ttl, string(data)), ownerLen + fixedLen + len(data), nil
}
