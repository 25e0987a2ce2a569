package ca

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"math/big"
	"net/netip"
	"time"

	"golang.org/x/crypto/cryptobyte"
	tag "golang.org/x/crypto/cryptobyte/asn1"

	"github.com/tenantzone/tenantzone/api"
)

// This file writes the bytes that x509.CreateCertificate would, and a test compares the two. That function takes over
// twice as long with a P-256 key: it encodes by reflection, and verifies each signature, since it takes any crypto.Signer.
// The keys here are the standard library's own. Its RSA checks each result, where a fault could give the key away.

var (
	oidSubjectKeyID    = asn1.ObjectIdentifier{2, 5, 29, 14}
	oidCRLDistribution = asn1.ObjectIdentifier{2, 5, 29, 31}
	oidAuthorityAccess = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 1, 1}
	oidServerAuth      = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 1}
	oidCAIssuers       = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 48, 2}
)

// Leaf is what varies between the certificates of an issuer. It has no way to ask for a CA, or for another usage.
type Leaf struct {
	Serial              *big.Int
	Subject             pkix.Name
	NotBefore, NotAfter time.Time
	Key                 crypto.PublicKey
	// KeyID is the result of KeyID for Key.
	KeyID []byte

	// A leaf needs at least one of these names.
	DNSNames  []string
	Addresses []netip.Addr
	URI       string

	// CRLURL and IssuerURL may be empty.
	CRLURL, IssuerURL string
}

// Sign returns a certificate in DER, with no check of its DNS names and addresses. Only the profile signs what leaves the engine.
func (i *Issuer) Sign(leaf Leaf) ([]byte, error) {
	// The subject comes from settings that can change after the chain was accepted.
	if err := i.checkLeafSubject(leaf.Subject); err != nil {
		return nil, err
	}
	if !Certifies(i.Chain[0], i.key) {
		return nil, fmt.Errorf("the certificate of issuer %s is for another key: restore the mount from a snapshot", i.ID)
	}
	algorithm, err := algorithmOf(i.key)
	if err != nil {
		return nil, err
	}
	body, err := i.encodeBody(leaf, algorithm)
	if err != nil {
		return nil, fmt.Errorf("encoding a certificate: %w", err)
	}
	signature, err := crypto.SignMessage(i.key, rand.Reader, body, algorithm.hash)
	if err != nil {
		return nil, err
	}
	var b cryptobyte.Builder
	b.AddASN1(tag.SEQUENCE, func(b *cryptobyte.Builder) {
		b.AddBytes(body)
		b.AddASN1(tag.SEQUENCE, algorithm.add)
		b.AddASN1BitString(signature)
	})
	return b.Bytes()
}

// encodeBody returns the TBSCertificate of RFC 5280 section 4.1.
func (i *Issuer) encodeBody(leaf Leaf, algorithm signatureAlgorithm) ([]byte, error) {
	const version3 = 2
	key, err := x509.MarshalPKIXPublicKey(leaf.Key)
	if err != nil {
		return nil, err
	}
	var b cryptobyte.Builder
	b.AddASN1(tag.SEQUENCE, func(b *cryptobyte.Builder) {
		b.AddASN1(wrapper(0), func(b *cryptobyte.Builder) { b.AddASN1Int64(version3) })
		b.AddASN1BigInt(leaf.Serial)
		b.AddASN1(tag.SEQUENCE, algorithm.add)
		b.AddBytes(i.Chain[0].RawSubject)
		b.AddASN1(tag.SEQUENCE, func(b *cryptobyte.Builder) {
			// The library picks the form of each time by its year, as section 4.1.2.5 asks.
			b.MarshalASN1(leaf.NotBefore.UTC())
			b.MarshalASN1(leaf.NotAfter.UTC())
		})
		b.MarshalASN1(leaf.Subject.ToRDNSequence())
		b.AddBytes(key)
		b.AddASN1(wrapper(3), sequence(func(b *cryptobyte.Builder) {
			i.addExtensions(b, leaf)
		}))
	})
	return b.Bytes()
}

// addExtensions follows RFC 5280 section 4.2.
func (i *Issuer) addExtensions(b *cryptobyte.Builder, leaf Leaf) {
	const critical, notCritical = true, false
	extension := func(id asn1.ObjectIdentifier, isCritical bool, value cryptobyte.BuilderContinuation) {
		b.AddASN1(tag.SEQUENCE, func(b *cryptobyte.Builder) {
			b.AddASN1ObjectIdentifier(id)
			if isCritical {
				b.AddASN1Boolean(true)
			}
			b.AddASN1(tag.OCTET_STRING, value)
		})
	}
	purpose := oidServerAuth
	if i.Usage == api.UsageClient {
		purpose = oidClientAuth
	}
	extension(oidKeyUsage, critical, func(b *cryptobyte.Builder) { b.MarshalASN1(i.keyUsage(leaf.Key)) })
	extension(oidExtKeyUsage, notCritical, sequence(func(b *cryptobyte.Builder) { b.AddASN1ObjectIdentifier(purpose) }))
	extension(oidBasicConstraints, critical, sequence(func(*cryptobyte.Builder) {})) // Empty means that it is no CA.
	extension(oidSubjectKeyID, notCritical, func(b *cryptobyte.Builder) { b.AddASN1OctetString(leaf.KeyID) })
	extension(oidAuthorityKeyID, notCritical, sequence(func(b *cryptobyte.Builder) { addTagged(b, 0, i.authorityKeyID()) }))
	if leaf.IssuerURL != "" {
		access := sequence(func(b *cryptobyte.Builder) {
			b.AddASN1ObjectIdentifier(oidCAIssuers)
			addTagged(b, formURI, []byte(leaf.IssuerURL))
		})
		extension(oidAuthorityAccess, notCritical, sequence(access))
	}
	extension(oidSubjectAltName, notCritical, sequence(leaf.addNames))
	if leaf.CRLURL != "" {
		fullName := func(b *cryptobyte.Builder) {
			b.AddASN1(wrapper(0), func(b *cryptobyte.Builder) { addTagged(b, formURI, []byte(leaf.CRLURL)) })
		}
		point := sequence(func(b *cryptobyte.Builder) { b.AddASN1(wrapper(0), fullName) })
		extension(oidCRLDistribution, notCritical, sequence(point))
	}
}

// keyUsage has keyEncipherment only for a server with RSA: RFC 8813 forbids it for EC, and a client only signs.
func (i *Issuer) keyUsage(key crypto.PublicKey) asn1.BitString {
	if _, isRSA := key.(*rsa.PublicKey); isRSA && i.Usage != api.UsageClient {
		return asn1.BitString{Bytes: []byte{0b1010_0000}, BitLength: 3} // digitalSignature and keyEncipherment
	}
	return asn1.BitString{Bytes: []byte{0b1000_0000}, BitLength: 1} // digitalSignature
}

func (l Leaf) addNames(b *cryptobyte.Builder) {
	for _, name := range l.DNSNames {
		addTagged(b, formDNS, []byte(name))
	}
	for _, addr := range l.Addresses {
		addTagged(b, formIP, addr.Unmap().AsSlice())
	}
	if l.URI != "" {
		addTagged(b, formURI, []byte(l.URI))
	}
}

type signatureAlgorithm struct {
	id   asn1.ObjectIdentifier
	hash crypto.Hash
	// null is whether it has NULL for its parameters, and not none.
	null bool
}

// RFC 4055 section 5, and RFC 5758 section 3.2.
var (
	sha256WithRSA   = signatureAlgorithm{asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 11}, crypto.SHA256, true}
	ecdsaWithSHA256 = signatureAlgorithm{asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 2}, crypto.SHA256, false}
	ecdsaWithSHA384 = signatureAlgorithm{asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 3}, crypto.SHA384, false}
)

// algorithmOf knows each kind of key that the engine makes or imports.
func algorithmOf(key crypto.Signer) (signatureAlgorithm, error) {
	switch key := key.(type) {
	case *rsa.PrivateKey:
		return sha256WithRSA, nil
	case *ecdsa.PrivateKey:
		switch key.Curve {
		case elliptic.P256():
			return ecdsaWithSHA256, nil
		case elliptic.P384():
			return ecdsaWithSHA384, nil
		}
	}
	return signatureAlgorithm{}, fmt.Errorf("the CA's key, a %T, is not RSA, P-256 or P-384: have a new CA signed", key)
}

func (a signatureAlgorithm) add(b *cryptobyte.Builder) {
	b.AddASN1ObjectIdentifier(a.id)
	if a.null {
		b.AddASN1NULL()
	}
}

// sequence returns what adds a SEQUENCE with these contents.
func sequence(contents cryptobyte.BuilderContinuation) cryptobyte.BuilderContinuation {
	return func(b *cryptobyte.Builder) { b.AddASN1(tag.SEQUENCE, contents) }
}

// wrapper is the tag [number] around other values.
func wrapper(number tag.Tag) tag.Tag { return number.ContextSpecific().Constructed() }

// addTagged adds plain bytes under the tag [number].
func addTagged(b *cryptobyte.Builder, number tag.Tag, value []byte) {
	b.AddASN1(number.ContextSpecific(), func(b *cryptobyte.Builder) { b.AddBytes(value) })
}
