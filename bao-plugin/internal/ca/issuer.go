package ca

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
)

// Issuer is a CA key with its chain. It does not change once made.
type Issuer struct {
	// ID derives from the key alone, so it is the same after a rebuild or a new signature on the key.
	ID string
	// Chain runs upward from the issuer's own certificate. It ends in the root, if the operator gave that.
	Chain []*x509.Certificate
	// PEM is the chain without the root.
	PEM []string
	// Digest changes with the issuer's own certificate.
	Digest [sha256.Size]byte
	// NotAfter is when the first certificate of the chain ends.
	NotAfter time.Time

	key   crypto.Signer
	keyID []byte
}

// NewIssuer joins a key and a chain that has been through Accept.
func NewIssuer(key crypto.Signer, chain []*x509.Certificate) (*Issuer, error) {
	keyID, err := KeyID(key.Public())
	if err != nil {
		return nil, err
	}
	issuer := &Issuer{
		ID: hex.EncodeToString(keyID[:16]), Chain: chain, Digest: sha256.Sum256(chain[0].Raw),
		NotAfter: chain[0].NotAfter, key: key, keyID: keyID,
	}
	for i, cert := range chain {
		if i == 0 || !isRoot(cert) {
			issuer.PEM = append(issuer.PEM, pemfile.EncodeCertificate(cert.Raw))
		}
		if cert.NotAfter.Before(issuer.NotAfter) {
			issuer.NotAfter = cert.NotAfter
		}
	}
	return issuer, nil
}

// Sign signs a template as it is, with no check of its names. Only the profile calls it.
func (i *Issuer) Sign(template x509.Certificate, key crypto.PublicKey) ([]byte, error) {
	// RFC 5280 section 4.2.1.1 requires the extension. This value is used when the CA's certificate has no identifier.
	template.AuthorityKeyId = i.keyID
	return x509.CreateCertificate(rand.Reader, &template, i.Chain[0], key, i.key)
}

// Forbids returns the first certificate of the chain whose name constraints rule a name out, or nil.
func (i *Issuer) Forbids(name dnsname.Name) *x509.Certificate {
	return forbidder(i.Chain, func(constraint string) bool {
		base, onlyBelow := splitConstraint(constraint)
		return isBelow(name, base) || !onlyBelow && name.String() == base
	})
}

// ForbidsDomain is Forbids for all the names below a domain. A constraint that excludes only some of them passes.
func (i *Issuer) ForbidsDomain(domain dnsname.Name) *x509.Certificate {
	return forbidder(i.Chain, func(constraint string) bool {
		base, _ := splitConstraint(constraint)
		return isBelow(domain, base) || domain.String() == base
	})
}

// forbidder applies RFC 5280 section 4.2.1.10 to DNS names.
func forbidder(chain []*x509.Certificate, covers func(constraint string) bool) *x509.Certificate {
	for _, cert := range chain {
		permitted := len(cert.PermittedDNSDomains) == 0 || slices.ContainsFunc(cert.PermittedDNSDomains, covers)
		if !permitted || slices.ContainsFunc(cert.ExcludedDNSDomains, covers) {
			return cert
		}
	}
	return nil
}

// splitConstraint reads a leading dot as OpenSSL and Go do: it leaves out the name itself.
func splitConstraint(constraint string) (base string, onlyBelow bool) {
	return strings.CutPrefix(strings.ToLower(constraint), ".")
}

func isBelow(name dnsname.Name, base string) bool {
	return base == "" || strings.HasSuffix(name.String(), "."+base)
}

// isRoot does not verify the signature: nothing rests on it, and old roots use hashes that Go refuses.
func isRoot(cert *x509.Certificate) bool {
	return bytes.Equal(cert.RawSubject, cert.RawIssuer) &&
		(len(cert.AuthorityKeyId) == 0 || bytes.Equal(cert.AuthorityKeyId, cert.SubjectKeyId))
}
