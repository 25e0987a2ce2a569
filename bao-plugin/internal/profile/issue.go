package profile

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"math/big"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// backdate lets a client whose clock is a little behind accept a new certificate.
const backdate = 30 * time.Second

// Certificate is a certificate that has passed the last check.
type Certificate struct {
	X509     *x509.Certificate
	IssuedAt time.Time
	// RenewAt is when the same request starts to get a new certificate.
	RenewAt  time.Time
	Warnings []string
}

// Issue signs a new certificate.
func (r *Request) Issue(now time.Time) (*Certificate, error) {
	if !now.Before(r.issuer.NotAfter) {
		return nil, refusal.Invalid("the CA expired at %s: "+
			"the operator must have a new one signed, starting at intermediate/generate/internal%s",
			r.issuer.NotAfter.Format(time.RFC3339), ca.FieldFor(r.issuer.Usage))
	}
	usage := x509.KeyUsageDigitalSignature
	if _, isRSA := r.key.(*rsa.PublicKey); isRSA && r.client == nil {
		usage |= x509.KeyUsageKeyEncipherment // RFC 8813 forbids it for EC, and a client only signs.
	}
	var ips []net.IP
	for _, addr := range r.addresses {
		ips = append(ips, addr.AsSlice())
	}
	subject := ca.LeafSubject(r.config.Organization, r.config.Site, r.commonName())
	var uris []*url.URL
	if r.client != nil {
		subject, uris = ca.ClientSubject(r.config.Organization, r.tenant.Name, r.commonName()), []*url.URL{r.client.URL()}
	}
	der, err := r.issuer.Sign(x509.Certificate{
		SerialNumber:          r.newSerial(now),
		Subject:               subject,
		DNSNames:              r.dnsNames(),
		IPAddresses:           ips,
		URIs:                  uris,
		CRLDistributionPoints: optional(r.config.CRLURL(r.issuer.ID)),
		IssuingCertificateURL: optional(r.config.IssuerURL(r.issuer.ID)),
		NotBefore:             slices.MaxFunc([]time.Time{now.Add(-backdate), r.issuer.Chain[0].NotBefore}, time.Time.Compare),
		NotAfter:              slices.MinFunc([]time.Time{now.Add(r.ttl), r.issuer.NotAfter}, time.Time.Compare),
		KeyUsage:              usage,
		ExtKeyUsage:           []x509.ExtKeyUsage{ca.ExtKeyUsage(r.issuer.Usage)},
		BasicConstraintsValid: true,
		SubjectKeyId:          r.keyID,
	}, r.key)
	if err != nil {
		return nil, fmt.Errorf("signing: %w", err)
	}
	return r.verified(der, now)
}

func optional(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text}
}

// newSerial returns 20 bytes (RFC 5280 section 4.1.2.2): the tenant's ID, 24 bits of the time, and 72 random bits.
//
// The ID says where the certificate is stored, which saves writing an index with every signature. The time puts
// certificates that are signed together side by side in the host's B-tree, so that a commit writes fewer pages.
func (r *Request) newSerial(now time.Time) *big.Int {
	var random [9]byte
	_, _ = rand.Read(random[:]) // It never fails.
	ms := now.UnixMilli()
	clock := []byte{byte(ms >> 16), byte(ms >> 8), byte(ms)}
	return new(big.Int).SetBytes(slices.Concat(r.tenant.ID[:], clock, random[:]))
}

// Reusable reports whether an earlier certificate with the same fingerprint may answer the request.
func (r *Request) Reusable() bool { return r.reusable }

// Reuse returns an earlier certificate with the request's fingerprint, or nil if it is due for renewal.
func (r *Request) Reuse(der []byte, issuedAt, now time.Time) (*Certificate, error) {
	cert, err := r.verified(der, issuedAt)
	if err != nil || !now.Before(cert.RenewAt) {
		return nil, err
	}
	return cert, nil
}

// verified is the only way to make a Certificate. It reads the signed bytes back, and trusts nothing that built them.
func (r *Request) verified(der []byte, issuedAt time.Time) (*Certificate, error) {
	leaf, err := x509.ParseCertificate(der)
	if err == nil {
		err = r.lastCheck(leaf)
	}
	if err != nil {
		return nil, fmt.Errorf("the certificate failed the last check and was withheld; tell the operator: %w", err)
	}
	lifetime := leaf.NotAfter.Sub(issuedAt.Truncate(time.Second))
	cert := &Certificate{X509: leaf, IssuedAt: issuedAt, RenewAt: RenewAt(r.config, issuedAt, leaf.NotAfter)}
	if r.askedTTL > r.ttl {
		cert.Warnings = append(cert.Warnings,
			fmt.Sprintf("ttl can only shorten the lifetime: %s was capped to cert_ttl, %s", r.askedTTL, r.ttl))
	}
	if lifetime < r.ttl {
		cert.Warnings = append(cert.Warnings, fmt.Sprintf("the lifetime was capped to the CA's own end, %s: "+
			"the operator should have a new CA signed", leaf.NotAfter.Format(time.RFC3339)))
	}
	return cert, nil
}

// RenewAt returns when a certificate is due for renewal.
func RenewAt(config site.Config, issuedAt, notAfter time.Time) time.Time {
	lifetime := notAfter.Sub(issuedAt.Truncate(time.Second))
	return notAfter.Add(-min(config.RenewBefore, lifetime/3)).Truncate(time.Second)
}

// Serial returns a serial number in the colon form of the built-in PKI.
func Serial(number *big.Int) string {
	return strings.ReplaceAll(fmt.Sprintf("% x", number.Bytes()), " ", ":")
}
