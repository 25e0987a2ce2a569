package acmeapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
)

func (c call) orderReply(status int, order *acmestore.Order) (reply, error) {
	url := c.url(pathOrder, string(order.ID))
	object := acme.Order{
		Status: order.Status(), Expires: order.EndsAt, Identifiers: order.Identifiers, Finalize: url + "/finalize",
		Replaces: order.Replaces,
	}
	for i := range order.Identifiers {
		object.Authorizations = append(object.Authorizations, c.url(pathAuthz, string(order.ID), "-", strconv.Itoa(i)))
	}
	if order.Serial != "" {
		object.Certificate = c.url(pathCert, string(order.Serial))
	}
	return jsonReply(status, url, object)
}

// checkIdentifiers refuses the identifiers that the account could not have signed now.
func (s *Server) checkIdentifiers(ctx context.Context, c signedCall, kind acme.Kind, identifiers []acme.Identifier) error {
	issuer, err := s.Issuers.Active(ctx, api.UsageServer)
	if err != nil {
		return err
	}
	checker := profile.NewNameChecker(c.restriction(), c.session.Config, c.session.Tenant, issuer)
	return acme.CheckIdentifiers(kind, identifiers, func(id acme.Identifier) error {
		if id.Type == acme.IP {
			return checker.Address(id.Value)
		}
		return checker.Name(id.Value)
	})
}

func (s *Server) newOrder(ctx context.Context, c signedCall) (reply, error) {
	request, err := c.payload.Order()
	if err == nil {
		err = s.checkIdentifiers(ctx, c, acme.RejectedIdentifier, request.Identifiers)
	}
	if err == nil && request.Replaces != "" {
		err = s.checkReplaces(ctx, c, request)
	}
	if err != nil {
		return reply{}, err
	}
	order, err := c.locked.AddOrder(ctx, c.account, request)
	if err != nil {
		return reply{}, err
	}
	return c.orderReply(http.StatusCreated, order)
}

// checkReplaces follows RFC 9773 section 5. An order that was never finalized does not count, so a client can start over.
func (s *Server) checkReplaces(ctx context.Context, c signedCall, request acme.OrderRequest) error {
	id, err := acme.ParseCertID(request.Replaces)
	if err != nil {
		return acme.Malformed.Because("replaces: %s", err)
	}
	// An expired certificate is soon deleted, and a client that was away for that long must still be able to renew.
	tenant, onRecord, err := s.Inventory.Owner(ctx, id.Serial)
	if err != nil || !onRecord && tenant == c.session.Tenant.ID {
		return err
	}
	isOrdered := func(id acme.Identifier) bool { return slices.Contains(request.Identifiers, id) }
	old, err := s.accountCert(ctx, c, id.Serial)
	switch {
	case errors.Is(err, errNoCert), err == nil && !id.Names(old.Leaf):
		return acme.Malformed.Because("replaces: %s, or leave replaces out", errNoCert)
	case err != nil:
		return err
	case !slices.ContainsFunc(acme.IdentifiersOf(old.Leaf), isOrdered):
		return acme.Malformed.Because("replaces: that certificate has none of the order's identifiers: leave replaces out")
	}
	orders, err := c.locked.Orders(ctx)
	for _, order := range orders {
		if other, err := acme.ParseCertID(order.Replaces); err == nil && other == id && order.Serial != "" {
			return acme.AlreadyReplaced.Because("certificate %s has replaced that one: use it, or leave replaces out", order.Serial)
		}
	}
	return err
}

func readOrder(ctx context.Context, c signedCall) (reply, error) {
	order, err := c.locked.Order(ctx, c.account.ID, acmestore.ID(c.ID))
	if err := cmp.Or(err, c.payload.RequireGet()); err != nil {
		return reply{}, err
	}
	return c.orderReply(http.StatusOK, order)
}

func listOrders(ctx context.Context, c signedCall) (reply, error) {
	orders, err := c.locked.Orders(ctx)
	if err := cmp.Or(c.requireOwnURL(), c.payload.RequireGet(), err); err != nil {
		return reply{}, err
	}
	urls := []string{}
	for _, order := range orders {
		if order.Account == c.account.ID && order.Status() != acme.Invalid {
			urls = append(urls, c.url(pathOrder, string(order.ID)))
		}
	}
	slices.Sort(urls)
	return jsonReply(http.StatusOK, "", acme.Orders{Orders: urls})
}

func postAuthorization(ctx context.Context, c signedCall) (reply, error) {
	id, number, _ := strings.Cut(c.ID, "-")
	order, err := c.locked.Order(ctx, c.account.ID, acmestore.ID(id))
	if err != nil {
		return reply{}, err
	}
	position, err := strconv.Atoi(number)
	if err != nil || position < 0 || position >= len(order.Identifiers) {
		return reply{}, acme.NotFound("the order has no such authorization: use the URLs that it lists")
	}
	if !c.payload.IsGet() {
		if err := c.payload.Deactivation(); err != nil {
			return reply{}, err
		}
		order, err = c.locked.DeactivateAuthorization(ctx, *order, position)
		if err != nil {
			return reply{}, err
		}
	}
	object := acme.Authorization{Status: acme.Valid, Expires: order.EndsAt}
	object.Identifier, object.Wildcard = order.Identifiers[position].Authorized()
	if slices.Contains(order.GivenUp, position) {
		object.Status = acme.Deactivated
	}
	return jsonReply(http.StatusOK, "", object)
}

func (s *Server) finalize(ctx context.Context, c signedCall) (reply, error) {
	order, err := c.locked.Order(ctx, c.account.ID, acmestore.ID(c.ID))
	if err != nil {
		return reply{}, err
	}
	if status := order.Status(); status != acme.Ready {
		return reply{}, acme.OrderNotReady.Because("the order is %s, and takes no CSR: read it, or make a new one", status)
	}
	csr, err := c.payload.Finalize(order.Identifiers, c.account.Keys()...)
	if err != nil {
		return reply{}, err
	}
	// Signing checks the names too. This says which of them the account has lost since it ordered.
	if err := s.checkIdentifiers(ctx, c, acme.Unauthorized, order.Identifiers); err != nil {
		return reply{}, err
	}
	c.session.Requester = c.account.Requester()
	signed, err := s.Signer.Sign(ctx, c.session, profile.Input{
		CSR: pemfile.EncodeRequest(csr.DER), AltNames: csr.Names, IPSANs: csr.Addresses,
		TTL: c.session.Config.ACMETTL, Force: true, BoundNames: c.account.Names,
	})
	if err != nil {
		return reply{}, err
	}
	order, err = c.locked.FinishOrder(ctx, *c.account, *order, revocation.SerialOf(signed.X509.SerialNumber), signed.X509.NotAfter)
	if err != nil {
		return reply{}, err
	}
	return c.orderReply(http.StatusOK, order)
}
