package signer

import (
	"encoding/binary"
	"encoding/hex"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnskey"
)

// nsec3Parameters starts the data of NSEC3 and is all that of NSEC3PARAM: SHA-1, no opt-out, no further iterations and no
// salt (RFC 9276 §3.1).
const nsec3Parameters = "\x01\x00\x00\x00\x00"

// These ask the parent to delete the DS (RFC 8078 §4).
const (
	deleteCDS     = "\x00\x00\x00\x00\x00"
	deleteCDNSKEY = "\x00\x00\x03\x00\x00"
)

// DS returns the data of the records that a zone's parent is to have, if any.
func DS(z *zone.Zone) (data []string) {
	s := z.Signing()
	if s == nil || !s.Secure {
		return nil
	}
	for _, k := range s.Keys {
		data = append(data, dsData(z, k))
	}
	return data
}

func dsData(z *zone.Zone, k zone.PublishedKey) string {
	digest, _ := hex.DecodeString(k.Public.DS(z.Apex(), 0).Digest) // The library has just encoded it.
	return string(append(binary.BigEndian.AppendUint16(nil, k.Tag), dnskey.Algorithm, dns.SHA256)) + string(digest)
}

func dnskeyData(k zone.PublishedKey) string {
	return string(append(binary.BigEndian.AppendUint16(nil, dns.ZONE|dns.SEP), 3, dnskey.Algorithm)) + string(k.Public)
}

// keySets returns the sets that a zone's state calls for at its apex.
func keySets(z *zone.Zone) zone.Node {
	s, ttl := z.Signing(), z.Head().Timers().TTL
	var published, cds, cdnskey []string
	for _, k := range s.Keys {
		published = append(published, dnskeyData(k))
		if !k.Retired {
			cds, cdnskey = append(cds, dsData(z, k)), append(cdnskey, dnskeyData(k))
		}
	}
	switch {
	case s.Leaving || len(cds) == 0:
		cds, cdnskey = []string{deleteCDS}, []string{deleteCDNSKEY}
	case !s.Secure:
		cds, cdnskey = nil, nil // A parent that acted on them now would have a DS too soon.
	}
	return zone.Node("").
		With(dns.TypeDNSKEY, ttl, published...).
		With(dns.TypeNSEC3PARAM, 0, nsec3Parameters).
		With(dns.TypeCDS, ttl, cds...).
		With(dns.TypeCDNSKEY, ttl, cdnskey...)
}

// nsec3Data is a link's record: the hash that follows it, and its name's types.
func nsec3Data(next zone.Hash, bitmap string) string {
	return nsec3Parameters + string(rune(zone.HashSize)) + string(next) + bitmap
}

func bitmapOf(link zone.Node) string {
	return link.Set(dns.TypeNSEC3).First()[len(nsec3Parameters)+1+zone.HashSize:]
}

// typeBitmap follows RFC 4034 §4.1.2. It sorts types.
func typeBitmap(types []uint16) string {
	slices.Sort(types)
	var b []byte
	window := -1 // where the last window starts in b
	for _, rrtype := range types {
		if window < 0 || b[window] != byte(rrtype>>8) {
			window = len(b)
			b = append(b, byte(rrtype>>8), 0)
		}
		octet := byte(rrtype) / 8
		for b[window+1] <= octet {
			b = append(b, 0)
			b[window+1]++
		}
		b[len(b)-1] |= 0x80 >> (rrtype % 8)
	}
	return string(b)
}
