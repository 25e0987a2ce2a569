// Package siteca plays the offline half of the CA ceremony: a root, and under it a name-constrained site CA.
package siteca

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"
)

// CA is a root and the site CA that it signed.
type CA struct {
	Root, Site       *x509.Certificate
	RootKey, SiteKey crypto.Signer
}

// Edit changes a certificate before it is signed.
type Edit func(*x509.Certificate)

// New makes a root, and a site CA that may issue only under domain. The edits apply to the site CA.
func New(domain string, edits ...Edit) (*CA, error) {
	rootKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	siteKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	ca := &CA{RootKey: rootKey, SiteKey: siteKey}

	root := template(20, 2)
	root.Subject = pkix.Name{Organization: []string{"Example"}, CommonName: "Example Root CA"}
	if ca.Root, err = issue(root, root, rootKey.Public(), rootKey, nil); err != nil {
		return nil, err
	}

	site := template(10, 1)
	site.Subject = pkix.Name{Organization: []string{"Example"}, CommonName: "Example Site CA"}
	site.PermittedDNSDomainsCritical = true
	site.PermittedDNSDomains = []string{domain}
	if ca.Site, err = issue(site, ca.Root, siteKey.Public(), rootKey, edits); err != nil {
		return nil, err
	}
	return ca, nil
}

// Sign has the site CA sign the engine's CSR, for five years and with pathlen:0.
func (ca *CA) Sign(csrPEM string, edits ...Edit) (*x509.Certificate, error) {
	block, _ := pem.Decode([]byte(csrPEM))
	if block == nil {
		return nil, errors.New("the CSR is not PEM")
	}
	csr, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil, err
	}
	if err := csr.CheckSignature(); err != nil {
		return nil, fmt.Errorf("the CSR's signature: %w", err)
	}
	cert := template(5, 0)
	cert.RawSubject = csr.RawSubject
	return issue(cert, ca.Site, csr.PublicKey, ca.SiteKey, edits)
}

// ForClients limits a CA to the client certificates of a domain.
func ForClients(domain string) Edit {
	return func(cert *x509.Certificate) {
		cert.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
		cert.PermittedDNSDomainsCritical = true
		cert.PermittedDNSDomains, cert.PermittedURIDomains = []string{domain}, []string{domain}
	}
}

// Roots is a pool that trusts the root alone.
func (ca *CA) Roots() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.Root)
	return pool
}

// PEM encodes certificates in the order given.
func PEM(certs ...*x509.Certificate) string {
	var text strings.Builder
	for _, cert := range certs {
		text.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw}))
	}
	return text.String()
}

func template(years, pathLen int) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		NotBefore:             now.Add(-time.Hour),
		NotAfter:              now.AddDate(years, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLen:            pathLen,
		MaxPathLenZero:        pathLen == 0,
	}
}

func issue(cert, parent *x509.Certificate, key crypto.PublicKey, signer crypto.Signer, edits []Edit) (*x509.Certificate, error) {
	for _, edit := range edits {
		edit(cert)
	}
	der, err := x509.CreateCertificate(rand.Reader, cert, parent, key, signer)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}
