// Package voucher lets a DNS update prove which OpenBao entity sent it, although several hold its TSIG key.
//
// With a key, the engine gives its caller a voucher: a private key of the caller's own, and a certificate that names the
// caller. The client puts the certificate into an EDNS option, and signs the message with the private key. The DNS server
// needs only the engine's public key. So another holder of the TSIG key learns nothing that it could use, even from the wire.
package voucher

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Option is the code of the EDNS option, which must be the last thing before the TSIG record. It holds a certificate, and
// then the signature of the message. A certificate is:
//
//	the engine's public key, its signature, the holder's public key
//	1 for the operator or else 0, the length of the entity's ID, that ID, the entity's name
const Option = 65431

const (
	// MaxText is where an entity's ID and name are cut.
	MaxText = 100

	signatureAt = ed25519.PublicKeySize
	holderAt    = signatureAt + ed25519.SignatureSize
	personAt    = holderAt + ed25519.PublicKeySize
	// minCertificate has an empty ID and name.
	minCertificate = personAt + 2

	headerSize = 12
)

// Key is the TSIG key that a voucher is for. A voucher ends with the secret.
type Key struct {
	Name   dnsname.Name
	Secret []byte
}

// statement is what the engine signs. rest is the part of a certificate that follows the signature.
func (k Key) statement(rest []byte) []byte {
	secret := sha256.Sum256(k.Secret)
	return slices.Concat([]byte("tenantzone voucher\x00"), k.Name.AppendWire(nil), secret[:], rest)
}

// Voucher is a secret of one person, for one key.
type Voucher struct {
	private     ed25519.PrivateKey
	certificate []byte
}

// Issue gives the same voucher each time, so that the engine need store none.
func Issue(engine ed25519.PrivateKey, key Key, p history.Person) Voucher {
	id, name := cut(p.EntityID), cut(p.EntityName)
	person := slices.Concat([]byte{0, byte(len(id))}, []byte(id), []byte(name))
	if p.Operator {
		person[0] = 1
	}
	seed := hmac.New(sha256.New, engine.Seed())
	seed.Write(key.statement(person))
	private := ed25519.NewKeyFromSeed(seed.Sum(nil))

	rest := slices.Concat(PublicKey(private), person)
	return Voucher{private, slices.Concat(PublicKey(engine), ed25519.Sign(engine, key.statement(rest)), rest)}
}

func cut(text string) string { return strings.ToValidUTF8(text[:min(len(text), MaxText)], "") }

// PublicKey is the public half of a key.
func PublicKey(private ed25519.PrivateKey) []byte { return private[ed25519.SeedSize:] }

// Encode returns the voucher as the engine hands it out.
func (v Voucher) Encode() string {
	return base64.StdEncoding.EncodeToString(slices.Concat(v.private.Seed(), v.certificate))
}

// Decode reverses Encode.
func Decode(text string) (Voucher, error) {
	raw, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(raw) < ed25519.SeedSize+minCertificate {
		return Voucher{}, errors.New("the key's voucher is damaged")
	}
	return Voucher{ed25519.NewKeyFromSeed(raw[:ed25519.SeedSize]), raw[ed25519.SeedSize:]}, nil
}

// Message is a request up to its TSIG record, and the fields of that record which its sender chooses. A signature covers
// them too. Otherwise a holder of the key could copy a request from the wire, and sign it as a new one.
type Message struct {
	Raw        []byte
	OriginalID uint16
	SignedAt   int64
	Fudge      uint16
}

// covered leaves out the header's ID, which a forwarder may change, and its last count, which the TSIG record raises.
func (m Message) covered() []byte {
	b := binary.BigEndian.AppendUint16(nil, m.OriginalID)
	b = binary.BigEndian.AppendUint64(b, uint64(m.SignedAt))
	b = binary.BigEndian.AppendUint16(b, m.Fudge)
	return slices.Concat(b, m.Raw[2:headerSize-2], m.Raw[headerSize:len(m.Raw)-ed25519.SignatureSize])
}

// Blank returns the data of the option, with room for the signature.
func (v Voucher) Blank() []byte {
	return slices.Concat(v.certificate, make([]byte, ed25519.SignatureSize))
}

// Sign returns the data of the option, for a message that ends in Blank.
func (v Voucher) Sign(m Message) []byte {
	return slices.Concat(v.certificate, ed25519.Sign(v.private, m.covered()))
}

// IssuedBy reports whether an option claims to come from the engine with this public key.
func IssuedBy(option []byte, engine ed25519.PublicKey) bool {
	return len(engine) == ed25519.PublicKeySize && bytes.HasPrefix(option, engine)
}

// Verify returns the person who sent a message that ends in the option, or nil if the option does not prove that.
func Verify(option []byte, engine ed25519.PublicKey, key Key, m Message) *history.Person {
	size := len(option) - ed25519.SignatureSize
	inPlace := len(m.Raw) >= headerSize+len(option) && bytes.HasSuffix(m.Raw, option)
	if size < minCertificate || !inPlace || !IssuedBy(option, engine) {
		return nil
	}
	certificate, signature := option[:size], option[size:]
	if !ed25519.Verify(engine, key.statement(certificate[holderAt:]), certificate[signatureAt:holderAt]) {
		return nil
	}
	if !ed25519.Verify(certificate[holderAt:personAt], m.covered(), signature) {
		return nil
	}
	operator, idSize, texts := certificate[personAt], int(certificate[personAt+1]), string(certificate[minCertificate:])
	if idSize > len(texts) {
		return nil
	}
	return &history.Person{EntityID: texts[:idSize], EntityName: texts[idSize:], Operator: operator == 1}
}
