package ca

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
)

// Issuer is a CA key with its chain. It does not change once made.
type Issuer struct {
	// ID derives from the key alone, so it is the same after a rebuild or a new signature on the key.
	ID string
	// Usage is the one kind of certificate that it signs.
	Usage api.Usage
	// Chain runs upward from the issuer's own certificate. It ends in the root, if the operator gave that.
	Chain []*x509.Certificate
	// PEM is the chain without the root.
	PEM []string
	// Digest changes with the issuer's own certificate.
	Digest [sha256.Size]byte
	// NotAfter is when the first certificate of the chain ends.
	NotAfter time.Time

	key         crypto.Signer
	keyID       []byte
	constraints []constraints // One for each certificate of Chain.
}

// NewIssuer joins a key and a chain that has been through Accept.
func NewIssuer(key crypto.Signer, chain []*x509.Certificate, usage api.Usage) (*Issuer, error) {
	keyID, err := KeyID(key.Public())
	if err != nil {
		return nil, err
	}
	issuer := &Issuer{
		ID: hex.EncodeToString(keyID[:16]), Usage: usage, Chain: chain, Digest: sha256.Sum256(chain[0].Raw),
		NotAfter: chain[0].NotAfter, key: key, keyID: keyID,
	}
	for i, cert := range chain {
		issuer.constraints = append(issuer.constraints, readConstraints(cert))
		if i == 0 || !isRoot(cert) {
			issuer.PEM = append(issuer.PEM, pemfile.EncodeCertificate(cert.Raw))
		}
		if cert.NotAfter.Before(issuer.NotAfter) {
			issuer.NotAfter = cert.NotAfter
		}
	}
	return issuer, nil
}

// Sign signs a template as it is, with no check of its DNS names and addresses. Only the profile signs what leaves the engine.
func (i *Issuer) Sign(template x509.Certificate, key crypto.PublicKey) ([]byte, error) {
	// The subject comes from settings that can change after the chain was accepted.
	if err := i.checkLeafSubject(template.Subject); err != nil {
		return nil, err
	}
	// RFC 5280 section 4.2.1.1 requires the extension. This value is used when the CA's certificate has no identifier.
	template.AuthorityKeyId = i.keyID
	return x509.CreateCertificate(rand.Reader, &template, i.Chain[0], key, i.key)
}

// SignCRL signs a CRL as it is, and returns it in DER.
func (i *Issuer) SignCRL(template *x509.RevocationList) ([]byte, error) {
	// Go wants two extensions that a CA's certificate may lack. The identifier is the one that Sign gives to leaves.
	signer := *i.Chain[0]
	signer.KeyUsage |= x509.KeyUsageCRLSign
	if len(signer.SubjectKeyId) == 0 {
		signer.SubjectKeyId = i.keyID
	}
	return x509.CreateRevocationList(rand.Reader, template, &signer, i.key)
}

// isRoot does not verify the signature: nothing rests on it, and old roots use hashes that Go refuses.
func isRoot(cert *x509.Certificate) bool {
	return bytes.Equal(cert.RawSubject, cert.RawIssuer) &&
		(len(cert.AuthorityKeyId) == 0 || bytes.Equal(cert.AuthorityKeyId, cert.SubjectKeyId))
}
