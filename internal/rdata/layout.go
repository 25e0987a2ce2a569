package rdata

import (
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// A field is a count of fixed bytes, or one of the kinds below.
type field int

const (
	name  field = -1 - iota // a domain name, which may come compressed
	text                    // one length-prefixed string
	texts                   // one or more, to the end
	rest                    // any bytes, to the end
)

type layout []field

// layouts has every type with a name that may be compressed or that compares without regard to case (RFC 3597 §4,
// RFC 4034 §6.2), and the common types whose end the library does not check.
var layouts = map[uint16]layout{
	dns.TypeA: {4}, dns.TypeAAAA: {16}, dns.TypeTXT: {texts}, dns.TypeSPF: {texts}, dns.TypeHINFO: {text, text},
	dns.TypeNS: {name}, dns.TypeCNAME: {name}, dns.TypeDNAME: {name}, dns.TypePTR: {name}, dns.TypeNSAPPTR: {name},
	dns.TypeMB: {name}, dns.TypeMD: {name}, dns.TypeMF: {name}, dns.TypeMG: {name}, dns.TypeMR: {name},
	dns.TypeMX: {2, name}, dns.TypeAFSDB: {2, name}, dns.TypeRT: {2, name}, dns.TypeKX: {2, name},
	dns.TypeMINFO: {name, name}, dns.TypeRP: {name, name}, dns.TypePX: {2, name, name},
	dns.TypeSOA: {name, name, 20}, dns.TypeSRV: {6, name}, dns.TypeNAPTR: {4, text, text, text, name},
	dns.TypeSVCB: {2, name, rest}, dns.TypeHTTPS: {2, name, rest},
	dns.TypeCAA: {1, text, rest}, dns.TypeURI: {4, rest}, dns.TypeDS: {5, rest}, dns.TypeSSHFP: {2, rest},
	dns.TypeTLSA: {4, rest}, dns.TypeSMIMEA: {4, rest}, dns.TypeCERT: {6, rest},
}

// expand reads the data from off to the end of message. ok is false unless the fields take up exactly that much.
func (l layout) expand(message []byte, off int) (data []byte, ok bool) {
	for _, f := range l {
		if f == name {
			var err error
			data, off, err = dnsname.Decompress(data, message, off)
			if err != nil {
				return nil, false
			}
			continue
		}
		end := off + size(f, message[off:])
		if end > len(message) {
			return nil, false
		}
		data = append(data, message[off:end]...)
		off = end
	}
	return data, off == len(message)
}

// size is the length of the field at the start of data, other than a name. It exceeds len(data) if data is too short.
func size[T string | []byte](f field, data T) int {
	switch {
	case f >= 0:
		return int(f)
	case f == rest:
		return len(data)
	case len(data) == 0:
		return 1
	}
	n := int(data[0]) + 1
	for f == texts && n < len(data) {
		n += int(data[n]) + 1
	}
	return n
}

// fold returns checked data with its names in lower case.
func (l layout) fold(data string) string {
	var folded []byte
	off := 0
	for _, f := range l {
		if f != name {
			off += size(f, data[off:])
			continue
		}
		for end := off + dnsname.WireLen(data[off:]); off < end; off++ {
			if low := dnsname.Lower(data[off]); low != data[off] {
				if folded == nil {
					folded = []byte(data)
				}
				folded[off] = low
			}
		}
	}
	if folded == nil {
		return data
	}
	return string(folded)
}
