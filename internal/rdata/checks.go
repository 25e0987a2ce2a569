package rdata

import (
	"bytes"
	"encoding/binary"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
)

// checks has the rules that make a secondary or a resolver drop the whole message. A check follows the type's layout if
// there is one, and otherwise takes the place of the library's judgement.
var checks = map[uint16]func([]byte) bool{
	dns.TypeNone: func([]byte) bool { return false }, // RFC 6895 §3.1
	dns.TypeNULL: opaque, dns.TypeUINFO: opaque, dns.TypeUID: opaque, dns.TypeGID: opaque, dns.TypeANY: opaque,

	dns.TypeNID: layout{10}.fits, dns.TypeL32: layout{6}.fits, dns.TypeL64: layout{10}.fits, dns.TypeLP: layout{2, name}.fits,
	dns.TypeTALINK: layout{name, name}.fits, rrtype.DSYNC: layout{5, name}.fits, rrtype.WALLET: layout{texts}.fits,
	rrtype.NSAP: layout{1, rest}.fits, rrtype.HHIT: layout{1, rest}.fits, rrtype.BRID: layout{1, rest}.fits,
	rrtype.SINK: layout{3, rest}.fits, rrtype.DOA: layout{9, text, rest}.fits,

	dns.TypeDS: validDS, dns.TypeDLV: validDS, dns.TypeTA: validDS, dns.TypeKEY: validKEY, dns.TypeLOC: validLOC,
	dns.TypeAPL: validAPL, rrtype.A6: validA6, dns.TypeNAPTR: validNAPTR, dns.TypeSVCB: validSVCB, dns.TypeHTTPS: validSVCB,

	dns.TypeCAA: func(d []byte) bool { // RFC 8659 §4.1
		tag := bytes.ToLower(d[2 : 2+int(d[1])])
		return len(tag) == int(d[1]) && len(tag) > 0 && len(bytes.Trim(tag, "abcdefghijklmnopqrstuvwxyz0123456789")) == 0
	},
	dns.TypeSSHFP:  func(d []byte) bool { return digestFits(d[1:], map[byte]int{1: 20, 2: 32}) },
	dns.TypeZONEMD: func(d []byte) bool { return len(d) >= 6+12 && digestFits(d[5:], map[byte]int{1: 48, 2: 64}) },
	dns.TypeRKEY:   func(d []byte) bool { return validKEY(d) && d[0] == 0 && d[1] == 0 },
	dns.TypeISDN:   func(d []byte) bool { return layout{text}.fits(d) || layout{text, text}.fits(d) },
	dns.TypeX25:    func(d []byte) bool { return layout{text}.fits(d) && len(d) > 4 && allDigits(d[1:]) },
	dns.TypeATMA:   func(d []byte) bool { return len(d) > 1 && (d[0] != 1 || allDigits(d[1:])) },
	rrtype.WKS:     func(d []byte) bool { return len(d) == 5 || len(d) > 5 && len(d) <= 5+8192 && d[len(d)-1] != 0 },
	dns.TypeHIP: func(d []byte) bool { // RFC 8005 §5
		return len(d) > 4 && d[0] != 0 && d[2]|d[3] != 0 && survivesLibrary(dns.TypeHIP, d)
	},
	dns.TypeIPSECKEY: func(d []byte) bool { // RFC 4025 §2
		return len(d) > 3 && int(d[1]) < len(gateways) && layout{3, gateways[d[1]], 1, rest}.fits(d)
	},
	dns.TypeAMTRELAY: func(d []byte) bool { // RFC 8777 §4.2
		return len(d) > 1 && (int(d[1]&0x7f) >= len(gateways) || layout{2, gateways[d[1]&0x7f]}.fits(d))
	},
}

// gateways is the field that each gateway type stands for.
var gateways = [...]field{0, 4, 16, name}

func opaque([]byte) bool { return true }

// fits reports whether data has the layout, with no name compressed.
func (l layout) fits(data []byte) bool {
	expanded, ok := l.expand(data, 0)
	return ok && bytes.Equal(expanded, data)
}

func allDigits(d []byte) bool { return len(bytes.Trim(d, "0123456789")) == 0 }

// digestFits checks a digest against the algorithm number before it.
func digestFits(d []byte, sizes map[byte]int) bool {
	size, known := sizes[d[0]]
	return !known || len(d)-1 == size
}

func validDS(d []byte) bool {
	return len(d) > 4 && digestFits(d[3:], map[byte]int{1: 20, 2: 32, 4: 48})
}

// validKEY wants a key unless the flags say that there is none (RFC 2535 §3.1.2). A private algorithm's begins with a
// name.
func validKEY(d []byte) bool {
	switch {
	case len(d) < 4:
		return false
	case d[0]&0xc0 == 0xc0:
		return len(d) == 4
	case d[3] == dns.PRIVATEDNS:
		return layout{4, name, rest}.fits(d)
	}
	return len(d) > 4
}

// validLOC checks the one version that is defined (RFC 1876 §2).
func validLOC(d []byte) bool {
	if len(d) != 16 || d[0] != 0 {
		return len(d) > 0 && d[0] != 0
	}
	for _, precision := range d[1:4] {
		if base, power := precision>>4, precision&0xf; precision != 0 && (base == 0 || base > 9 || power > 9) {
			return false
		}
	}
	within := func(angle []byte, degrees int64) bool {
		off := int64(binary.BigEndian.Uint32(angle)) - dns.LOC_EQUATOR
		return max(off, -off) <= degrees*dns.LOC_DEGREES
	}
	return within(d[4:], 90) && within(d[8:], 180)
}

// validAPL follows RFC 3123 §4.
func validAPL(d []byte) bool {
	for len(d) >= 4 {
		size := int(d[3] & 0x7f)
		width, known := map[uint16]int{1: 4, 2: 16}[binary.BigEndian.Uint16(d)]
		if len(d) < 4+size || size > 0 && d[3+size] == 0 || known && (size > width || int(d[2]) > 8*width) {
			return false
		}
		d = d[4+size:]
	}
	return len(d) == 0
}

// validA6 follows RFC 2874 §3.1.1.
func validA6(d []byte) bool {
	if len(d) < 2 || d[0] > 128 {
		return false
	}
	if d[0] == 0 {
		return len(d) == 1+16
	}
	return layout{field(1 + 16 - d[0]/8), name}.fits(d) && d[1]&^(0xff>>(d[0]%8)) == 0
}
