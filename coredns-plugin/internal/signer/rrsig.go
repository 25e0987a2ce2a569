package signer

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnskey"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

// backdate lets a resolver whose clock is behind accept a new signature.
const backdate = time.Hour

// Where two fields lie in an RRSIG's data (RFC 4034 §3.1).
const (
	expirationAt = 8
	inceptionAt  = 12
	keyTagAt     = 16
)

const coordinateSize = 32

// Memo has signatures that were made ahead of a commit, by a digest of what they sign.
type Memo map[[sha256.Size]byte]string

// rrsigMaker signs the sets of one zone.
type rrsigMaker struct {
	apex                  dnsname.Name
	inception, expiration uint32
	// A signature that ends before minEnd is replaced.
	minEnd int64
	// Signatures are taken from memo if they are there. With remember, the others are put there.
	memo     Memo
	remember bool
	err      error // the first
}

// sign returns the data of the RRSIG for a set.
func (m *rrsigMaker) sign(k *key, owner dnsname.Name, set zone.Set) string {
	records := canonicalRecords(owner, set)
	if m.memo == nil {
		return m.signAnew(k, owner, set, records)
	}
	id := sha256.Sum256(slices.Concat(k.Public, m.apex.AppendWire(nil), records))
	data, found := m.memo[id]
	if !found || endsBefore(data, m.minEnd) { // A renewal may have begun since.
		data = m.signAnew(k, owner, set, records)
	}
	if m.remember {
		m.memo[id] = data
	}
	return data
}

// signAnew follows RFC 4034 §3.1.8.1 and RFC 6605 §4.
func (m *rrsigMaker) signAnew(k *key, owner dnsname.Name, set zone.Set, records []byte) string {
	data := make([]byte, 0, 32+len(m.apex)+max(len(records), 2*coordinateSize))
	data = binary.BigEndian.AppendUint16(data, set.Type)
	data = append(data, dnskey.Algorithm, signedLabels(owner))
	data = binary.BigEndian.AppendUint32(data, set.TTL)
	data = binary.BigEndian.AppendUint32(data, m.expiration)
	data = binary.BigEndian.AppendUint32(data, m.inception)
	data = binary.BigEndian.AppendUint16(data, k.Tag)
	data = m.apex.AppendWire(data)

	digest := sha256.Sum256(append(data, records...))
	r, s, err := ecdsa.Sign(rand.Reader, k.private, digest[:])
	if err != nil {
		m.err = err
		return string(data)
	}
	var signature [2 * coordinateSize]byte
	r.FillBytes(signature[:coordinateSize])
	s.FillBytes(signature[coordinateSize:])
	return string(append(data, signature[:]...))
}

// signedLabels counts a name's labels, but not a wildcard's asterisk (RFC 4034 §3.1.3).
func signedLabels(owner dnsname.Name) (count byte) {
	for range owner.Labels() {
		count++
	}
	if owner.IsWildcard() {
		count--
	}
	return count
}

// canonicalRecords is a set in the form and order of RFC 4034 §6.2 and §6.3.
func canonicalRecords(owner dnsname.Name, set zone.Set) []byte {
	all := make([]string, 0, 4)
	for r := range set.Records() {
		all = append(all, rdata.Canonical(set.Type, r.Data))
	}
	slices.Sort(all)
	b := make([]byte, 0, 192)
	for _, data := range all {
		b = owner.AppendWire(b)
		b = binary.BigEndian.AppendUint32(b, uint32(set.Type)<<16|dns.ClassINET)
		b = binary.BigEndian.AppendUint32(b, set.TTL)
		b = binary.BigEndian.AppendUint16(b, uint16(len(data)))
		b = append(b, data...)
	}
	return b
}

// current reports whether some signatures are one of each key, in order, and have all begun and last long enough.
func (m *rrsigMaker) current(signatures zone.Set, keys []*key) bool {
	now := m.inception + uint32(backdate.Seconds())
	count := 0
	for r := range signatures.Records() {
		if count == len(keys) || binary.BigEndian.Uint16([]byte(r.Data[keyTagAt:keyTagAt+2])) != keys[count].Tag {
			return false
		}
		inception := binary.BigEndian.Uint32([]byte(r.Data[inceptionAt : inceptionAt+4]))
		if endsBefore(r.Data, m.minEnd) || zone.SerialAfter(inception, now) {
			return false
		}
		count++
	}
	return count == len(keys)
}

func endsBefore(signature string, end int64) bool {
	expiration := binary.BigEndian.Uint32([]byte(signature[expirationAt : expirationAt+4]))
	return zone.SerialAfter(uint32(end), expiration) // These times wrap around as serials do.
}
