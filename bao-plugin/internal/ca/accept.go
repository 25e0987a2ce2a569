package ca

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// Accept turns what the site's CA sent back into an issuer. The certificates may come in any order, with or without
// the root. It refuses a chain under which clients would reject a server certificate below the domain.
func Accept(key crypto.Signer, certs []*x509.Certificate, domain dnsname.Name, now time.Time) (*Issuer, error) {
	chain, err := order(key, certs)
	if err != nil {
		return nil, err
	}
	for depth, cert := range chain {
		if err := checkCA(cert, depth, now); err != nil {
			return nil, err
		}
	}
	issuer, err := NewIssuer(key, chain)
	if err != nil {
		return nil, err
	}
	if cert := issuer.ForbidsDomain(domain); cert != nil {
		return nil, refusal.Invalid("the name constraints of %s exclude the domain %s: have it signed with permitted;DNS:%s, or correct domain in config", Describe(cert), domain, domain)
	}
	return issuer, nil
}

// order returns the path upward from the certificate for key, and refuses certificates that are not on it.
func order(key crypto.Signer, certs []*x509.Certificate) ([]*x509.Certificate, error) {
	rest := slices.Clone(certs)
	next := slices.IndexFunc(rest, func(cert *x509.Certificate) bool { return Certifies(cert, key) })
	if next < 0 {
		return nil, refusal.Invalid("the certificate is for another key than the engine's: have the CSR from intermediate/generate/internal signed, and send the result with its chain")
	}
	var chain []*x509.Certificate
	for {
		top := rest[next]
		chain = append(chain, top)
		if rest = slices.DeleteFunc(rest, top.Equal); len(rest) == 0 {
			return chain, nil
		}
		var cause error
		next = slices.IndexFunc(rest, func(parent *x509.Certificate) bool {
			if isRoot(top) || !bytes.Equal(parent.RawSubject, top.RawIssuer) {
				return false
			}
			cause = checkSignature(top, parent)
			return cause == nil
		})
		switch {
		case next >= 0:
		case cause != nil:
			return nil, refusal.Invalid("the certificates do not chain: the signature on %s does not verify with the issuer that was sent (%v): send the certificate of the CA that signed it", Describe(top), cause)
		default:
			return nil, refusal.Invalid("the certificates do not chain: %s is not the issuer of %s: add the missing CA, or leave out what is not part of the chain", Describe(rest[0]), Describe(top))
		}
	}
}

func checkSignature(child, parent *x509.Certificate) error {
	return parent.CheckSignature(child.SignatureAlgorithm, child.RawTBSCertificate, child.Signature)
}

// checkCA checks the certificate that has depth CAs below it.
func checkCA(cert *x509.Certificate, depth int, now time.Time) error {
	name := Describe(cert)
	lacks := func(usage x509.KeyUsage) bool { return cert.KeyUsage != 0 && cert.KeyUsage&usage == 0 }
	versionOneRoot := cert.Version == 1 && depth > 0 && isRoot(cert) // It has no extensions to say that it is a CA.
	switch {
	case !cert.IsCA && !versionOneRoot:
		return refusal.Invalid("%s is not a CA certificate: have it signed with basicConstraints=critical,CA:TRUE", name)
	case lacks(x509.KeyUsageCertSign), depth == 0 && lacks(x509.KeyUsageCRLSign):
		return refusal.Invalid("the key usage of %s is too narrow for a CA: have it signed with keyUsage=critical,keyCertSign,cRLSign", name)
	case now.After(cert.NotAfter):
		return refusal.Invalid("%s expired at %s: have it signed again", name, cert.NotAfter.Format(time.RFC3339))
	case now.Before(cert.NotBefore):
		return refusal.Invalid("%s is not valid until %s, and it is now %s: wait, or check both clocks", name, cert.NotBefore.Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	case (cert.MaxPathLen > 0 || cert.MaxPathLenZero) && cert.MaxPathLen < depth:
		return refusal.Invalid("%s has pathlen:%d, and the chain needs %d: have the CSR signed by a CA that may have CAs below it", name, cert.MaxPathLen, depth)
	case !allowsServers(cert):
		return refusal.Invalid("the extended key usage of %s rules out server certificates: have it signed with serverAuth, or with no extendedKeyUsage", name)
	case len(cert.UnhandledCriticalExtensions) > 0:
		return refusal.Invalid("%s has a critical extension, %s, that the engine cannot honour: have it signed without it", name, cert.UnhandledCriticalExtensions[0])
	case !isRoot(cert) && slices.Contains(weakSignatures, cert.SignatureAlgorithm):
		return refusal.Invalid("%s is signed with %s, which clients reject: have it signed with SHA-256", name, cert.SignatureAlgorithm)
	}
	return nil
}

var weakSignatures = []x509.SignatureAlgorithm{x509.MD5WithRSA, x509.SHA1WithRSA, x509.ECDSAWithSHA1}

func allowsServers(cert *x509.Certificate) bool {
	return len(cert.ExtKeyUsage)+len(cert.UnknownExtKeyUsage) == 0 ||
		slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageServerAuth) || slices.Contains(cert.ExtKeyUsage, x509.ExtKeyUsageAny)
}

// Describe names a certificate in a message.
func Describe(cert *x509.Certificate) string {
	if cert.Subject.CommonName != "" {
		return refusal.Quote(cert.Subject.CommonName)
	}
	return refusal.Quote(cert.Subject.String())
}
