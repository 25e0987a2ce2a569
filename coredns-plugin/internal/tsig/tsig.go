// Package tsig verifies a request's signature on the bytes as they came, and signs the replies (RFC 8945). The DNS
// library's own code takes no truncated MAC, and leaves the time out of its error replies.
package tsig

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"errors"
	"hash"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/voucher"
)

// These make a request FORMERR.
var (
	ErrPlace  = errors.New("a TSIG must be the last record of the message, and the only one")
	ErrRecord = errors.New("the TSIG record is malformed")
)

type algorithm struct {
	hash func() hash.Hash
	size int
}

var algorithms = map[dnsname.Name]algorithm{
	dnsname.MustParse(dns.HmacSHA256): {sha256.New, sha256.Size},
	dnsname.MustParse(dns.HmacSHA384): {sha512.New384, sha512.Size384},
	dnsname.MustParse(dns.HmacSHA512): {sha512.New, sha512.Size},
}

// Supported reports whether keys may use the algorithm.
func Supported(algorithm dnsname.Name) bool {
	_, ok := algorithms[algorithm]
	return ok
}

// Signature is the TSIG record of a request.
type Signature struct {
	Key       dnsname.Name
	Algorithm dnsname.Name

	message []byte // all that comes before the record
	// The reply spells both names as the request did: some clients compare them exactly.
	keyWire, algorithmWire []byte
	variables
	mac        []byte
	originalID uint16
}

// variables are the fields that the MAC covers besides the message and the two names (§4.3.3).
type variables struct {
	signedAt int64
	fudge    uint16
	code     uint16
	other    []byte
}

// Find returns the signature of m, or nil if it has none (§5.2).
func Find(m *wire.Message) (*Signature, error) {
	isTSIG := func(r wire.Record) bool { return r.Type == dns.TypeTSIG }
	at := slices.IndexFunc(m.Additional, isTSIG)
	if slices.ContainsFunc(m.Answer, isTSIG) || slices.ContainsFunc(m.Authority, isTSIG) ||
		at >= 0 && at != len(m.Additional)-1 {
		return nil, ErrPlace
	}
	if at < 0 {
		return nil, nil
	}
	r := m.Additional[at]
	keyWire, _, keyErr := dnsname.Decompress(make([]byte, 0, len(r.Owner)+1), m.Raw, r.Start)
	var room [dnsname.MaxWire]byte
	algorithmWire, off, err := dnsname.Decompress(room[:0], m.Raw, r.Data)
	compressed := off != r.Data+len(algorithmWire) // not allowed inside the data (RFC 3597 §4)
	if keyErr != nil || err != nil || compressed || r.Class != dns.ClassANY || r.TTL != 0 || r.End-off < 16 {
		return nil, ErrRecord
	}
	data := m.Raw[off:r.End]
	macEnd := 10 + int(binary.BigEndian.Uint16(data[8:]))
	if len(data) < macEnd+6 || len(data) != macEnd+6+int(binary.BigEndian.Uint16(data[macEnd+4:])) {
		return nil, ErrRecord
	}
	s := &Signature{
		Key: r.Owner, Algorithm: dnsname.FromWire(algorithmWire),
		message: m.Raw[:r.Start], keyWire: keyWire, algorithmWire: m.Raw[r.Data:off],
		variables: variables{
			signedAt: int64(binary.BigEndian.Uint64(data) >> 16),
			fudge:    binary.BigEndian.Uint16(data[6:]),
			code:     binary.BigEndian.Uint16(data[macEnd+2:]),
			other:    data[macEnd+6:],
		},
		mac:        data[10:macEnd],
		originalID: binary.BigEndian.Uint16(data[macEnd:]),
	}
	return s, nil
}

// Message returns what a voucher signs. plain is false if the record has an error or other data, which a voucher does not
// cover, and which no request needs.
func (s *Signature) Message() (m voucher.Message, plain bool) {
	return voucher.Message{Raw: s.message, OriginalID: s.originalID, SignedAt: s.signedAt, Fudge: s.fudge}, s.code == 0 && len(s.other) == 0
}

// wellSized reports whether the MAC is a whole hash of a supported algorithm, or at least its first half (§5.2.2.1).
func (s *Signature) wellSized() bool {
	a, ok := algorithms[s.Algorithm]
	return ok && a.size/2 <= len(s.mac) && len(s.mac) <= a.size
}

// MadeWith reports whether secret made the signature.
func (s *Signature) MadeWith(secret []byte) bool {
	if !s.wellSized() {
		return false
	}
	h := takeHash(s.Algorithm, secret)
	defer h.release()
	header := h.scratch[:wire.HeaderLen]
	copy(header, s.message)
	binary.BigEndian.PutUint16(header[0:], s.originalID)
	binary.BigEndian.PutUint16(header[10:], binary.BigEndian.Uint16(header[10:])-1)

	h.Write(header)
	h.Write(s.message[wire.HeaderLen:])
	h.Write(s.appendCovered(h.scratch[:0], s.variables))
	return hmac.Equal(h.Sum(h.scratch[:0])[:len(s.mac)], s.mac)
}

// Skew is how far the client's clock is ahead of now, and whether that is inside the fudge (§5.2.3). It does
// not refuse a time before the key's latest, as that section suggests: hosts with different clocks share a key, and a
// client resends the same bytes after a loss.
func (s *Signature) Skew(now time.Time) (seconds int64, ok bool) {
	seconds = s.signedAt - now.Unix()
	return seconds, max(seconds, -seconds) <= int64(s.fudge)
}

// Identity identifies a verified message by the last second in which it verifies, and by the part of its MAC that no
// truncation removes. Neither changes with the message's ID or the spelling of the key's name, which a MAC does not cover.
func (s *Signature) Identity() (expires int64, mac [16]byte) {
	copy(mac[:], s.mac)
	return s.signedAt + int64(s.fudge), mac
}

func (s *Signature) appendCovered(b []byte, v variables) []byte {
	b = append(s.Key.AppendWire(b), 0, dns.ClassANY, 0, 0, 0, 0)
	return v.appendOutcome(v.appendTimers(s.Algorithm.AppendWire(b)))
}

func (v variables) appendTimers(b []byte) []byte {
	return binary.BigEndian.AppendUint64(b, uint64(v.signedAt)<<16|uint64(v.fudge))
}

func (v variables) appendOutcome(b []byte) []byte {
	return appendCounted(binary.BigEndian.AppendUint16(b, v.code), v.other)
}

func appendCounted(b, data []byte) []byte {
	return append(binary.BigEndian.AppendUint16(b, uint16(len(data))), data...)
}
