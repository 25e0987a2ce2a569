package fastpath

import (
	"encoding/binary"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/render"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// plainQuery is an unsigned question of class IN, with no EDNS, or with version 0 and at most a cookie. It points into
// the request and into a Scratch.
type plainQuery struct {
	render.Question
	qtype uint16

	edns, dnssecOK bool
	udpSize        uint16 // of the largest reply that the client takes
	options        []byte
}

// read reports whether raw is such a query, and if so sets q. Whatever it passes over is left to a full parser.
func (q *plainQuery) read(raw []byte, names *dnsname.Scratch) bool {
	const (
		responseAndOpcode = 0xf8
		// These are the four counts but for the last byte: one question, and no answer or authority records.
		oneQuestion = "\x00\x01\x00\x00\x00\x00\x00"
	)
	if len(raw) < wire.HeaderLen || raw[2]&responseAndOpcode != 0 || string(raw[4:11]) != oneQuestion || raw[11] > 1 {
		return false
	}
	root := wire.HeaderLen // is where the name's last, empty label should be
	for root < len(raw) && raw[root] != 0 && raw[root] < 64 {
		root += int(raw[root]) + 1
	}
	nameEnd := root + 1
	end := nameEnd + 4
	if end > len(raw) || raw[root] != 0 || nameEnd-wire.HeaderLen > dnsname.MaxWire {
		return false
	}
	if binary.BigEndian.Uint16(raw[nameEnd+2:]) != dns.ClassINET {
		return false
	}
	*q = plainQuery{qtype: binary.BigEndian.Uint16(raw[nameEnd:]), edns: raw[11] == 1}
	q.Head = raw[:end]
	q.Spelled = names.Text(func(b []byte) []byte { return append(b, raw[wire.HeaderLen:nameEnd]...) })
	q.Name = names.FromWire(q.Spelled)
	if q.edns {
		return q.readOPT(raw[end:])
	}
	return end == len(raw)
}

// readOPT reports whether opt is one whole OPT record of version 0, with at most a cookie in it.
func (q *plainQuery) readOPT(opt []byte) bool {
	const rootAndType = "\x00\x00\x29"
	if len(opt) < wire.OPTLen || string(opt[:3]) != rootAndType {
		return false
	}
	extendedRcode, version := opt[5], opt[6]
	options := opt[wire.OPTLen:]
	if extendedRcode != 0 || version != 0 || int(binary.BigEndian.Uint16(opt[9:])) != len(options) {
		return false
	}
	q.udpSize = binary.BigEndian.Uint16(opt[3:])
	q.dnssecOK = opt[7]&wire.DNSSECOK != 0
	q.options = options
	return len(options) == 0 || isOneCookie(options)
}

func isOneCookie(options []byte) bool {
	return len(options) >= 4 && binary.BigEndian.Uint16(options) == dns.EDNS0COOKIE &&
		int(binary.BigEndian.Uint16(options[2:])) == len(options)-4
}
