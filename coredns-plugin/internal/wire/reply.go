package wire

import (
	"encoding/binary"

	"github.com/miekg/dns"
)

const (
	// OPTLen is the size of an OPT record with no options.
	OPTLen = 11
	// DNSSECOK is the DO bit, in the third byte of an OPT record's TTL.
	DNSSECOK = 0x80
	// Truncated and RecursionDesired are bits of a header's third byte.
	Truncated, RecursionDesired = 0x02, 0x01
)

// BareReply writes into room a reply that has only the low bits of an rcode. head is the request's header, with its
// question if one could be read.
func BareReply(room, head []byte, rcode int) []byte {
	const response, opcodeAndRD = 0x80, 0x79
	reply := room[:0]
	reply = append(reply, head...)
	reply[2], reply[3] = response|reply[2]&opcodeAndRD, byte(rcode&0xf)
	clear(reply[4:HeaderLen])
	if len(head) > HeaderLen {
		reply[5] = 1
	}
	return reply
}

// AppendOPT ends a reply with an OPT record, which has the high bits of the rcode. do is the request's (RFC 3225 §3).
func AppendOPT(reply []byte, size uint16, rcode int, do bool, options []byte) []byte {
	var flags byte
	if do {
		flags = DNSSECOK
	}
	binary.BigEndian.PutUint16(reply[10:], binary.BigEndian.Uint16(reply[10:])+1)
	reply = binary.BigEndian.AppendUint16(append(reply, 0, 0, byte(dns.TypeOPT)), size)
	reply = binary.BigEndian.AppendUint16(append(reply, byte(rcode>>4), 0, flags, 0), uint16(len(options)))
	return append(reply, options...)
}
