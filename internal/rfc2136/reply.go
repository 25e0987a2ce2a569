package rfc2136

import (
	"crypto/hmac"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/zonefile"
)

const (
	headerBytes   = 12
	questionBytes = 4  // after the name: the type and the class
	recordBytes   = 10 // after the name: the type, the class, the TTL and the length of the data
)

var errShort = errors.New("the message ends inside a record")

// maskedReply is a reply that the library can walk. The library fails a whole message for one record that it cannot
// read, such as an AMTRELAY with its discovery bit, also when it only looks for the signature. So such a record is
// shown to it as a NULL, which may hold any bytes.
type maskedReply struct {
	raw []byte
	// types has the true types, by their offsets in raw.
	types map[int]uint16
}

// unpackReply reads a reply, with each record of its answer exactly as the server has it. It takes over raw.
func unpackReply(raw []byte) (*dns.Msg, maskedReply, error) {
	masked := maskedReply{raw: raw, types: map[int]uint16{}}
	answer, err := masked.readAnswer()
	if err != nil {
		return nil, masked, err
	}
	reply := new(dns.Msg)
	err = reply.Unpack(masked.raw)
	reply.Answer = answer
	return reply, masked, err
}

// readAnswer returns the answer section, and masks the records in it that have to be kept as bytes.
func (m maskedReply) readAnswer() ([]dns.RR, error) {
	if len(m.raw) <= headerBytes {
		return nil, nil // A refusal may be a header alone, whatever its counts say.
	}
	offset := headerBytes
	for range binary.BigEndian.Uint16(m.raw[4:]) {
		_, end, err := dns.UnpackDomainName(m.raw, offset)
		if err != nil {
			return nil, err
		}
		offset = end + questionBytes
	}
	var answer []dns.RR
	for range binary.BigEndian.Uint16(m.raw[6:]) {
		name, typeOffset, err := dns.UnpackDomainName(m.raw, offset)
		start := typeOffset + recordBytes
		if err != nil || start > len(m.raw) {
			return nil, errShort
		}
		fixed := m.raw[typeOffset:start]
		h := dns.RR_Header{
			Name: name, Rrtype: binary.BigEndian.Uint16(fixed), Class: binary.BigEndian.Uint16(fixed[2:]),
			Ttl: binary.BigEndian.Uint32(fixed[4:]), Rdlength: binary.BigEndian.Uint16(fixed[8:]),
		}
		offset = start + int(h.Rdlength)
		if offset > len(m.raw) {
			return nil, errShort
		}
		rr := zonefile.Unpack(h, m.raw[:offset], start)
		if _, opaque := rr.(*dns.RFC3597); opaque {
			m.types[typeOffset] = h.Rrtype
			binary.BigEndian.PutUint16(fixed, dns.TypeNULL)
		}
		answer = append(answer, rr)
	}
	return answer, nil
}

// verify checks the signature of the reply as it came.
func (m maskedReply) verify(key Key, priorMAC string, first bool) error {
	// What is signed is the MAC before this one, with its length, and then the message (RFC 8945 §4.3).
	start := 2 + hex.DecodedLen(len(priorMAC))
	return dns.TsigVerifyWithProvider(m.raw, unmasker{key, m.types, start}, priorMAC, !first)
}

// unmasker is a dns.TsigProvider that puts the true types back into what the library asks it to verify.
type unmasker struct {
	key   Key
	types map[int]uint16
	start int // where the message begins in what is signed
}

// Generate may rely on the key, which was checked when the request was signed.
func (u unmasker) Generate(signed []byte, _ *dns.TSIG) ([]byte, error) {
	secret, err := base64.StdEncoding.DecodeString(u.key.Secret)
	if err != nil {
		return nil, err
	}
	mac := hmac.New(hashes[dns.CanonicalName(u.key.Algorithm)], secret)
	mac.Write(signed)
	return mac.Sum(nil), nil
}

func (u unmasker) Verify(masked []byte, signature *dns.TSIG) error {
	signed := slices.Clone(masked)
	for offset, rrtype := range u.types {
		binary.BigEndian.PutUint16(signed[u.start+offset:], rrtype)
	}
	want, err := u.Generate(signed, signature)
	if err != nil {
		return err
	}
	got, err := hex.DecodeString(signature.MAC)
	if err != nil || !hmac.Equal(got, want) {
		return dns.ErrSig
	}
	return nil
}
