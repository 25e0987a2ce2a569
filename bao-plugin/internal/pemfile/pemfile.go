// Package pemfile reads the certificates, requests, CRLs and CA bundles in the engine's requests, as PEM or bare base64.
// It owns the refusals: each names the format that was sent instead and how to convert it, and none repeats the input.
package pemfile

import (
	"crypto/x509"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/pemtext"
)

var errPrivateKey = refusal.Invalid("this holds a private key, which must stay on its host: " +
	"replace the key if others may have seen it, and send only the public part")

// Request reads exactly one certificate request. It does not check the signature.
func Request(text string) (*x509.CertificateRequest, error) {
	blocks, err := decodePublic(text, maxBytes)
	if err != nil {
		return nil, err
	}
	if len(blocks) > 1 {
		return nil, refusal.Invalid("this holds %d PEM blocks: send one certificate request alone", len(blocks))
	}
	request, err := x509.ParseCertificateRequest(blocks[0].DER)
	if err == nil {
		return request, nil
	}
	if _, err := x509.ParseCertificate(blocks[0].DER); err == nil {
		return nil, refusal.Invalid("this is a certificate, not a certificate request: make one with openssl req -new")
	}
	return nil, refusal.Invalid("this is not a well-formed certificate request (PKCS #10): make one with openssl req -new")
}

// Certificates reads one or more certificates.
func Certificates(text string) ([]*x509.Certificate, error) {
	blocks, err := decodePublic(text, maxBytes)
	if err != nil {
		return nil, err
	}
	certs := make([]*x509.Certificate, len(blocks))
	for i, b := range blocks {
		certs[i], err = parseCertificate(b)
		if err != nil {
			return nil, err
		}
	}
	return certs, nil
}

func parseCertificate(b pemtext.Block) (*x509.Certificate, error) {
	cert, err := x509.ParseCertificate(b.DER)
	if err == nil {
		return cert, nil
	}
	if _, err := x509.ParseCertificateRequest(b.DER); err == nil {
		return nil, refusal.Invalid("block %d is a certificate request, not a certificate: "+
			"have the site's CA sign it, and send the result", b.Number)
	}
	if _, err := x509.ParseRevocationList(b.DER); err == nil {
		return nil, refusal.Invalid("block %d is a CRL, not a certificate: leave it out (config/ca takes it in crl)", b.Number)
	}
	return nil, refusal.Invalid("block %d is not a well-formed certificate (%v): check it with openssl x509 -text", b.Number, err)
}

// CRL reads exactly one CRL. It does not check the signature.
func CRL(text string) (*x509.RevocationList, error) {
	blocks, err := decodePublic(text, maxCRLBytes)
	if err != nil {
		return nil, err
	}
	if len(blocks) > 1 {
		return nil, refusal.Invalid("this holds %d PEM blocks: send the issuer's last CRL alone", len(blocks))
	}
	crl, err := x509.ParseRevocationList(blocks[0].DER)
	if err == nil {
		return crl, nil
	}
	if _, err := x509.ParseCertificate(blocks[0].DER); err == nil {
		return nil, refusal.Invalid("this is a certificate, not a CRL: send the issuer's last CRL")
	}
	return nil, refusal.Invalid("this is not a well-formed CRL of version 2: check it with openssl crl -text " +
		"(openssl ca writes version 2 once it has a crlnumber file)")
}

// EncodeCertificate returns a certificate as PEM, with no final newline, as the built-in PKI does.
func EncodeCertificate(der []byte) string { return encode("CERTIFICATE", der) }

// EncodeRequest returns a certificate request as PEM, with no final newline.
func EncodeRequest(der []byte) string { return encode("CERTIFICATE REQUEST", der) }

func encode(label string, der []byte) string {
	return strings.TrimSpace(pemtext.Encode(label, der))
}
