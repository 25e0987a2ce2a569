package zone

import (
	"encoding/binary"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

// Head is the operator's part of a zone: the SOA and the apex NS set, packed as a Node.
type Head Node

// HeadSpec is a Head without its serial. Times are in seconds.
type HeadSpec struct {
	Nameservers                              []dnsname.Name
	Primary, Hostmaster                      dnsname.Name
	TTL, NegativeTTL, Refresh, Retry, Expire uint32
}

// PoolHead returns what a pool gives each of its zones.
func PoolHead(p *feed.Pool) HeadSpec {
	return HeadSpec{
		Nameservers: p.Nameservers, Primary: p.Primary, Hostmaster: p.Hostmaster,
		TTL: p.TTL, NegativeTTL: p.NegativeTTL, Refresh: p.Refresh, Retry: p.Retry, Expire: p.Expire,
	}
}

// The SOA is a head's last set, and ends in five numbers of which the serial is the first.
const serialFromEnd = 20

// Head packs the spec.
func (s HeadSpec) Head(serial uint32) Head {
	names := make([]string, len(s.Nameservers))
	for i, n := range s.Nameservers {
		names[i] = rdata.FromName(n)
	}
	slices.Sort(names)
	var ns []Record
	for _, data := range slices.Compact(names) {
		ns = append(ns, Record{Data: data})
	}
	soa := s.Hostmaster.AppendWire(s.Primary.AppendWire(nil))
	for _, v := range []uint32{serial, s.Refresh, s.Retry, s.Expire, s.NegativeTTL} {
		soa = binary.BigEndian.AppendUint32(soa, v)
	}
	return Head(appendSet(appendSet(nil, dns.TypeNS, s.TTL, ns...), dns.TypeSOA, s.TTL, Record{Data: string(soa)}))
}

// Valid reports whether a head from the store is whole.
func (h Head) Valid() bool {
	return Node(h).Valid() && len(Node(h).Set(dns.TypeSOA).First()) > serialFromEnd
}

// Serial is the SOA's serial.
func (h Head) Serial() uint32 { return be32(string(h[len(h)-serialFromEnd:])) }

// WithSerial returns the head under another serial.
func (h Head) WithSerial(serial uint32) Head {
	var packed [4]byte
	binary.BigEndian.PutUint32(packed[:], serial)
	at := len(h) - serialFromEnd
	return h[:at] + Head(packed[:]) + h[at+len(packed):]
}

// Timers is the SOA's times, in seconds. NegativeTTL is what a negative answer is cached for (RFC 9077).
type Timers struct{ TTL, NegativeTTL, Retry, Expire uint32 }

// Timers reads the SOA.
func (h Head) Timers() Timers {
	numbers := string(h[len(h)-serialFromEnd:]) // serial, refresh, retry, expire and minimum
	return Timers{TTL: Node(h).Set(dns.TypeSOA).TTL, NegativeTTL: h.negativeSOA().TTL, Retry: be32(numbers[8:]), Expire: be32(numbers[12:])}
}

// negativeSOA is the SOA with the TTL that a negative answer gives it (RFC 2308 §3).
func (h Head) negativeSOA() Set {
	soa := Node(h).Set(dns.TypeSOA)
	soa.TTL = min(soa.TTL, be32(string(h[len(h)-4:])))
	return soa
}

// NextSerial is the serial that follows s. It skips 0, which some secondaries read as "none" (RFC 2136 §7.11).
func NextSerial(s uint32) uint32 { return max(s+1, 1) }

// SerialAfter reports whether a is later than b (RFC 1982 §3.2).
func SerialAfter(a, b uint32) bool { return int32(a-b) > 0 }
