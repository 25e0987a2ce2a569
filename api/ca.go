package api

import (
	"context"
	"net/url"
)

// CA is the engine's certificate authority. Chain and CRL need no login, and the rest is the operator's.
type CA struct {
	client *Client
	// usage is empty for the servers' CA, so that an engine from before there were two takes the requests.
	usage Usage
}

// For returns the CA of a usage. [Client.CA] returns the servers'. Issuers, Issuer, Revoke and MergeCRL cover both, on either.
func (ca CA) For(usage Usage) CA {
	ca.usage = ""
	if usage != UsageServer {
		ca.usage = usage
	}
	return ca
}

func (ca CA) query() url.Values {
	if ca.usage == "" {
		return nil
	}
	return url.Values{"usage": {string(ca.usage)}}
}

// Chain returns the PEM of the CA that signs and of those above it, without the root.
func (ca CA) Chain(ctx context.Context) (string, error) {
	file, err := fetch(ctx, ca.client.at("ca_chain"), ca.query())
	return string(file.Body), err
}

// CRL returns an issuer's CRL in DER. An empty issuerID stands for the CA that signs.
func (ca CA) CRL(ctx context.Context, issuerID string) ([]byte, error) {
	at, query := ca.client.at("crl"), ca.query()
	if issuerID != "" {
		at, query = ca.client.at("issuer").named(issuerID).below("crl"), nil
	}
	file, err := fetch(ctx, at, query)
	return file.Body, err
}

// GenerateRequest says what key a new CA is to have. No field is required.
type GenerateRequest struct {
	// KeyType is rsa (the default) or ec.
	KeyType string `json:"key_type,omitzero"`
	KeyBits int    `json:"key_bits,omitzero"`
	// Force discards the CSR that is out, and its key.
	Force bool `json:"force,omitzero"`
}

// Generate makes the key of a new CA, and returns its CSR in PEM. While a CSR is out, it returns that one.
func (ca CA) Generate(ctx context.Context, request GenerateRequest) (string, error) {
	type generated struct {
		CSR string `json:"csr"`
	}
	type body struct {
		GenerateRequest
		Usage Usage `json:"usage,omitzero"`
	}
	result, err := post[generated](ctx, ca.client.at("intermediate/generate/internal"), body{request, ca.usage})
	return result.CSR, err
}

// NewIssuer is a CA that the engine has just accepted.
type NewIssuer struct {
	IssuerID string `json:"issuer_id"`
	Usage    Usage  `json:"usage"`
	// Active says whether it signs from now on.
	Active     bool     `json:"active"`
	CAChain    []string `json:"ca_chain"`
	Expiration UnixTime `json:"expiration"`
}

// SetSigned takes the PEM of the certificate for the CSR that is out, and of the CAs above it. That CA signs from then on.
func (ca CA) SetSigned(ctx context.Context, chain string) (NewIssuer, error) {
	type body struct {
		Certificate string `json:"certificate"`
		Usage       Usage  `json:"usage,omitzero"`
	}
	issuer, err := post[NewIssuer](ctx, ca.client.at("intermediate/set-signed"), body{chain, ca.usage})
	issuer.Active = err == nil // This path does not say so, since it always is.
	return issuer, err
}

// ImportRequest brings a CA whose key was made elsewhere.
type ImportRequest struct {
	// PEMBundle has the key, its certificate and the chain.
	PEMBundle string `json:"pem_bundle"`
	// CRL is the CA's last full CRL in PEM, if it has one.
	CRL string `json:"crl,omitzero"`
	// Active says whether it signs from now on. By default it does, unless the CA that signs starts later.
	Active *bool `json:"active,omitzero"`
}

// Import adds a CA.
func (ca CA) Import(ctx context.Context, request ImportRequest) (NewIssuer, error) {
	type body struct {
		ImportRequest
		Usage Usage `json:"usage,omitzero"`
	}
	return post[NewIssuer](ctx, ca.client.at("config/ca"), body{request, ca.usage})
}

// IssuerSummary is an entry of the list of issuers.
type IssuerSummary struct {
	IssuerID string `json:"issuer_id"`
	Usage    Usage  `json:"usage"`
	// Active says whether it is the one that signs for its Usage.
	Active       bool     `json:"active"`
	Subject      string   `json:"subject"`
	SerialNumber string   `json:"serial_number"`
	NotBefore    UnixTime `json:"not_before"`
	// Expiration is when the first certificate of its chain ends.
	Expiration UnixTime `json:"expiration"`
}

// Issuer is a CA that signs, or that once did and still publishes a CRL.
type Issuer struct {
	IssuerSummary
	// Certificate and CAChain are in PEM.
	Certificate string   `json:"certificate"`
	CAChain     []string `json:"ca_chain"`
	// CRLURL and IssuerURL are what its new certificates name, or empty.
	CRLURL    string `json:"crl_url"`
	IssuerURL string `json:"issuer_url"`
}

// Issuers lists the CAs of both usages.
func (ca CA) Issuers(ctx context.Context) ([]IssuerSummary, error) {
	page, err := list[IssuerSummary](ctx, ca.client.at("issuers"), url.Values{})
	return page.entries(), err
}

// Issuer reads one CA.
func (ca CA) Issuer(ctx context.Context, id string) (Issuer, error) {
	return get[Issuer](ctx, ca.client.at("issuer").named(id), nil)
}

// Revoke revokes a certificate of any tenant.
func (ca CA) Revoke(ctx context.Context, request RevokeRequest) (Revocation, error) {
	return post[Revocation](ctx, ca.client.at("revoke"), request)
}

// Merged is the outcome of MergeCRL.
type Merged struct {
	IssuerID string `json:"issuer_id"`
	// Added is how many of the CRL's entries were new.
	Added int `json:"added"`
}

// MergeCRL brings back the revocations that a restore has lost, from a full CRL in PEM.
func (ca CA) MergeCRL(ctx context.Context, crl string) (Merged, error) {
	return post[Merged](ctx, ca.client.at("crl/merge"), map[string]string{"crl": crl})
}
