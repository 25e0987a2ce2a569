// Package rootca makes a name-constrained root for a site that has no CA, and certifies the engine's CAs with it.
package rootca

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

const (
	rootYears, engineYears = 20, 10
	// backdate covers a client, or OpenBao, whose clock is behind.
	backdate = time.Hour
)

// Root is a root's key and certificate.
type Root struct {
	key         *keypair.Key
	Certificate *x509.Certificate
}

// Limits is what a root may vouch for.
type Limits struct {
	Domains  []string
	Networks []netip.Prefix
}

// Outside returns the first domain or network that a CA's permitted names do not cover, or "" if they cover all.
func (l Limits) Outside(ca *x509.Certificate) string {
	for _, domain := range l.Domains {
		covers := func(permitted string) bool {
			return strings.HasSuffix("."+domain, "."+strings.TrimPrefix(permitted, "."))
		}
		if len(ca.PermittedDNSDomains) > 0 && !slices.ContainsFunc(ca.PermittedDNSDomains, covers) {
			return domain
		}
	}
	for _, network := range l.Networks {
		covers := func(permitted *net.IPNet) bool {
			length, _ := permitted.Mask.Size()
			return length <= network.Bits() && permitted.Contains(network.Addr().AsSlice())
		}
		if len(ca.PermittedIPRanges) > 0 && !slices.ContainsFunc(ca.PermittedIPRanges, covers) {
			return network.String()
		}
	}
	return ""
}

// New makes a root with a P-256 key. Neither list of limits may be empty, since that would allow every name of its kind.
func New(organization, site string, limits Limits, now time.Time) (*Root, error) {
	key, err := keypair.Generate(keypair.EC)
	if err != nil {
		return nil, err
	}
	template := caTemplate(now, now.AddDate(rootYears, 0, 0))
	template.Subject = pkix.Name{Organization: []string{organization}, CommonName: site + " Root CA"}
	template.MaxPathLen = 1
	// A kind of name that has no constraint is not limited at all (RFC 5280 section 4.2.1.10), so each kind gets one.
	template.PermittedDNSDomains = limits.Domains
	template.PermittedEmailAddresses = limits.Domains
	template.PermittedURIDomains = limits.Domains
	for _, network := range limits.Networks {
		mask := net.CIDRMask(network.Bits(), network.Addr().BitLen())
		template.PermittedIPRanges = append(template.PermittedIPRanges, &net.IPNet{IP: network.Addr().AsSlice(), Mask: mask})
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Signer().Public(), key.Signer())
	if err != nil {
		return nil, fmt.Errorf("making the root: %w", err)
	}
	certificate, err := x509.ParseCertificate(der)
	return &Root{key, certificate}, err
}

func caTemplate(now, end time.Time) *x509.Certificate {
	return &x509.Certificate{
		NotBefore: now.Add(-backdate), NotAfter: end,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		PermittedDNSDomainsCritical: true,
	}
}

// PEM has both the key and the certificate, so that one file is all that has to be kept.
func (r *Root) PEM() string { return r.key.PEM + keypair.Encode(r.Certificate) }

// Parse reads what PEM wrote.
func Parse(text string) (*Root, error) {
	key, err := keypair.ParseKey(text)
	if err != nil {
		return nil, err
	}
	certificates, err := pemtext.Certificates(text)
	if err != nil {
		return nil, err
	}
	own := slices.IndexFunc(certificates, key.CertifiedBy)
	if own < 0 || !IsRoot(certificates[own]) {
		return nil, errors.New("it holds no root certificate for its key")
	}
	return &Root{key, certificates[own]}, nil
}

// IsRoot reports whether a CA has signed its own certificate.
func IsRoot(certificate *x509.Certificate) bool {
	return certificate.CheckSignatureFrom(certificate) == nil
}

// Sign certifies the CA that made a CSR for one usage alone, and returns the chain in PEM.
func (r *Root) Sign(csrPEM string, usage api.Usage, now time.Time) (string, error) {
	blocks := pemtext.Blocks(csrPEM)
	if len(blocks) != 1 {
		return "", errors.New("the engine's CSR is not one PEM block")
	}
	csr, err := x509.ParseCertificateRequest(blocks[0].DER)
	if err != nil {
		return "", fmt.Errorf("the engine's CSR: %w", err)
	}
	root := r.Certificate
	template := caTemplate(now, now.AddDate(engineYears, 0, 0))
	if template.NotAfter.After(root.NotAfter) {
		template.NotAfter = root.NotAfter
	}
	template.RawSubject = csr.RawSubject
	template.MaxPathLenZero = true
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if usage == api.UsageClient {
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	}
	// A client need not apply the constraints of a root (RFC 5280 section 6.2), so they are repeated here.
	template.PermittedDNSDomains, template.PermittedIPRanges = root.PermittedDNSDomains, root.PermittedIPRanges
	template.PermittedEmailAddresses, template.PermittedURIDomains = root.PermittedEmailAddresses, root.PermittedURIDomains
	der, err := x509.CreateCertificate(rand.Reader, template, root, csr.PublicKey, r.key.Signer())
	if err != nil {
		return "", fmt.Errorf("signing the engine's CSR: %w", err)
	}
	return pemtext.Encode("CERTIFICATE", der) + keypair.Encode(root), nil
}
