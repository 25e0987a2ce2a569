package ca

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Accept turns what the site's CA sent back into an issuer. The certificates may come in any order, with or without
// the root. It refuses a chain under which TLS peers would reject the domain's certificates of this usage.
func Accept(key crypto.Signer, certs []*x509.Certificate, usage api.Usage, config site.Config, now time.Time) (*Issuer, error) {
	chain, err := order(key, certs)
	if err != nil {
		return nil, err
	}
	for depth, cert := range chain {
		if err := checkCA(cert, depth, usage, now); err != nil {
			return nil, err
		}
	}
	issuer, err := NewIssuer(key, chain, usage)
	if err != nil {
		return nil, err
	}
	domain := config.Domain
	if cert := issuer.ForbidsDomain(domain); cert != nil {
		return nil, refusal.Invalid("the name constraints of %s exclude the domain %s: "+
			"have it signed with permitted;DNS:%s, or correct domain in config", Describe(cert), domain, domain)
	}
	if cert := issuer.ForbidsURIHost(domain); cert != nil && usage == api.UsageClient {
		return nil, refusal.Invalid("the name constraints of %s rule out the URIs of clients, spiffe://%s/...: "+
			"have it signed with permitted;URI:%[2]s, with no dot in front", Describe(cert), domain)
	}
	if err := issuer.checkConstraints(); err != nil {
		return nil, err
	}
	if err := issuer.trial(config, now); err != nil {
		return nil, err
	}
	return issuer, nil
}

// checkConstraints applies the name constraints of each CA to those below it.
func (i *Issuer) checkConstraints() error {
	for depth, c := range i.constraints {
		if err := c.checkForm(); err != nil {
			return err
		}
		for _, below := range i.Chain[:depth] {
			if err := c.checkBelow(below); err != nil {
				return err
			}
		}
	}
	return nil
}

// trial signs a certificate like a tenant's, and verifies it as a client written in Go would. That catches what no check with a
// message of its own has. The certificate and its key are thrown away.
func (i *Issuer) trial(config site.Config, now time.Time) error {
	key, err := KeySpec{Type: "ec"}.Generate()
	if err != nil {
		return fmt.Errorf("making a key to try the CA with: %w", err)
	}
	// No constraint singles out a random name. The CN is left out, as it is from a certificate for a long name.
	label := strings.ToLower(rand.Text()[:8])
	usages := []x509.ExtKeyUsage{ExtKeyUsage(i.Usage)}
	template := x509.Certificate{NotBefore: now, NotAfter: now.Add(time.Second), ExtKeyUsage: usages}
	if i.Usage == api.UsageClient {
		id, err := site.NewClientID(config.Domain, label, "a")
		if err != nil {
			return err
		}
		template.Subject, template.URIs = ClientSubject(config.Organization, label, ""), []*url.URL{id.URL()}
	} else {
		template.Subject = LeafSubject(config.Organization, config.Site, "")
		template.DNSNames = []string{label + "." + config.Domain.String()}
	}
	der, err := i.Sign(template, key.Public())
	if err != nil {
		return err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return fmt.Errorf("reading the certificate that the CA was tried with: %w", err)
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: now, KeyUsages: usages}
	top := len(i.Chain) - 1
	options.Roots.AddCert(i.Chain[top])
	for _, cert := range i.Chain[:top] {
		options.Intermediates.AddCert(cert)
	}
	if _, err := leaf.Verify(options); err != nil {
		return refusal.Invalid("a trial certificate under this chain does not verify (%v): "+
			"have the CA signed without the cause", err)
	}
	return nil
}

var oidKeyUsage = asn1.ObjectIdentifier{2, 5, 29, 15}

// checkCA checks the certificate that has depth CAs below it.
func checkCA(cert *x509.Certificate, depth int, usage api.Usage, now time.Time) error {
	name := Describe(cert)
	_, limitsUsage := findExtension(cert, oidKeyUsage)
	lacks := func(bit x509.KeyUsage) bool { return limitsUsage && cert.KeyUsage&bit == 0 }
	versionOneRoot := cert.Version == 1 && depth > 0 && isRoot(cert) // It has no extensions to say that it is a CA.
	// Name constraints that Go cannot apply get a message of their own.
	unknown := slices.DeleteFunc(slices.Clone(cert.UnhandledCriticalExtensions), oidNameConstraints.Equal)
	rsaKey, isRSA := cert.PublicKey.(*rsa.PublicKey)
	switch {
	case !cert.IsCA && !versionOneRoot:
		return refusal.Invalid("%s is not a CA certificate: have it signed with basicConstraints=critical,CA:TRUE", name)
	case lacks(x509.KeyUsageCertSign), depth == 0 && lacks(x509.KeyUsageCRLSign):
		return refusal.Invalid("the key usage of %s is too narrow for a CA: "+
			"have it signed with keyUsage=critical,keyCertSign,cRLSign", name)
	case now.After(cert.NotAfter):
		return refusal.Invalid("%s expired at %s: have it signed again", name, cert.NotAfter.Format(time.RFC3339))
	case now.Before(cert.NotBefore):
		return refusal.Invalid("%s is not valid until %s, and it is now %s: wait, or check both clocks",
			name, cert.NotBefore.Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	case (cert.MaxPathLen > 0 || cert.MaxPathLenZero) && cert.MaxPathLen < depth:
		return refusal.Invalid("%s has pathlen:%d, and the chain needs %d: "+
			"have the CSR signed by a CA that may have CAs below it", name, cert.MaxPathLen, depth)
	case !allows(cert, usage):
		return refusal.Invalid("the extended key usage of %s rules out %s certificates: "+
			"have it signed with %[2]sAuth, or with no extendedKeyUsage", name, usage)
	case requiresPolicy(cert, depth):
		return refusal.Invalid("the policy constraints of %s require a certificate policy, and tenants' certificates "+
			"have none: have it signed without requireExplicitPolicy", name)
	case len(unknown) > 0:
		return refusal.Invalid("%s has a critical extension, %s, that the engine cannot honour: have it signed without it",
			name, unknown[0])
	case isRSA && rsaKey.N.BitLen() < minRSABits:
		return refusal.Invalid("%s has an RSA key of %d bits, which TLS clients reject: "+
			"have the CSR signed under CAs with %d or more",
			name, rsaKey.N.BitLen(), minRSABits)
	}
	return nil
}

// requiresPolicy reports whether requireExplicitPolicy takes effect by the leaf, which is depth+1 certificates further down.
// A root's is not part of the path (RFC 5280 section 6.1).
func requiresPolicy(cert *x509.Certificate, depth int) bool {
	present := cert.RequireExplicitPolicy > 0 || cert.RequireExplicitPolicyZero
	return present && cert.RequireExplicitPolicy <= depth+1 && !isRoot(cert)
}

// Describe names a certificate in a message.
func Describe(cert *x509.Certificate) string {
	if cert.Subject.CommonName != "" {
		return refusal.Quote(cert.Subject.CommonName)
	}
	return refusal.Quote(cert.Subject.String())
}
