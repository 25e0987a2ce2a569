package console_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/url"
	"path"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestAClientsCertificateVerifiesWithTheDownloadedCAUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	engine := stacktest.Site(t, stacktest.SharedHost(t))
	tenant := stacktest.Onboard(t, engine, "mutual", nil)
	s := ownConsole(t, engine, nil, nil, "--listen", "127.0.0.1:0")
	c, operator := s.visit(t, tenant.Token()), s.operator(t)
	const base, identity = "/t/mutual/certificates", "spiffe://" + stack.Domain + "/mutual/worker"
	c.get(base+"/clients").want(http.StatusOK, "has no client CA", "allow_client_certs")
	c.get(base + "/clients/client-ca.pem").want(http.StatusNotFound)
	c.get(base + "/sign").lacks("A client in mutual TLS")

	stacktest.AddClientCA(t, engine)
	operator.post("/site/tenants/new", url.Values{"name": {"allowed"}, "allow_client_certs": {"on"}}).
		want(http.StatusOK, "Clients, for mutual TLS Allowed")
	writeTo(t, engine.Operator.Client, "tenants/mutual", stack.Fields{"allow_client_certs": true})
	c.get(base+"/clients").want(http.StatusOK, "Tenant Client CA", "Sign for a client")
	require.Contains(t, c.get(base+"/sign?usage=client").Body, `value="client" selected`)

	csr, key := requestAndKey(t)
	form := url.Values{"csr": {csr}, "usage": {"client"}, "names": {"worker, other"}}
	require.Contains(t, c.post(base+"/sign", form).fieldError("names"), "one label")
	form.Set("names", "worker")
	require.Contains(t, c.post(base+"/check", form).Body, identity)
	signed := c.post(base+"/sign", form).want(http.StatusOK, identity)
	c.get(base).want(http.StatusOK, identity)
	operator.get("/site/certificates?name="+identity).want(http.StatusOK, identity)
	operator.get("/site/tenants/mutual/delete").want(http.StatusOK, "1 valid certificate: "+identity)
	operator.get("/site/").want(http.StatusOK, "Tenant Service CA", "Tenant Client CA")
	s.visit(t, workloadOf(t, engine, tenant, "worker").Token()).post(base+"/sign", form).want(http.StatusOK, identity, "BEGIN CERTIFICATE")

	file := c.get(signed.Path + "/fullchain.pem")
	require.Contains(t, file.Header.Get("Content-Disposition"), "worker-client-fullchain.pem")
	pair, err := tls.X509KeyPair([]byte(file.Body), []byte(key))
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.get(base + "/clients/client-ca.pem").Body))
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	require.NoError(t, err)

	c.post(base+"/revoke", url.Values{"serial": {path.Base(signed.Path)}}).want(http.StatusOK, "is revoked")
	block, _ := pem.Decode([]byte(c.get(base + "/clients/client-crl.pem").Body))
	crl, err := x509.ParseRevocationList(block.Bytes)
	require.NoError(t, err)
	require.Len(t, crl.RevokedCertificateEntries, 1)
	require.Equal(t, pair.Leaf.SerialNumber, crl.RevokedCertificateEntries[0].SerialNumber)
}
