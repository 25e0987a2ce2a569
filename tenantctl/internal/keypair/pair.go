package keypair

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/pemtext"
)

// Pair is a key, its certificate, and the CAs above that, the issuer first.
type Pair struct {
	Key   *Key
	Leaf  *x509.Certificate
	Chain []*x509.Certificate
}

// Match checks that PEM text holds a TLS certificate for the key, and then the chain that signed it.
// It does not ask the local clock, which may be wrong on a machine that has just started.
func Match(key *Key, fullChain string) (*Pair, error) {
	certs, err := pemtext.Certificates(fullChain)
	switch {
	case err != nil:
		return nil, err
	case key == nil || !key.CertifiedBy(certs[0]):
		return nil, errors.New("the certificate is for another key")
	case certs[0].IsCA || usageOf(certs[0]) == "":
		return nil, errors.New("the certificate is not for a server or a client")
	case len(certs) == 1:
		return nil, errors.New("the certificate has no chain")
	}
	for i, issuer := range certs[1:] {
		if err := certs[i].CheckSignatureFrom(issuer); err != nil {
			return nil, fmt.Errorf("the chain is broken: %q did not sign %q: %w", issuer.Subject, certs[i].Subject, err)
		}
	}
	return &Pair{Key: key, Leaf: certs[0], Chain: certs[1:]}, nil
}

// Assemble is Match for a CA that may send its CAs in any order, twice, or with the root. The root stays only if it is the issuer.
func Assemble(key *Key, text string) (*Pair, error) {
	offered, err := pemtext.Certificates(text)
	if err != nil {
		return nil, err
	}
	path := []*x509.Certificate{offered[0]}
	for {
		i := slices.IndexFunc(offered, func(ca *x509.Certificate) bool {
			isRoot := bytes.Equal(ca.RawSubject, ca.RawIssuer)
			if isRoot && len(path) > 1 || slices.ContainsFunc(path, ca.Equal) {
				return false
			}
			return path[len(path)-1].CheckSignatureFrom(ca) == nil
		})
		if i < 0 {
			return Match(key, Encode(path...))
		}
		path = append(path, offered[i])
	}
}

// Usage says which end of a connection the certificate is for.
func (p *Pair) Usage() api.Usage { return usageOf(p.Leaf) }

// usageOf counts a certificate for both ends as a server's, since other CAs give those to servers. It is empty for neither.
func usageOf(leaf *x509.Certificate) api.Usage {
	switch {
	case slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageServerAuth):
		return api.UsageServer
	case slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageClientAuth):
		return api.UsageClient
	}
	return ""
}

// Names returns a server's DNS names, or a client's URIs.
func (p *Pair) Names() []string {
	if p.Usage() == api.UsageServer {
		return p.Leaf.DNSNames
	}
	var uris []string
	for _, uri := range p.Leaf.URIs {
		uris = append(uris, uri.String())
	}
	return uris
}

// Covers reports whether the certificate is for exactly these Names and addresses, in any order.
func (p *Pair) Covers(names, addresses []string) bool {
	var certified []string
	for _, ip := range p.Leaf.IPAddresses {
		certified = append(certified, ip.String())
	}
	return sameSet(p.Names(), names) && sameSet(certified, addresses)
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// Encode returns certificates in PEM.
func Encode(certs ...*x509.Certificate) string {
	var text strings.Builder
	for _, cert := range certs {
		text.WriteString(pemtext.Encode("CERTIFICATE", cert.Raw))
	}
	return text.String()
}

// Serial returns a certificate's serial number in hex with colons.
func Serial(number *big.Int) string {
	return strings.ReplaceAll(fmt.Sprintf("% x", number.Bytes()), " ", ":")
}

// Serial returns the serial number of the pair's certificate.
func (p *Pair) Serial() string { return Serial(p.Leaf.SerialNumber) }

// IssuerID returns the name that the engine has for a CA, which is a hash of its key.
func IssuerID(ca *x509.Certificate) string {
	sum := sha256.Sum256(ca.RawSubjectPublicKeyInfo)
	return hex.EncodeToString(sum[:16])
}

// ParseLeaf returns the one certificate in PEM text that is not a CA's.
func ParseLeaf(text string) (*x509.Certificate, error) {
	certs, err := pemtext.Certificates(text)
	if err != nil {
		return nil, err
	}
	certs = slices.DeleteFunc(certs, func(cert *x509.Certificate) bool { return cert.IsCA })
	certs = slices.CompactFunc(certs, (*x509.Certificate).Equal)
	if len(certs) != 1 {
		return nil, fmt.Errorf("it holds %d certificates that are not a CA's", len(certs))
	}
	return certs[0], nil
}
