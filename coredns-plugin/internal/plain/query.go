// Package plain reads an ordinary query and writes its reply, straight from a zone's packed records and with no
// allocation. The bytes are those that the DNS library would write.
package plain

import (
	"encoding/binary"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Query is an unsigned question of class IN, with no EDNS or with version 0 and at most a cookie. It points into the
// request and into a Scratch.
type Query struct {
	// Head is the header and the question.
	Head []byte
	Name dnsname.Name
	Type uint16

	EDNS, DO bool
	Size     uint16 // of the largest reply that the client takes
	Options  []byte

	spelled string // Name on the wire, in the client's letter case
}

// Read reports whether raw is such a query, and if so sets q. Whatever it passes over is left to a full parser.
func (q *Query) Read(raw []byte, names *dnsname.Scratch) bool {
	const responseAndOpcode, oneQuestion = 0xf8, "\x00\x01\x00\x00\x00\x00\x00"
	if len(raw) < wire.HeaderLen || raw[2]&responseAndOpcode != 0 || string(raw[4:11]) != oneQuestion || raw[11] > 1 {
		return false
	}
	end := wire.HeaderLen
	for end < len(raw) && raw[end] != 0 && raw[end] < 64 {
		end += int(raw[end]) + 1
	}
	if end++; end+4 > len(raw) || raw[end-1] != 0 || end-wire.HeaderLen > dnsname.MaxWire ||
		binary.BigEndian.Uint16(raw[end+2:]) != dns.ClassINET {
		return false
	}
	*q = Query{Head: raw[:end+4], Type: binary.BigEndian.Uint16(raw[end:]), EDNS: raw[11] == 1}
	if rest := raw[end+4:]; q.EDNS && !q.readOPT(rest) || !q.EDNS && len(rest) > 0 {
		return false
	}
	q.spelled = names.Text(func(b []byte) []byte { return append(b, raw[wire.HeaderLen:end]...) })
	q.Name = names.FromWire(q.spelled)
	return true
}

func (q *Query) readOPT(opt []byte) bool {
	const rootAndType = "\x00\x00\x29"
	if len(opt) < wire.OPTLen || string(opt[:3]) != rootAndType || opt[5]|opt[6] != 0 ||
		int(binary.BigEndian.Uint16(opt[9:])) != len(opt)-wire.OPTLen {
		return false
	}
	q.Size, q.DO, q.Options = binary.BigEndian.Uint16(opt[3:]), opt[7]&wire.DNSSECOK != 0, opt[wire.OPTLen:]
	o := q.Options
	return len(o) == 0 || len(o) >= 4 && binary.BigEndian.Uint16(o) == dns.EDNS0COOKIE && int(binary.BigEndian.Uint16(o[2:])) == len(o)-4
}
