package backend

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"net"
	"net/http"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/jwstest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
)

const (
	acmeDirectory   = "acme/directory"
	acmeNewNonce    = "acme/new-nonce"
	acmeNewAccount  = "acme/new-account"
	acmeNewOrder    = "acme/new-order"
	acmeRevokeCert  = "acme/revoke-cert"
	acmeKeyChange   = "acme/key-change"
	acmeAccount     = "acme/account/"
	acmeOrder       = "acme/order/"
	acmeRenewalInfo = "acme/renewal-info"

	acmeBase = "https://bao.example.org/v1/tenant-pki/"
	acmeZone = "." + faultTenant + ".example.net"
)

type object = jwstest.Object

var b64 = base64.RawURLEncoding

func (s *faultSite) withACME() *faultSite {
	s.must(logical.UpdateOperation, "config", object{"acme": true, "base_url": acmeBase})
	return s
}

// acmeAnswer has the members that these tests read from any answer.
type acmeAnswer struct {
	Type                          acme.Kind
	Detail, Finalize, Certificate string
	Authorizations                []string
	Status, Orders                json.RawMessage
	acme.RenewalInfo

	code   int
	header http.Header
	body   []byte
}

func (s *faultSite) acme(operation logical.Operation, url string, data object) acmeAnswer {
	response, err := s.backend.HandleRequest(s.t.Context(), &logical.Request{
		Operation: operation, Path: strings.TrimPrefix(url, acmeBase), Data: data,
	})
	require.NoError(s.t, err)
	answer := acmeAnswer{
		code: response.Data[logical.HTTPStatusCode].(int), header: response.Headers, body: response.Data[logical.HTTPRawBody].([]byte),
	}
	if strings.HasSuffix(response.Data[logical.HTTPContentType].(string), "json") {
		require.NoError(s.t, json.Unmarshal(answer.body, &answer))
	}
	return answer
}

// eab asks for credentials as an entity.
func (s *faultSite) eab(entity string, data object) (object, error) {
	response, err := s.backend.HandleRequest(s.t.Context(), &logical.Request{
		Operation: logical.UpdateOperation, Path: "self/acme-eab", Data: data, EntityID: entity,
	})
	if response == nil {
		return nil, err
	}
	return response.Data, response.Error()
}

type acmeClient struct {
	*faultSite
	key crypto.Signer
	url string // The account's, once it is known.
}

func (s *faultSite) client() *acmeClient { return &acmeClient{faultSite: s, key: catest.Key(s.t)} }

func (s *faultSite) account(entity string, data object) *acmeClient {
	credentials, err := s.eab(entity, data)
	require.NoError(s.t, err)
	c := s.client()
	c.want(http.StatusCreated, "", c.register(credentials))
	return c
}

func (c *acmeClient) want(code int, kind acme.Kind, answer acmeAnswer) acmeAnswer {
	c.t.Helper()
	require.Equal(c.t, []any{code, kind}, []any{answer.code, answer.Type}, answer.Detail)
	return answer
}

func (c *acmeClient) signed(url string, payload any) object {
	header := object{
		"url":   acmeBase + strings.TrimPrefix(url, acmeBase),
		"nonce": c.acme(logical.HeaderOperation, acmeNewNonce, nil).header.Get("Replay-Nonce"),
	}
	if c.url == "" || url == acmeNewAccount {
		header["jwk"] = jwstest.JWK(c.key)
	} else {
		header["kid"] = c.url
	}
	return jwstest.Sign(c.t, jose.ES256, c.key, header, payload)
}

func (c *acmeClient) post(url string, payload any) acmeAnswer {
	answer := c.acme(logical.UpdateOperation, url, c.signed(url, payload))
	require.NotEmpty(c.t, answer.header.Get("Replay-Nonce"))
	return answer
}

func (c *acmeClient) register(credentials object) acmeAnswer {
	secret, err := b64.DecodeString(credentials["key"].(string))
	require.NoError(c.t, err)
	binding := jwstest.Sign(c.t, jose.HS256, secret, object{"kid": credentials["id"], "url": acmeBase + acmeNewAccount}, jwstest.JWK(c.key))
	answer := c.post(acmeNewAccount, object{"externalAccountBinding": binding, "contact": []string{"mailto:ops@example.org"}})
	c.url = answer.header.Get("Location")
	return answer
}

func (c *acmeClient) changeKey(key crypto.Signer) acmeAnswer {
	header := object{"url": acmeBase + acmeKeyChange, "jwk": jwstest.JWK(key)}
	return c.post(acmeKeyChange, jwstest.Sign(c.t, jose.ES256, key, header, object{"account": c.url, "oldKey": jwstest.JWK(c.key)}))
}

func orderOf(names ...string) object {
	var identifiers []acme.Identifier
	for _, name := range names {
		id := acme.Identifier{Type: acme.DNS, Value: name}
		if net.ParseIP(name) != nil {
			id.Type = acme.IP
		}
		identifiers = append(identifiers, id)
	}
	return object{"identifiers": identifiers}
}

func (c *acmeClient) order(names ...string) acmeAnswer {
	return c.post(acmeNewOrder, orderOf(names...))
}

func (c *acmeClient) finalize(order acmeAnswer, key crypto.Signer, names ...string) acmeAnswer {
	var template x509.CertificateRequest
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &template, key)
	require.NoError(c.t, err)
	return c.post(order.Finalize, object{"csr": b64.EncodeToString(der)})
}

func (c *acmeClient) download(order acmeAnswer) *x509.Certificate {
	chain, err := pemfile.Certificates(string(c.want(http.StatusOK, "", c.post(order.Certificate, nil)).body))
	require.NoError(c.t, err)
	require.NoError(c.t, chain[0].CheckSignatureFrom(chain[1]))
	return chain[0]
}

func (c *acmeClient) issue(key crypto.Signer, names ...string) *x509.Certificate {
	order := c.want(http.StatusCreated, "", c.order(names...))
	return c.download(c.want(http.StatusOK, "", c.finalize(order, key, names...)))
}

func (c *acmeClient) revokeCert(leaf *x509.Certificate, reason int) acmeAnswer {
	return c.post(acmeRevokeCert, object{"certificate": b64.EncodeToString(leaf.Raw), "reason": reason})
}

func certID(leaf *x509.Certificate) string {
	return b64.EncodeToString(leaf.AuthorityKeyId) + "." + b64.EncodeToString(leaf.SerialNumber.Bytes())
}
