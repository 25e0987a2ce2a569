package console_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/mholt/acmez/v3/acme"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// requestAndKey returns both in PEM.
func requestAndKey(t *testing.T, names ...string) (csr, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	csrDER, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: names}, private)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csrDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

// textOfID returns the text of an element that holds no other.
func textOfID(p *page, id string) string {
	p.t.Helper()
	match := regexp.MustCompile(`id="` + id + `"[^>]*>([^<]*)<`).FindStringSubmatch(p.Body)
	require.NotNil(p.t, match, "there is no #%s in: %s", id, p.Text())
	return html.UnescapeString(match[1])
}

func enableACME(t *testing.T, engine *stack.Site) {
	t.Helper()
	writeTo(t, engine.Host.Root, "sys/mounts/"+engine.Mount+"/tune", stack.Fields{"allowed_response_headers": "Replay-Nonce,Location"})
	writeTo(t, engine.Operator.Client, "config", stack.Fields{"acme": true, "base_url": engine.Host.Addr + "/v1/" + engine.Mount})
}

// registerAccount has an ACME client use the credentials on a page.
func registerAccount(t *testing.T, credentials *page) (id string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	client := &acme.Client{Directory: textOfID(credentials, "directory")}
	account := acme.Account{PrivateKey: key, Contact: []string{"mailto:ops@example.net"}}
	binding := acme.EAB{KeyID: textOfID(credentials, "eab-id"), MACKey: textOfID(credentials, "eab-key")}
	require.NoError(t, account.SetExternalAccountBinding(t.Context(), client, binding))
	_, err = client.NewAccount(t.Context(), account)
	require.NoError(t, err)
	return binding.KeyID
}

func TestAPastedRequestGivesAChainThatVerifiesUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	engine := stacktest.Site(t, stacktest.SharedHost(t))
	tenant := stacktest.Onboard(t, engine, "signer", nil)
	c := ownConsole(t, engine, nil, nil, "--listen", "127.0.0.1:0").visit(t, tenant.Token())
	const base = "/t/signer/certificates"
	name := "www." + strings.TrimSuffix(tenant.Zone, ".")
	csr, key := requestAndKey(t, name)
	c.get(base).want(http.StatusOK, "No certificates in use")

	refused := c.post(base+"/sign", url.Values{"csr": {csr}, "names": {"a.b"}})
	require.Contains(t, refused.fieldError("names"), "allow_subdomains")
	require.Equal(t, csr, strings.TrimLeft(textOfID(refused, "field-csr"), "\n"))
	signed := c.post(base+"/sign", url.Values{"csr": {csr}, "ttl": {"168h"}}).want(http.StatusOK, "is signed", name, "in 7 days")
	twin := c.post(base+"/sign", url.Values{"csr": {csr}, "names": {"twin"}}).want(http.StatusOK, "twin.signer.")

	// The chain must be that of the CA which signed, and not of the one that signs now.
	roots, intermediates := x509.NewCertPool(), x509.NewCertPool()
	roots.AddCert(engine.CA.Root)
	require.NoError(t, engine.Ceremony(t.Context()))
	file := c.get(signed.Path + "/fullchain.pem")
	require.Contains(t, file.Header.Get("Content-Disposition"), name+"-fullchain.pem")
	require.Equal(t, file.Body, c.get(signed.Path+"/cert.pem").Body+c.get(signed.Path+"/chain.pem").Body)
	pair, err := tls.X509KeyPair([]byte(file.Body), []byte(key))
	require.NoError(t, err)
	intermediates.AppendCertsFromPEM([]byte(file.Body))
	_, err = pair.Leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: roots, Intermediates: intermediates})
	require.NoError(t, err)

	serial := path.Base(signed.Path)
	c.get(base+"/revoke?serial="+serial).want(http.StatusOK, name, "cannot be undone")
	c.get(signed.Path).want(http.StatusOK, "Valid")
	c.post(base+"/revoke", url.Values{"serial": {serial}, "reason": {"key_compromise"}}).want(http.StatusOK, "along with 1 other")
	c.get(twin.Path).want(http.StatusOK, "Revoked", "Its private key has leaked")
	c.get(base+"?show=revoked").want(http.StatusOK, name)
	require.NotEmpty(t, c.post(base+"/sign", url.Values{"csr": {csr}}).fieldError("csr"))
	c.get(base + "/00ff").want(http.StatusNotFound)

	c.post(base+"/acme", nil).want(http.StatusUnprocessableEntity, "ACME is off")
	enableACME(t, engine)
	require.Contains(t, c.post(base+"/acme", url.Values{"names": {"a..b"}}).fieldError("names"), "empty label")
	credentials := c.post(base+"/acme", url.Values{"names": {"www"}})
	account := base + "/acme/" + registerAccount(t, credentials)
	c.get(base+"/acme").want(http.StatusOK, "ops@example.net", "Active").lacks(textOfID(credentials, "eab-key"))
	c.get(account+"/deactivate").want(http.StatusOK, "certificates for www")
	c.post(account+"/deactivate", nil).want(http.StatusOK, "Deactivated")
}

func TestAPastedPrivateKeyIsNeverShownAgainOrLogged(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	c := s.visit(t, stacktest.Onboard(t, s.Stack, "slip", nil).Token())
	csr, key := requestAndKey(t, "www")
	lines := strings.Split(key, "\n")
	body := lines[1 : len(lines)-2]
	for _, form := range []url.Values{
		{"csr": {key}}, {"csr": {csr + key}}, {"csr": {strings.Join(body, "\n")}}, {"csr": {csr}, "names": {key}},
	} {
		c.post("/t/slip/certificates/sign", form).want(http.StatusUnprocessableEntity).lacks(body...)
		c.post("/t/slip/certificates/check", form).want(http.StatusOK).lacks(body...)
	}
	require.Contains(t, c.post("/t/slip/certificates/sign", url.Values{"csr": {key}}).fieldError("csr"), "private key")
	require.NotContains(t, s.Console.Log(), body[1])
	c.get("/t/slip/certificates").want(http.StatusOK, "No certificates in use")
}

func TestCertificatesArePagedSearchedAndKeptToTheirTenant(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	tenant := stacktest.Onboard(t, s.Stack, "many", nil)
	csr, _ := requestAndKey(t)
	var serial string
	for i := range 52 {
		fields := stack.Fields{"csr": csr, "labels": fmt.Sprintf("host%02d", i), "ttl": fmt.Sprintf("%dh", 24*(i+1))}
		serial = writeTo(t, tenant.Client, "sign", fields).Text("serial_number")
	}
	c := s.visit(t, tenant.Token())
	const base = "/t/many/certificates"
	first := c.get(base).want(http.StatusOK, "52 valid", "by week", "1–50 of 52", "host49").lacks("host50")
	c.get(base+"?page=99").want(http.StatusOK, "51–52 of 52", "host51").lacks("host49")
	c.get(base+"?q=HOST07").want(http.StatusOK, "host07").lacks("host08")
	c.get(base+"?q="+serial).want(http.StatusOK, "host51").lacks("host50")
	require.NotContains(t, c.get(base+"?q="+url.QueryEscape(hostileLabel)).want(http.StatusOK, "No certificate matches").Body, hostileLabel)

	secondWeek := regexp.MustCompile(`href="([^"]*from=[^"]*)"`).FindAllStringSubmatch(first.Body, -1)[1][1]
	require.Equal(t, 7, strings.Count(c.get(html.UnescapeString(secondWeek)).Text(), ".many."+stack.Domain))

	s.operator(t).get(base+"/"+serial).want(http.StatusOK, "host51")
	neighbour := s.visit(t, stacktest.Onboard(t, s.Stack, "few", nil).Token())
	neighbour.get(base).want(http.StatusNotFound).lacks("host00")
	neighbour.get("/t/few/certificates/" + serial).want(http.StatusNotFound)
}

func TestAWorkloadSignsAndRevokesOnlyWithinItsRole(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	tenant := stacktest.Onboard(t, s.Stack, "share", nil)
	csr, _ := requestAndKey(t)
	others := writeTo(t, tenant.Client, "sign", stack.Fields{"csr": csr, "labels": "payroll"}).Text("serial_number")
	c := s.visit(t, workloadOf(t, s.Stack, tenant, "web").Token())
	const base = "/t/share/certificates"

	c.get(base).want(http.StatusOK, "Role deploy web").lacks("payroll")
	c.get(base+"/acme").want(http.StatusOK, "Make credentials").lacks("Accounts")
	c.get(base + "/" + others).want(http.StatusForbidden)
	require.Contains(t, c.post(base+"/sign", url.Values{"csr": {csr}, "names": {"db"}}).fieldError("names"), "outside the roles")
	signed := c.post(base+"/sign", url.Values{"csr": {csr}, "names": {"web"}}).want(http.StatusOK, "BEGIN CERTIFICATE")
	require.Contains(t, signed.Body, `href="data:application/x-pem-file;base64,`)

	require.NotEmpty(t, c.post(base+"/revoke", url.Values{"serial": {others}}).fieldError("serial"))
	c.post(base+"/revoke", url.Values{"serial": {textOfID(signed, "serial")}}).want(http.StatusOK, "The certificate is revoked")
}
