package acmeapi

import (
	"context"
	"net/http"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
)

// The paths of ACME's resources. Clients store the URLs of accounts, so those never change.
const (
	pathDirectory   = "acme/directory"
	pathNewNonce    = "acme/new-nonce"
	pathNewAccount  = "acme/new-account"
	pathNewOrder    = "acme/new-order"
	pathRevokeCert  = "acme/revoke-cert"
	pathKeyChange   = "acme/key-change"
	pathRenewalInfo = "acme/renewal-info"
	pathAccount     = "acme/account/"
	pathOrder       = "acme/order/"
	pathAuthz       = "acme/authz/"
	pathCert        = "acme/cert/"
)

// IDPlaceholder stands for a resource's ID in its Path.
const IDPlaceholder = "{id}"

// Resource is one of the server's URLs.
type Resource struct {
	// Path is relative to the mount.
	Path, Name, Synopsis string
	// get is nil for a resource that takes signed requests alone, and post for one that takes none.
	get, post handler
}

// Allows reports whether the resource takes an HTTP method. Any other gets status 405.
func (r Resource) Allows(method string) bool { return r.handlerFor(method) != nil }

func (r Resource) handlerFor(method string) handler {
	if method == http.MethodPost {
		return r.post
	}
	return r.get
}

// Resources returns all that the server answers.
func (s *Server) Resources() []Resource {
	const id = IDPlaceholder
	return []Resource{
		{pathDirectory, "directory", "The ACME directory.", readDirectory, s.postAsGet(readDirectory)},
		{pathNewNonce, "nonce", "A nonce for an ACME request.", newNonce, s.postAsGet(newNonce)},
		{pathNewAccount, "new-account", "Make or find an ACME account.", nil, s.newAccount},
		{pathAccount + id, "account", "Read, change or deactivate an ACME account.", nil, s.asAccount(postAccount)},
		{pathAccount + id + "/orders", "orders", "An ACME account's orders.", nil, s.asAccount(listOrders)},
		{pathKeyChange, "key-change", "Change an ACME account's key.", nil, s.asAccount(changeAccountKey)},
		{pathNewOrder, "new-order", "Order a certificate.", nil, s.asAccount(s.newOrder)},
		{pathOrder + id, "order", "An ACME order.", nil, s.asAccount(readOrder)},
		{pathOrder + id + "/finalize", "finalize", "Send the CSR for an ACME order.", nil, s.asAccount(s.finalize)},
		{pathAuthz + id, "authorization", "Read or give up an ACME authorization.", nil, s.asAccount(postAuthorization)},
		{pathCert + id, "certificate", "A certificate with its chain.", nil, s.asAccount(s.downloadCert)},
		{pathRevokeCert, "revocation", "Revoke a certificate, as an ACME account or with its own key.", nil, s.revokeCert},
		{pathRenewalInfo + "/" + id, "renewal-info", "When to renew a certificate (RFC 9773).", s.renewalInfo, nil},
	}
}

func readDirectory(_ context.Context, c call) (reply, error) {
	return jsonReply(http.StatusOK, "", acme.Directory{
		NewNonce: c.url(pathNewNonce), NewAccount: c.url(pathNewAccount), NewOrder: c.url(pathNewOrder),
		RevokeCert: c.url(pathRevokeCert), KeyChange: c.url(pathKeyChange), RenewalInfo: c.url(pathRenewalInfo),
		Meta: acme.Meta{ExternalAccountRequired: true},
	})
}

// newNonce has the statuses of RFC 8555 section 7.2.
func newNonce(_ context.Context, c call) (reply, error) {
	if c.Method == http.MethodGet {
		return reply{status: http.StatusNoContent}, nil
	}
	return reply{status: http.StatusOK}, nil
}
