package acme

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"net/http"
	"net/netip"
	"path"
	"testing"

	"github.com/mholt/acmez/v3/acme"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// account drives the server with acmez, the library under Caddy.
type account struct {
	*world
	acme.Account
	client *acme.Client
}

func newKey(t *testing.T) crypto.Signer {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return key
}

func (w *world) register(key crypto.Signer, b binding) (*account, error) {
	w.t.Helper()
	a := &account{
		world: w, Account: acme.Account{PrivateKey: key}, client: &acme.Client{Directory: w.directoryURL(), HTTPClient: w.front.Client()},
	}
	require.NoError(w.t, a.SetExternalAccountBinding(w.t.Context(), a.client, acme.EAB{KeyID: b.ID, MACKey: b.Key}))
	var err error
	a.Account, err = a.client.NewAccount(w.t.Context(), a.Account)
	return a, err
}

// account takes the fields of acme-eab.
func (w *world) account(login *stack.Login, body fields) *account {
	w.t.Helper()
	a, err := w.register(newKey(w.t), w.binding(login, body))
	require.NoError(w.t, err)
	return a
}

func (a *account) id() string { return path.Base(a.Location) }

// identifiers takes DNS names and addresses.
func identifiers(names ...string) (ids []acme.Identifier) {
	for _, name := range names {
		id := acme.Identifier{Type: "dns", Value: name}
		if _, err := netip.ParseAddr(name); err == nil {
			id.Type = "ip"
		}
		ids = append(ids, id)
	}
	return ids
}

func (a *account) tryOrder(names ...string) (acme.Order, error) {
	return a.client.NewOrder(a.t.Context(), a.Account, acme.Order{Identifiers: identifiers(names...)})
}

func (a *account) order(names ...string) acme.Order {
	a.t.Helper()
	order, err := a.tryOrder(names...)
	require.NoError(a.t, err)
	require.Equal(a.t, acme.StatusReady, order.Status)
	return order
}

func csrFor(t *testing.T, key crypto.Signer, ids []acme.Identifier) []byte {
	t.Helper()
	var request x509.CertificateRequest
	for _, id := range ids {
		if id.Type == "ip" {
			request.IPAddresses = append(request.IPAddresses, netip.MustParseAddr(id.Value).AsSlice())
		} else {
			request.DNSNames = append(request.DNSNames, id.Value)
		}
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &request, key)
	require.NoError(t, err)
	return der
}

func (a *account) tryFinalize(order acme.Order, key crypto.Signer) (acme.Order, error) {
	return a.client.FinalizeOrder(a.t.Context(), a.Account, order, csrFor(a.t, key, order.Identifiers))
}

// issued is a certificate with its key and its order.
type issued struct {
	*x509.Certificate
	key   crypto.Signer
	order acme.Order
}

func (a *account) finalize(order acme.Order, key crypto.Signer) issued {
	a.t.Helper()
	done, err := a.tryFinalize(order, key)
	require.NoError(a.t, err)
	done.Location = order.Location
	return issued{a.download(done.Certificate), key, done}
}

func (a *account) download(url string) *x509.Certificate {
	a.t.Helper()
	chains, err := a.client.GetCertificateChain(a.t.Context(), a.Account, url)
	require.NoError(a.t, err)
	return a.verified(chains[0].ChainPEM)
}

func (a *account) issue(names ...string) issued {
	a.t.Helper()
	return a.finalize(a.order(names...), newKey(a.t))
}

func (a *account) revoke(cert issued, reason int) error {
	return a.client.RevokeCertificate(a.t.Context(), a.Account, cert.Certificate, a.PrivateKey, reason)
}

// rejects requires that an order is refused for its names, and returns the cause.
func (a *account) rejects(names ...string) string {
	a.t.Helper()
	_, err := a.tryOrder(names...)
	return requireProblem(a.t, err, "rejectedIdentifier")
}

// requireProblem requires a refusal of one of these kinds, and returns the cause that it gives.
func requireProblem(t *testing.T, err error, kinds ...string) string {
	t.Helper()
	var problem acme.Problem
	require.ErrorAs(t, err, &problem)
	var types []string
	for _, kind := range kinds {
		types = append(types, acme.ProblemTypeNamespace+kind)
	}
	require.Contains(t, types, problem.Type, "%v", err)
	require.NotEmpty(t, problem.Detail)
	require.Less(t, problem.Status, http.StatusInternalServerError)
	return problem.Detail
}
