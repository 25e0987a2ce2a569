// Package keypair makes and reads private keys, and checks that a certificate and its chain belong to one.
package keypair

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/openbao/openbao/sdk/v2/helper/certutil"

	"github.com/tenantzone/tenantzone/internal/pemtext"
)

// Type is a kind of key.
type Type string

const (
	EC  Type = "ec"  // P-256 or P-384. A new one is P-256.
	RSA Type = "rsa" // A new one has 3072 bits.
)

// Key is a private key that the CA accepts.
type Key struct {
	signer crypto.Signer
	Type   Type
	PEM    string // PKCS #8.
}

// Generate makes a key: RSA if asked, or else P-256.
func Generate(kind Type) (*Key, error) {
	var signer crypto.Signer
	var err error
	if kind == RSA {
		signer, err = rsa.GenerateKey(rand.Reader, 3072)
	} else {
		signer, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	if err != nil {
		return nil, fmt.Errorf("making a key: %w", err)
	}
	return newKey(signer)
}

var keyLabels = []string{"PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY"}

// ParseKey reads the first private key in PEM text: PKCS #8, PKCS #1 or SEC 1.
func ParseKey(text string) (*Key, error) {
	missing := errors.New("it holds no private key in PEM")
	for _, block := range pemtext.Blocks(text) {
		switch {
		case block.Encrypted:
			return nil, errors.New("the key is encrypted")
		case block.Damage != nil:
			missing = block.Damage
		case block.Label == "OPENSSH PRIVATE KEY":
			missing = errors.New("it is an OpenSSH key, which ssh-keygen -p -m PKCS8 converts")
		case slices.Contains(keyLabels, block.Label):
			key, _, err := certutil.ParseDERKey(block.DER)
			if err != nil { // The library's error could quote the key.
				return nil, errors.New("the key is damaged, or is neither RSA nor EC on a named NIST curve")
			}
			return newKey(key)
		}
	}
	return nil, missing
}

func newKey(private crypto.Signer) (*Key, error) {
	key := &Key{signer: private}
	switch private := private.(type) {
	case *ecdsa.PrivateKey:
		if private.Curve == elliptic.P256() || private.Curve == elliptic.P384() {
			key.Type = EC
		}
	case *rsa.PrivateKey:
		if bits := private.N.BitLen(); bits >= 2048 && bits <= 8192 {
			key.Type = RSA
		}
	}
	if key.Type == "" {
		return nil, errors.New("the key is not P-256, P-384, or RSA of 2048 to 8192 bits")
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	key.PEM = pemtext.Encode("PRIVATE KEY", der)
	return key, err
}

// Is reports whether the key is of a kind. Every key is of the empty kind, and nil is of none.
func (k *Key) Is(kind Type) bool { return k != nil && (kind == "" || k.Type == kind) }

// CSR returns a request in DER. The engine reads only its key, and other CAs read the names too.
func (k *Key) CSR(names, addresses []string) ([]byte, error) {
	template := &x509.CertificateRequest{DNSNames: names}
	if len(names) > 0 && len(names[0]) <= 64 { // A common name cannot be longer (RFC 5280, ub-common-name).
		template.Subject.CommonName = names[0]
	}
	for _, address := range addresses {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(address))
	}
	return x509.CreateCertificateRequest(rand.Reader, template, k.signer)
}

// Signer signs with the key.
func (k *Key) Signer() crypto.Signer { return k.signer }

// CertifiedBy reports whether a certificate is for this key.
func (k *Key) CertifiedBy(cert *x509.Certificate) bool {
	public, ok := k.signer.Public().(interface{ Equal(crypto.PublicKey) bool })
	return ok && public.Equal(cert.PublicKey)
}
