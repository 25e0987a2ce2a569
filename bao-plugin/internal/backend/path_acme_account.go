package backend

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
)

func (c acmeCall) accountURL(id acmestore.ID) string { return c.url(acmeAccount, string(id)) }

func (c acmeCall) accountReply(status int, account *acmestore.Account, key acme.Key, binding acme.Envelope) (acmeReply, error) {
	url := c.accountURL(account.ID)
	object := acme.Account{Status: account.Status(), Contact: account.Contact, Orders: url + "/orders", Key: key, Binding: binding}
	return jsonReply(status, url, object)
}

func (b *backend) newAccount(ctx context.Context, c acmeCall) (acmeReply, error) {
	jws, err := b.parseJWS(c)
	if err != nil {
		return acmeReply{}, err
	}
	payload, err := jws.VerifyOwn()
	if err != nil {
		return acmeReply{}, err
	}
	request, err := payload.Account()
	if err != nil {
		return acmeReply{}, err
	}
	account, err := b.accountWith(ctx, *jws.Key)
	if err == nil && account == nil && !request.OnlyReturnExisting {
		var refused error
		if account, refused = b.register(ctx, c, request, *jws.Key); refused == nil {
			return c.accountReply(http.StatusCreated, account, *jws.Key, request.Binding)
		}
		// The same request may have been sent twice at once.
		if account, err = b.accountWith(ctx, *jws.Key); account == nil {
			err = refused
		}
	}
	switch {
	case err != nil:
		return acmeReply{}, err
	case account == nil:
		return acmeReply{}, errAccountGone
	case account.Deactivated:
		return acmeReply{}, errDeactivated
	}
	return c.accountReply(http.StatusOK, account, *jws.Key, nil)
}

// accountWith returns the account that has a key, or nil. It deletes one that has ended with its tenant or role, so that
// a client can register the key again without waiting for the tidy.
func (b *backend) accountWith(ctx context.Context, key acme.Key) (*acmestore.Account, error) {
	account, err := b.enrollment.AccountWith(ctx, key)
	if account == nil {
		return nil, err
	}
	switch gone, err := b.holderGone(ctx, account.ID.Tenant(), account.Holder); {
	case err != nil:
		return nil, err
	case !gone:
		return account, nil
	}
	desk := b.enrollment.Open(account.ID.Tenant())
	defer desk.Close()
	return nil, desk.Remove(ctx, account.ID)
}

func (b *backend) register(ctx context.Context, c acmeCall, request acme.AccountRequest, key acme.Key) (*acmestore.Account, error) {
	binding, err := request.ParseBinding(c.url(acmeNewAccount))
	if err != nil {
		return nil, err
	}
	invited, err := b.enrollment.Account(ctx, acmestore.ID(binding.ID()))
	if err != nil {
		return nil, err
	}
	if invited == nil {
		return nil, acme.BadBinding()
	}
	registration := acmestore.Registration{Key: key, Contact: request.Contact}
	if connection := c.request.Connection; connection != nil {
		registration.Address = connection.RemoteAddr
	}
	if err := binding.Verify(b.enrollment.BindingSecret(invited, registration.Address), key); err != nil {
		return nil, err
	}
	if err := request.CheckContact(); err != nil {
		return nil, err
	}
	scope, err := b.holdFor(ctx, invited.ID.Tenant(), invited.Holder)
	if errors.Is(err, errAccountGone) {
		err = acme.BadBinding()
	}
	if err != nil {
		return nil, err
	}
	defer scope.Release()
	desk := b.enrollment.Open(scope.Tenant.ID)
	defer desk.Close()
	return desk.Register(ctx, invited.ID, registration)
}

func (s acmeSession) requireOwnURL() error {
	if get[string](s.call, "id") != string(s.account.ID) {
		return acme.Unauthorized.Because("this is not the account that signed the request: use %s", s.accountURL(s.account.ID))
	}
	return nil
}

// postAccount ignores what a client cannot change, as RFC 8555 section 7.3.2 asks.
func postAccount(ctx context.Context, s acmeSession) (acmeReply, error) {
	var request acme.AccountRequest
	err := s.requireOwnURL()
	if err == nil && !s.payload.IsGet() {
		request, err = s.payload.Account()
	}
	switch {
	case err != nil:
	case request.Status == acme.Deactivated:
		s.account, err = s.desk.Deactivate(ctx, s.account.ID)
	case request.Contact != nil && !slices.Equal(request.Contact, s.account.Contact):
		if err = request.CheckContact(); err == nil {
			s.account, err = s.desk.SetContact(ctx, s.account.ID, request.Contact)
		}
	}
	if err != nil {
		return acmeReply{}, err
	}
	return s.accountReply(http.StatusOK, s.account, s.key, nil)
}

func changeAccountKey(ctx context.Context, s acmeSession) (acmeReply, error) {
	key, err := s.payload.KeyChange(s.url(acmeKeyChange), s.accountURL(s.account.ID), s.key)
	if err != nil {
		return acmeReply{}, err
	}
	account, err := s.desk.ChangeKey(ctx, s.account.ID, key)
	if inUse, ok := errors.AsType[acmestore.KeyInUse](err); ok {
		problem := acme.Malformed.Because("an account has the new key already: make another").WithStatus(http.StatusConflict)
		problem.Location = s.accountURL(inUse.By)
		return acmeReply{}, problem
	}
	if err != nil {
		return acmeReply{}, err
	}
	return s.accountReply(http.StatusOK, account, key, nil)
}
