// Package profile is the signing profile: what a tenant may ask for, and the certificate that it then gets.
//
// Only Validate returns a Request, and only a Request can be issued, so there is no way to sign unchecked input.
package profile

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

const (
	minRSABits = 2048
	maxRSABits = 8192

	// revision is part of every fingerprint. Raise it when the same request would give another certificate.
	revision = 1
)

// ErrCSR marks the refusals that another CSR would mend.
var ErrCSR = errors.New("csr")

// Input is what a caller sent.
type Input struct {
	CSR string
	// Usage is empty for a server.
	Usage api.Usage
	// Labels, or else CommonName and AltNames, say which names are wanted.
	Labels     []string
	CommonName string
	AltNames   []string
	IPSANs     []string
	// Zone is the forward zone that Labels are in. No name means the tenant's own.
	Zone hostname.Name
	// TTL is 0 for the longest lifetime.
	TTL   time.Duration
	Force bool
	// Workload is nil unless the caller is limited to its roles.
	Workload *site.Workload
	// BoundNames is the names that an ACME account was bound to, if any.
	BoundNames []scope.Entry
}

// Request is input that meets the profile, bound to a tenant and an issuer.
type Request struct {
	config     site.Config
	tenant     site.Tenant
	issuer     *ca.Issuer
	key        crypto.PublicKey
	keyID      []byte
	names      []hostname.Host
	addresses  []netip.Addr
	client     *site.ClientID // Nil for a server. A client has no names or addresses.
	askedTTL   time.Duration
	ttl        time.Duration
	reusable   bool
	workload   *site.Workload
	boundNames []scope.Entry
}

// Validate checks input against the profile.
func Validate(in Input, config site.Config, tenant site.Tenant, issuer *ca.Issuer) (*Request, error) {
	if err := config.CheckSubject(); err != nil {
		return nil, err
	}
	usage := cmp.Or(in.Usage, api.UsageServer)
	if usage != issuer.Usage {
		return nil, fmt.Errorf("issuer %s signs for a %s, and was given the request of a %s", issuer.ID, issuer.Usage, usage)
	}
	if err := tenant.CheckUsage(usage); err != nil {
		return nil, err
	}
	r := &Request{
		config: config.ForUsage(usage), tenant: tenant, issuer: issuer, workload: in.Workload, boundNames: in.BoundNames,
		askedTTL: in.TTL, ttl: config.CertTTL,
		// A client that sends no labels runs its own renewal clock, and would loop if it got the same certificate.
		reusable: len(in.Labels) > 0 && !in.Force,
	}
	if in.TTL > 0 {
		r.ttl = min(r.ttl, in.TTL)
	}
	choose := r.chooseNames
	if usage == api.UsageClient {
		choose = r.chooseClient
	}
	err := choose(in)
	if err != nil {
		return nil, err
	}
	r.key, err = publicKey(in.CSR)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCSR, err)
	}
	r.keyID, err = ca.KeyID(r.key)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// publicKey takes the key from a CSR. Nothing else of the CSR leaves this function.
func publicKey(text string) (crypto.PublicKey, error) {
	csr, err := pemfile.Request(text)
	if err != nil {
		return nil, err
	}
	const mend = "use P-256, P-384, or RSA of 2048 to 8192 bits"
	// The size is checked first, because it bounds the cost of checking the signature.
	switch key := csr.PublicKey.(type) {
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return nil, refusal.Invalid("the key is RSA of %d bits: %s", bits, mend)
		}
	case *ecdsa.PublicKey:
		if key.Curve != elliptic.P256() && key.Curve != elliptic.P384() {
			return nil, refusal.Invalid("the key is on curve %s: %s", key.Params().Name, mend)
		}
	default:
		kind := "of an unknown type"
		if csr.PublicKeyAlgorithm != x509.UnknownPublicKeyAlgorithm {
			kind = csr.PublicKeyAlgorithm.String()
		}
		return nil, refusal.Invalid("the key is %s: %s", kind, mend)
	}
	if err := csr.CheckSignature(); err != nil {
		return nil, refusal.Invalid("the request's signature does not verify (%v): make it again with openssl req -new -sha256", err)
	}
	return csr.PublicKey, nil
}

// Tenant returns the ID of the tenant that asks.
func (r *Request) Tenant() site.TenantID { return r.tenant.ID }

// Footprint returns the zones and networks of the tenant that asks.
func (r *Request) Footprint() site.Footprint { return r.tenant.Footprint() }

// MaxCerts returns how many certificates the tenant may have. 0 is unlimited.
func (r *Request) MaxCerts() int { return r.tenant.MaxCerts }

// Workload returns the entity that asks under a role, or "" for any other caller.
func (r *Request) Workload() string {
	if r.workload == nil {
		return ""
	}
	return r.workload.EntityID
}

// KeyID returns the identifier of the key to be certified, which becomes the certificate's SubjectKeyId.
func (r *Request) KeyID() []byte { return r.keyID }

// Issuer returns the CA that signs.
func (r *Request) Issuer() *ca.Issuer { return r.issuer }

// Fingerprint identifies a request. Two requests with one fingerprint would get certificates that differ only in
// serial number and dates.
type Fingerprint struct {
	// Names covers the set of names and addresses alone. A later certificate with the same value succeeds an earlier one.
	Names [8]byte
	// Request covers the key, the CN, the set of names, the lifetime, the issuer and the profile.
	Request [16]byte
}

// Fingerprint returns the request's fingerprint.
func (r *Request) Fingerprint() Fingerprint {
	sorted := r.dnsNames()
	for _, addr := range r.addresses {
		sorted = append(sorted, addr.String()) // No name reads as an address.
	}
	if r.client != nil {
		sorted = append(sorted, r.client.String()) // Nor as a URI, so a client never succeeds a server.
	}
	slices.Sort(sorted)
	names := sha256.Sum256(fmt.Appendf(nil, "%q", sorted))
	text := fmt.Appendf(nil, "%d %x %q %x %d %x %q %q",
		revision, r.keyID, r.commonName(), names, r.ttl, r.issuer.Digest, r.config.Organization, r.config.Site)
	// Without URLs the text has no part for them, so that stored fingerprints still match.
	if crl, issuer := r.config.CRLURL(r.issuer.ID), r.config.IssuerURL(r.issuer.ID); crl != "" || issuer != "" {
		text = fmt.Appendf(text, " %q %q", crl, issuer)
	}
	request := sha256.Sum256(text)
	return Fingerprint{Names: [8]byte(names[:]), Request: [16]byte(request[:])}
}

func (r *Request) dnsNames() []string {
	texts := make([]string, len(r.names))
	for i, name := range r.names {
		texts[i] = name.String()
	}
	return texts
}

func (r *Request) commonName() string {
	var name string
	switch {
	case r.client != nil:
		// With the tenant in it, for the servers that know a client by its CN alone.
		name = r.client.Host().String()
	case len(r.names) > 0:
		name = r.names[0].String()
	}
	if len(name) > ca.MaxCommonName {
		return ""
	}
	return name
}
