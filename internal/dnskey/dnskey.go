// Package dnskey is the one kind of DNSSEC key that a pool has: ECDSA P-256 with SHA-256 (RFC 6605), which signs both a zone's
// keys and its data. The engine, the DNS server and tenantctl derive the same records from it.
package dnskey

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Algorithm is that of every key.
const Algorithm = dns.ECDSAP256SHA256

// hashLabelSize is the bytes that an NSEC3 owner's first label takes.
const hashLabelSize = 1 + 32

// Public is a public key as a DNSKEY record has it: the two coordinates, with no prefix.
type Public []byte

// Generate makes a key. private is its scalar.
func Generate() (public Public, private []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	private, err = key.Bytes()
	if err != nil {
		return nil, nil, err
	}
	_, public, err = Parse(private)
	return public, private, err
}

// Parse reads a scalar from Generate.
func Parse(private []byte) (*ecdsa.PrivateKey, Public, error) {
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), private)
	if err != nil {
		return nil, nil, err
	}
	point, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, nil, err
	}
	return key, point[1:], nil // The first byte only says that the point is not compressed.
}

// DNSKEY returns the key's record in a zone.
func (p Public) DNSKEY(zone dnsname.Name, ttl uint32) *dns.DNSKEY {
	return &dns.DNSKEY{
		Hdr:   dns.RR_Header{Name: zone.String(), Rrtype: dns.TypeDNSKEY, Class: dns.ClassINET, Ttl: ttl},
		Flags: dns.ZONE | dns.SEP, Protocol: 3, Algorithm: Algorithm, PublicKey: base64.StdEncoding.EncodeToString(p),
	}
}

// DS returns the record by which a zone's parent names the key. It differs from zone to zone.
func (p Public) DS(zone dnsname.Name, ttl uint32) *dns.DS {
	return p.DNSKEY(zone, ttl).ToDS(dns.SHA256)
}

// Tag is the number by which signatures and DS records name the key. It is the same in every zone.
func (p Public) Tag() uint16 { return p.DNSKEY(dnsname.Root, 0).KeyTag() }

// Signable reports whether a zone's name leaves room for the names of NSEC3 records below it. Any other zone stays unsigned.
func Signable(zone dnsname.Name) bool { return len(zone)+hashLabelSize < dnsname.MaxWire }
