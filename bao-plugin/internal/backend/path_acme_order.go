package backend

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
)

func (c acmeCall) orderReply(status int, order *acmestore.Order) (acmeReply, error) {
	url := c.url(acmeOrder, string(order.ID))
	object := acme.Order{Status: order.Status(), Expires: order.EndsAt, Identifiers: order.Identifiers, Finalize: url + "/finalize", Replaces: order.Replaces}
	for i := range order.Identifiers {
		object.Authorizations = append(object.Authorizations, c.url(acmeAuthz, string(order.ID), "-", strconv.Itoa(i)))
	}
	if order.Serial != "" {
		object.Certificate = c.url(acmeCert, string(order.Serial))
	}
	return jsonReply(status, url, object)
}

// screen refuses the identifiers that the account could not have signed now.
func (b *backend) screen(ctx context.Context, s acmeSession, kind acme.Kind, identifiers []acme.Identifier) error {
	issuer, err := b.authority.Active(ctx)
	if err != nil {
		return err
	}
	screen := profile.NewScreen(s.share(), s.scope.Config, s.scope.Tenant, issuer)
	return acme.Screen(kind, identifiers, func(id acme.Identifier) error {
		if id.Type == acme.IP {
			return screen.Address(id.Value)
		}
		return screen.Name(id.Value)
	})
}

func (b *backend) newOrder(ctx context.Context, s acmeSession) (acmeReply, error) {
	request, err := s.payload.Order()
	if err == nil {
		err = b.screen(ctx, s, acme.RejectedIdentifier, request.Identifiers)
	}
	if err == nil && request.Replaces != "" {
		err = b.checkReplaces(ctx, s, request)
	}
	if err != nil {
		return acmeReply{}, err
	}
	order, err := s.desk.Place(ctx, s.account, request)
	if err != nil {
		return acmeReply{}, err
	}
	return s.orderReply(http.StatusCreated, order)
}

// checkReplaces follows RFC 9773 section 5. An order that was never finalized does not count, so a client can start over.
func (b *backend) checkReplaces(ctx context.Context, s acmeSession, request acme.OrderRequest) error {
	id, err := acme.ParseCertID(request.Replaces)
	if err != nil {
		return acme.Malformed.Because("replaces: %s", err)
	}
	old, err := b.accountCert(ctx, s, id.Serial)
	switch {
	case errors.Is(err, errNoCert), err == nil && !id.Names(old.Leaf):
		return acme.Malformed.Because("replaces: %s, or leave replaces out", errNoCert)
	case err != nil:
		return err
	case !slices.ContainsFunc(acme.IdentifiersOf(old.Leaf), func(id acme.Identifier) bool { return slices.Contains(request.Identifiers, id) }):
		return acme.Malformed.Because("replaces: that certificate has none of the order's identifiers: leave replaces out")
	}
	orders, err := s.desk.Orders(ctx)
	for _, order := range orders {
		if other, err := acme.ParseCertID(order.Replaces); err == nil && other == id && order.Serial != "" {
			return acme.AlreadyReplaced.Because("certificate %s has replaced that one: use it, or leave replaces out", order.Serial)
		}
	}
	return err
}

func readOrder(ctx context.Context, s acmeSession) (acmeReply, error) {
	order, err := s.desk.Order(ctx, s.account.ID, acmestore.ID(get[string](s.call, "id")))
	if err := cmp.Or(err, s.payload.RequireGet()); err != nil {
		return acmeReply{}, err
	}
	return s.orderReply(http.StatusOK, order)
}

func listOrders(ctx context.Context, s acmeSession) (acmeReply, error) {
	orders, err := s.desk.Orders(ctx)
	if err := cmp.Or(s.requireOwnURL(), s.payload.RequireGet(), err); err != nil {
		return acmeReply{}, err
	}
	urls := []string{}
	for _, order := range orders {
		if order.Account == s.account.ID && order.Status() != acme.Invalid {
			urls = append(urls, s.url(acmeOrder, string(order.ID)))
		}
	}
	slices.Sort(urls)
	return jsonReply(http.StatusOK, "", acme.Orders{Orders: urls})
}

func postAuthorization(ctx context.Context, s acmeSession) (acmeReply, error) {
	id, number, _ := strings.Cut(get[string](s.call, "id"), "-")
	order, err := s.desk.Order(ctx, s.account.ID, acmestore.ID(id))
	if err != nil {
		return acmeReply{}, err
	}
	position, err := strconv.Atoi(number)
	if err != nil || position < 0 || position >= len(order.Identifiers) {
		return acmeReply{}, acme.NotFound("the order has no such authorization: use the URLs that it lists")
	}
	if !s.payload.IsGet() {
		if err := s.payload.Deactivation(); err != nil {
			return acmeReply{}, err
		}
		if order, err = s.desk.GiveUp(ctx, *order, position); err != nil {
			return acmeReply{}, err
		}
	}
	object := acme.Authorization{Status: acme.Valid, Expires: order.EndsAt}
	object.Identifier, object.Wildcard = order.Identifiers[position].Authorized()
	if slices.Contains(order.GivenUp, position) {
		object.Status = acme.Deactivated
	}
	return jsonReply(http.StatusOK, "", object)
}

func (b *backend) finalize(ctx context.Context, s acmeSession) (acmeReply, error) {
	order, err := s.desk.Order(ctx, s.account.ID, acmestore.ID(get[string](s.call, "id")))
	if err != nil {
		return acmeReply{}, err
	}
	if status := order.Status(); status != acme.Ready {
		return acmeReply{}, acme.OrderNotReady.Because("the order is %s, and takes no CSR: read it, or make a new one", status)
	}
	csr, err := s.payload.Finalize(order.Identifiers, s.account.Keys()...)
	if err != nil {
		return acmeReply{}, err
	}
	// Signing checks the names too. This says which of them the account has lost since it ordered.
	if err := b.screen(ctx, s, acme.Unauthorized, order.Identifiers); err != nil {
		return acmeReply{}, err
	}
	signed, err := b.obtain(ctx, s.scope, profile.Input{
		CSR: pemfile.EncodeRequest(csr.DER), AltNames: csr.Names, IPSANs: csr.Addresses,
		TTL: s.scope.Config.ACMETTL, Force: true, Only: s.account.Names,
	})
	if err != nil {
		return acmeReply{}, err
	}
	if order, err = s.desk.Fulfil(ctx, *s.account, *order, revocation.SerialOf(signed.X509.SerialNumber), signed.X509.NotAfter); err != nil {
		return acmeReply{}, err
	}
	return s.orderReply(http.StatusOK, order)
}
