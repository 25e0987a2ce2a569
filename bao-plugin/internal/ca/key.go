// Package ca knows the ceremony: how the CA's key and request are made, and which signed chains can be used.
package ca

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"unicode/utf8"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// MaxCommonName is the upper bound of RFC 5280 appendix A.1.
const MaxCommonName = 64

const minRSABits = 2048

// KeySpec is the kind of a CA key. A zero field takes the default.
type KeySpec struct {
	Type string `json:"type"`
	Bits int    `json:"bits"`
}

// Resolve fills in the defaults, and refuses a kind of key that the engine does not make.
func (s KeySpec) Resolve() (KeySpec, error) {
	switch s.Type {
	case "", "rsa":
		switch s.Bits {
		case 0:
			return KeySpec{"rsa", 3072}, nil
		case 2048, 3072, 4096:
			return KeySpec{"rsa", s.Bits}, nil
		}
		return KeySpec{}, refusal.Invalid("key_bits: %d is not offered for rsa: use 2048, 3072 or 4096", s.Bits)
	case "ec":
		switch s.Bits {
		case 0:
			return KeySpec{"ec", 256}, nil
		case 256, 384:
			return KeySpec{"ec", s.Bits}, nil
		}
		return KeySpec{}, refusal.Invalid("key_bits: %d is not offered for ec: use 256 or 384", s.Bits)
	}
	return KeySpec{}, refusal.Invalid("key_type: %s is not offered: use rsa or ec", refusal.Quote(s.Type))
}

// Generate makes a key of a resolved kind.
func (s KeySpec) Generate() (crypto.Signer, error) {
	switch {
	case s.Type != "ec":
		return rsa.GenerateKey(rand.Reader, s.Bits)
	case s.Bits == 384:
		return ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	}
	return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
}

// NewRequest returns the request, in DER, that goes to the site's CA.
func NewRequest(key crypto.Signer, config site.Config, usage api.Usage) ([]byte, error) {
	var request x509.CertificateRequest
	title := " Tenant Service CA"
	if usage == api.UsageClient {
		title = " Tenant Client CA"
		var err error
		request.ExtraExtensions, err = clientCAExtensions(config.Domain)
		if err != nil {
			return nil, err
		}
	}
	commonName := config.Organization + " " + config.Site + title
	if utf8.RuneCountInString(commonName) > MaxCommonName {
		commonName = config.Site + title
	}
	request.Subject = pkix.Name{
		Organization:       []string{config.Organization},
		OrganizationalUnit: []string{config.Site + " Site"},
		CommonName:         commonName,
	}
	return x509.CreateCertificateRequest(rand.Reader, &request, key)
}

// KeyID returns 160 bits of the SHA-256 of a key's SubjectPublicKeyInfo.
func KeyID(key crypto.PublicKey) ([]byte, error) {
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return nil, fmt.Errorf("encoding a public key: %w", err)
	}
	sum := sha256.Sum256(der)
	return sum[:20], nil
}

// Certifies reports whether a certificate is for this key.
func Certifies(cert *x509.Certificate, key crypto.Signer) bool {
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	return ok && public.Equal(cert.PublicKey)
}
