package api

import (
	"context"
	"net/url"
	"strconv"
)

// SignRequest asks for a certificate.
type SignRequest struct {
	// CSR is in PEM. Only its key is used.
	CSR string `json:"csr"`
	// Usage is UsageServer by default. UsageClient takes one label, and neither Zone nor IPSANs.
	Usage Usage `json:"usage,omitzero"`
	// Labels is the names, relative to Zone. "@" is the zone's own name.
	Labels []string `json:"labels,omitempty"`
	// Zone is the tenant's own by default.
	Zone   string   `json:"zone,omitzero"`
	IPSANs []string `json:"ip_sans,omitempty"`
	// TTL is the site's CertTTL by default, and at most that.
	TTL Seconds `json:"ttl,omitzero"`
	// Force signs anew even if there is a certificate to reuse.
	Force bool `json:"force,omitzero"`
	// Holder is a name of the caller's choice for one user of the certificate. See [RevokeRequest.Holder].
	Holder string `json:"holder,omitzero"`
}

// Signed is a certificate that was just signed or reused.
type Signed struct {
	// Certificate and IssuingCA are in PEM. So is CAChain, which runs from the issuing CA upward and lacks the root.
	Certificate  string   `json:"certificate"`
	IssuingCA    string   `json:"issuing_ca"`
	CAChain      []string `json:"ca_chain"`
	SerialNumber string   `json:"serial_number"`
	Usage        Usage    `json:"usage"`
	// A server's certificate has Names and IPSANs. A client's has only the one of URISANs, spiffe://<domain>/<tenant>/<label>.
	Names      []string `json:"names"`
	IPSANs     []string `json:"ip_sans"`
	URISANs    []string `json:"uri_sans"`
	NotBefore  UnixTime `json:"not_before"`
	Expiration UnixTime `json:"expiration"`
	// RenewAt is the time from which the same request gets a new certificate. Until then it gets this one, as Reused.
	RenewAt UnixTime `json:"renew_at"`
	Reused  bool     `json:"reused"`
}

// Sign returns a certificate for some of the tenant's names.
func (t TenantClient) Sign(ctx context.Context, request SignRequest) (Signed, error) {
	return post[Signed](ctx, t.sign, request)
}

// CertificateState says whether a certificate can still be used.
type CertificateState string

// The states of a certificate.
const (
	CertificateValid   CertificateState = "valid"
	CertificateExpired CertificateState = "expired"
	CertificateRevoked CertificateState = "revoked"
)

// Certificate is an entry of a tenant's inventory.
type Certificate struct {
	SerialNumber string `json:"serial_number"`
	IssuerID     string `json:"issuer_id"`
	Usage        Usage  `json:"usage"`
	// Names, IPSANs and URISANs are as in [Signed].
	Names      []string         `json:"names"`
	IPSANs     []string         `json:"ip_sans"`
	URISANs    []string         `json:"uri_sans"`
	NotBefore  UnixTime         `json:"not_before"`
	Expiration UnixTime         `json:"expiration"`
	State      CertificateState `json:"state"`
	// RevocationTime and Reason are zero unless it is revoked.
	RevocationTime UnixTime `json:"revocation_time"`
	Reason         string   `json:"reason"`
	// ReplacedBy is the serial number of the newest certificate for the same names and addresses, or empty.
	ReplacedBy string `json:"replaced_by"`
	// RequestedBy is the name of who asked for it, and EntityID that entity. With an ACMEAccount, they say who got the account's
	// credentials. All are empty for a certificate of an earlier release.
	RequestedBy string `json:"requested_by"`
	EntityID    string `json:"entity_id"`
	ACMEAccount string `json:"acme_account"`
	// Certificate and CAChain are in PEM, as in [Signed]. A list leaves them empty.
	Certificate string   `json:"certificate"`
	CAChain     []string `json:"ca_chain"`
	// RenewAt is as in [Signed]. A list leaves it 0.
	RenewAt UnixTime `json:"renew_at,omitzero"`
}

// Certificate reads one of the tenant's certificates, by its serial number in hex.
func (t TenantClient) Certificate(ctx context.Context, serial string) (Certificate, error) {
	return get[Certificate](ctx, t.root.below("certs").named(serial), nil)
}

const certificatesPerPage = 1000

// Certificates returns the tenant's whole inventory, in the order of the serial numbers.
func (t TenantClient) Certificates(ctx context.Context) ([]Certificate, error) {
	var all []Certificate
	query := url.Values{"limit": {strconv.Itoa(certificatesPerPage)}}
	for {
		page, err := list[Certificate](ctx, t.root.below("certs"), query)
		if err != nil {
			return nil, err
		}
		all = append(all, page.entries()...)
		if len(page.Keys) < certificatesPerPage {
			return all, nil
		}
		query.Set("after", page.Keys[len(page.Keys)-1])
	}
}

// Expiring returns the certificates that end within a time and are neither replaced nor revoked, the soonest first.
// 0 stands for the site's RenewBefore.
func (t TenantClient) Expiring(ctx context.Context, within Seconds) ([]Certificate, error) {
	query := url.Values{}
	if within != 0 {
		query.Set("within", strconv.FormatInt(int64(within), 10))
	}
	page, err := get[listing[Certificate]](ctx, t.root.below("expiring"), query)
	return page.entries(), err
}

// RevokeRequest names a certificate by its SerialNumber, or gives the Certificate in PEM.
type RevokeRequest struct {
	SerialNumber string `json:"serial_number,omitzero"`
	Certificate  string `json:"certificate,omitzero"`
	// Reason is unspecified (the default), key_compromise, affiliation_changed, superseded, cessation_of_operation or
	// privilege_withdrawn.
	Reason string `json:"reason,omitzero"`
	// Holder lets go of the certificate, which is then revoked only if it has no other holder, or for key_compromise.
	Holder string `json:"holder,omitzero"`
}

// Revocation is the outcome of a RevokeRequest. A repeat keeps the first time and reason.
type Revocation struct {
	SerialNumber   string           `json:"serial_number"`
	IssuerID       string           `json:"issuer_id"`
	State          CertificateState `json:"state"`
	RevocationTime UnixTime         `json:"revocation_time"`
	Reason         string           `json:"reason"`
	// AlsoRevoked is the serial numbers of the other certificates for a compromised key.
	AlsoRevoked []string `json:"also_revoked"`
	// Holders is how many others are left after a request with a Holder. Unless it is 0, the certificate was not revoked.
	Holders int `json:"holders"`
}

// Revoke revokes one of the tenant's certificates.
func (t TenantClient) Revoke(ctx context.Context, request RevokeRequest) (Revocation, error) {
	return post[Revocation](ctx, t.root.below("revoke"), request)
}

// RevokeName revokes each valid certificate whose first name is this full DNS name, and returns their serial numbers.
// For client certificates, name is their URI. reason is as in a RevokeRequest.
func (t TenantClient) RevokeName(ctx context.Context, name, reason string) ([]string, error) {
	type request struct {
		Name   string `json:"name"`
		Reason string `json:"reason,omitzero"`
	}
	type outcome struct {
		Revoked []string `json:"revoked"`
	}
	result, err := post[outcome](ctx, t.root.below("revoke"), request{name, reason})
	return result.Revoked, err
}
