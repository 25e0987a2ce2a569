package certificates

import (
	"crypto/x509"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certissuer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certstore"
)

// HoldsPrivateKey reports whether text has the label that every private key has in PEM, even a damaged one.
func HoldsPrivateKey(text string) bool {
	return strings.Contains(strings.Join(strings.Fields(strings.ToUpper(text)), " "), "PRIVATE KEY")
}

// ParseCSR reads one pasted request, in PEM or bare base64. No error repeats the text, which may be a private key. That is
// also why this is not left to the engine: such a key would then cross the network.
func ParseCSR(text string) (*x509.CertificateRequest, error) {
	if HoldsPrivateKey(text) {
		return nil, fault.Usage("this holds a private key, which must stay on its host, and was neither kept nor passed on: " +
			"paste only the certificate request, and replace the key if others may have seen it")
	}
	der, err := onlyBlock(text)
	if err != nil {
		return nil, err
	}
	csr, err := x509.ParseCertificateRequest(der)
	if err == nil {
		return csr, nil
	}
	_, err = x509.ParseCertificate(der)
	if err == nil {
		return nil, fault.Usage("this is a certificate, not a request for one: make a request with openssl req -new")
	}
	return nil, fault.Usage("this is not a certificate request: paste the text that starts with -----BEGIN CERTIFICATE REQUEST-----")
}

// onlyBlock returns nothing for text that is neither PEM nor base64.
func onlyBlock(text string) ([]byte, error) {
	switch blocks := pemtext.Blocks(text); {
	case len(blocks) > 1:
		return nil, fault.Usage("this holds %d PEM blocks: paste one certificate request alone", len(blocks))
	case len(blocks) == 1 && blocks[0].Damage != nil:
		return nil, fault.Usage("%w", blocks[0].Damage)
	case len(blocks) == 1:
		return blocks[0].DER, nil
	}
	der, _ := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(string(pemtext.Tidy(text))), ""))
	return der, nil
}

// NamesIn returns the names and addresses that a request asks for. Its common name counts only if it has no other name,
// since it is often a title such as "Web server".
func NamesIn(csr *x509.CertificateRequest) []string {
	words := slices.Clone(csr.DNSNames)
	if len(words) == 0 && csr.Subject.CommonName != "" {
		words = append(words, csr.Subject.CommonName)
	}
	for _, address := range csr.IPAddresses {
		words = append(words, address.String())
	}
	return words
}

// ClientSignRequest asks the engine to sign a request's key for the one client that the words name.
func ClientSignRequest(tenant api.Tenant, csrDER []byte, words []string) (api.SignRequest, error) {
	names, err := clientNames(tenant, words)
	if err != nil {
		return api.SignRequest{}, err
	}
	return certissuer.SignRequest(csrDER, certstore.Request{Names: names, Client: true}), nil
}

// SignRequest asks the engine to sign a request's key. Each word is a label, a full name or, after the first, an address.
func SignRequest(tenant api.Tenant, csrDER []byte, words []string) (api.SignRequest, error) {
	names, addresses, err := splitNames(words, func(text string) (string, error) { return fullNameOf(tenant, text) })
	if err != nil {
		return api.SignRequest{}, err
	}
	zone, err := zoneOf(tenant, names)
	if err != nil {
		return api.SignRequest{}, err
	}
	return certissuer.SignRequest(csrDER, certstore.Request{Zone: zone, Names: names, Addresses: addresses}), nil
}
