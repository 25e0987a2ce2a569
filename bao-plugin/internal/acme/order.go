package acme

import (
	"crypto/x509"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

const maxIdentifiers = 100

// The types of identifier.
const (
	DNS = "dns"
	IP  = "ip" // RFC 8738
)

// Identifier is a name or an address.
type Identifier struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

// canonical returns the identifier as a certificate has it.
func (id Identifier) canonical() (Identifier, error) {
	if id.Type == DNS {
		host, err := hostname.ParseHost(id.Value)
		return Identifier{DNS, host.String()}, err
	}
	addr, err := netip.ParseAddr(id.Value)
	if err != nil || addr.Zone() != "" {
		return id, refusal.Invalid("%s is not an IP address: write it like 10.20.0.5 or 2001:db8::5", refusal.Quote(id.Value))
	}
	return Identifier{IP, addr.String()}, nil
}

// IdentifiersOf returns the names and addresses of a certificate.
func IdentifiersOf(leaf *x509.Certificate) []Identifier {
	var all []Identifier
	for _, name := range leaf.DNSNames {
		all = append(all, Identifier{DNS, name})
	}
	for _, ip := range leaf.IPAddresses {
		addr, _ := netip.AddrFromSlice(ip)
		all = append(all, Identifier{IP, addr.String()})
	}
	return all
}

// OrderRequest asks for an order (RFC 8555 section 7.4).
type OrderRequest struct {
	Identifiers []Identifier `json:"identifiers"`
	NotBefore   string       `json:"notBefore"`
	NotAfter    string       `json:"notAfter"`
	Replaces    string       `json:"replaces"` // RFC 9773 section 5
}

// Order reads the payload as an OrderRequest, whose identifiers are then canonical and not repeated.
func (p Payload) Order() (OrderRequest, error) {
	var request OrderRequest
	err := decode("the payload", p, &request)
	switch {
	case err != nil:
		return request, err
	case len(request.Identifiers) == 0 || len(request.Identifiers) > maxIdentifiers:
		return request, Malformed.Because("the order has %d identifiers: send 1 to %d", len(request.Identifiers), maxIdentifiers)
	case request.NotBefore != "" || request.NotAfter != "":
		return request, Malformed.Because("the lifetime is the operator's acme_ttl: leave out notBefore and notAfter")
	}
	for _, id := range request.Identifiers {
		if id.Type != DNS && id.Type != IP {
			return request, UnsupportedIdentifier.Because("certificates hold no identifier of type %s: use dns or ip",
				refusal.Quote(id.Type))
		}
	}
	var distinct []Identifier
	err = CheckIdentifiers(RejectedIdentifier, request.Identifiers, func(sent Identifier) error {
		id, err := sent.canonical()
		if !slices.Contains(distinct, id) {
			distinct = append(distinct, id)
		}
		return err
	})
	request.Identifiers = distinct
	return request, err
}

// CSR is a request for exactly the identifiers of an order. Its key and its signature are yet to be checked.
type CSR struct {
	DER []byte
	// Names starts with the CN, if the request has one.
	Names, Addresses []string
}

// Finalize reads the payload as the CSR for an order.
func (p Payload) Finalize(ordered []Identifier, accountKeys ...Key) (CSR, error) {
	var request struct {
		CSR string `json:"csr"`
	}
	if err := decode("the payload", p, &request); err != nil {
		return CSR{}, err
	}
	der, err := base64url.DecodeString(request.CSR)
	var csr *x509.CertificateRequest
	if err == nil {
		csr, err = x509.ParseCertificateRequest(der)
	}
	switch {
	case err != nil:
		return CSR{}, BadCSR.Because("csr is not a certificate request: send its DER in base64url, without padding")
	case slices.ContainsFunc(accountKeys, func(key Key) bool { return key.Is(csr.PublicKey) }): // RFC 8555 section 11.1
		return CSR{}, BadCSR.Because("the CSR has the account's key: make another key for the certificate")
	case len(csr.EmailAddresses)+len(csr.URIs) > 0:
		return CSR{}, BadCSR.Because("the CSR has a mail address or a URI among its names: leave it out")
	}
	asked := IdentifiersOf(&x509.Certificate{DNSNames: csr.DNSNames, IPAddresses: csr.IPAddresses})
	if name := csr.Subject.CommonName; name != "" {
		first := Identifier{DNS, name}
		if _, err := netip.ParseAddr(name); err == nil {
			first.Type = IP
		}
		asked = slices.Insert(asked, 0, first)
	}
	result := CSR{DER: der}
	var seen []Identifier
	for _, sent := range asked {
		id, err := sent.canonical()
		switch {
		case err != nil || !slices.Contains(ordered, id):
			return CSR{}, BadCSR.Because("the CSR has %s, and the order does not: give both the same names", refusal.Quote(sent.Value))
		case slices.Contains(seen, id):
		case id.Type == DNS:
			seen, result.Names = append(seen, id), append(result.Names, id.Value)
		default:
			seen, result.Addresses = append(seen, id), append(result.Addresses, id.Value)
		}
	}
	for _, id := range ordered {
		if !slices.Contains(seen, id) {
			return CSR{}, BadCSR.Because("the order has %s, and the CSR does not: give both the same names", id.Value)
		}
	}
	return result, nil
}

// Deactivation checks that the payload gives up an authorization (RFC 8555 section 7.5.2).
func (p Payload) Deactivation() error {
	var request struct {
		Status Status `json:"status"`
	}
	err := decode("the payload", p, &request)
	if err == nil && request.Status != Deactivated {
		return Malformed.Because(
			"an authorization needs no challenge, and can only be given up: send status deactivated, or an empty payload")
	}
	return err
}

// Authorized returns the identifier as an authorization names it, and whether that is for a wildcard.
func (id Identifier) Authorized() (base Identifier, wildcard bool) {
	id.Value, wildcard = strings.CutPrefix(id.Value, "*.")
	return id, wildcard
}
