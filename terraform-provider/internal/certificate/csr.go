package certificate

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/tenantzone/tenantzone/internal/pemtext"
)

const maxCSRBytes = 256 << 10

// parseCSR reads the one request in a PEM file. No error repeats the text.
func parseCSR(text string) (*x509.CertificateRequest, error) {
	if len(text) > maxCSRBytes {
		return nil, fmt.Errorf("this has %d bytes: give one certificate request, of at most %d", len(text), maxCSRBytes)
	}
	blocks := pemtext.Blocks(text)
	for _, block := range blocks {
		if strings.Contains(block.Label, "PRIVATE KEY") {
			return nil, errors.New("this holds a private key, which must stay on its host: give the certificate request alone")
		}
	}
	switch {
	case len(blocks) == 0:
		return nil, errors.New("this is not PEM: give the contents of the request's file, as file() returns them")
	case len(blocks) > 1:
		return nil, fmt.Errorf("this holds %d PEM blocks: give one certificate request alone", len(blocks))
	case blocks[0].Damage != nil:
		return nil, blocks[0].Damage
	}
	request, err := x509.ParseCertificateRequest(blocks[0].DER)
	if err != nil {
		return nil, errors.New("this is not a certificate request (PKCS #10): make one with openssl req -new")
	}
	return request, nil
}

// keyDigest takes a SubjectPublicKeyInfo. It encodes the key again, as the engine does for the certificate.
func keyDigest(der []byte) string {
	if key, err := x509.ParsePKIXPublicKey(der); err == nil {
		der, _ = x509.MarshalPKIXPublicKey(key) // That fails only for a kind of key which the engine refuses.
	}
	return fmt.Sprintf("%x", sha256.Sum256(der))
}
