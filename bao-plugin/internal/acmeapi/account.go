package acmeapi

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
)

func (c call) accountURL(id acmestore.ID) string { return c.url(pathAccount, string(id)) }

func (c call) accountReply(status int, account *acmestore.Account, key acme.Key, binding acme.Envelope) (reply, error) {
	url := c.accountURL(account.ID)
	object := acme.Account{Status: account.Status(), Contact: account.Contact, Orders: url + "/orders", Key: key, Binding: binding}
	return jsonReply(status, url, object)
}

func (s *Server) newAccount(ctx context.Context, c call) (reply, error) {
	jws, err := s.parseJWS(c)
	if err != nil {
		return reply{}, err
	}
	payload, err := jws.VerifyOwn()
	if err != nil {
		return reply{}, err
	}
	request, err := payload.Account()
	if err != nil {
		return reply{}, err
	}
	account, err := s.accountWith(ctx, *jws.Key)
	if err == nil && account == nil && !request.OnlyReturnExisting {
		created, refused := s.register(ctx, c, request, *jws.Key)
		if refused == nil {
			return c.accountReply(http.StatusCreated, created, *jws.Key, request.Binding)
		}
		// The same request may have been sent twice at once.
		account, err = s.accountWith(ctx, *jws.Key)
		if account == nil {
			err = refused
		}
	}
	switch {
	case err != nil:
		return reply{}, err
	case account == nil:
		return reply{}, errAccountGone
	case account.Deactivated:
		return reply{}, errDeactivated
	}
	return c.accountReply(http.StatusOK, account, *jws.Key, nil)
}

// accountWith returns the account that has a key, or nil. It deletes one that has ended with its tenant or role, so that
// a client can register the key again without waiting for the tidy.
func (s *Server) accountWith(ctx context.Context, key acme.Key) (*acmestore.Account, error) {
	account, err := s.Accounts.Store.AccountWith(ctx, key)
	if account == nil {
		return nil, err
	}
	done, err := s.waitAsAccount(ctx, account)
	if err != nil {
		return nil, err
	}
	defer done()
	gone, err := s.Accounts.holderGone(ctx, account.ID.Tenant(), account.Holder)
	if err != nil {
		return nil, err
	}
	if !gone {
		return account, nil
	}
	locked, err := s.Accounts.Store.Lock(ctx, account.ID.Tenant())
	if err != nil {
		return nil, err
	}
	defer locked.Unlock()
	return nil, locked.Remove(ctx, account.ID)
}

func (s *Server) register(ctx context.Context, c call, request acme.AccountRequest, key acme.Key) (*acmestore.Account, error) {
	binding, err := request.ParseBinding(c.url(pathNewAccount))
	if err != nil {
		return nil, err
	}
	invited, err := s.Accounts.Store.Account(ctx, acmestore.ID(binding.ID()))
	if err != nil {
		return nil, err
	}
	if invited == nil {
		return nil, acme.BadBinding()
	}
	registration := acmestore.Registration{Key: key, Contact: request.Contact, Address: c.RemoteAddr}
	if err := binding.Verify(s.Accounts.Store.BindingSecret(invited, registration.Address), key); err != nil {
		return nil, err
	}
	if err := request.CheckContact(); err != nil {
		return nil, err
	}
	done, err := s.waitAsAccount(ctx, invited)
	if err != nil {
		return nil, err
	}
	defer done()
	session, err := s.Accounts.openSession(ctx, invited.ID.Tenant(), invited.Holder)
	if errors.Is(err, errAccountGone) {
		err = acme.BadBinding()
	}
	if err != nil {
		return nil, err
	}
	defer session.Release()
	if err := session.Tenant.CheckActive(); err != nil {
		return nil, err
	}
	locked, err := s.Accounts.Store.Lock(ctx, session.Tenant.ID)
	if err != nil {
		return nil, err
	}
	defer locked.Unlock()
	return locked.Register(ctx, invited.ID, registration)
}

func (c signedCall) requireOwnURL() error {
	if c.ID != string(c.account.ID) {
		return acme.Unauthorized.Because("this is not the account that signed the request: use %s", c.accountURL(c.account.ID))
	}
	return nil
}

// postAccount ignores what a client cannot change, as RFC 8555 section 7.3.2 asks.
func postAccount(ctx context.Context, c signedCall) (reply, error) {
	var request acme.AccountRequest
	err := c.requireOwnURL()
	if err == nil && !c.payload.IsGet() {
		request, err = c.payload.Account()
	}
	switch {
	case err != nil:
	case request.Status == acme.Deactivated:
		c.account, err = c.locked.Deactivate(ctx, c.account.ID)
	case request.Contact != nil && !slices.Equal(request.Contact, c.account.Contact):
		err = request.CheckContact()
		if err == nil {
			c.account, err = c.locked.SetContact(ctx, c.account.ID, request.Contact)
		}
	}
	if err != nil {
		return reply{}, err
	}
	return c.accountReply(http.StatusOK, c.account, c.key, nil)
}

func changeAccountKey(ctx context.Context, c signedCall) (reply, error) {
	key, err := c.payload.KeyChange(c.url(pathKeyChange), c.accountURL(c.account.ID), c.key)
	if err != nil {
		return reply{}, err
	}
	account, err := c.locked.ChangeKey(ctx, c.account.ID, key)
	if inUse, ok := errors.AsType[acmestore.KeyInUse](err); ok {
		problem := acme.Malformed.Because("an account has the new key already: make another").WithStatus(http.StatusConflict)
		problem.Location = c.accountURL(inUse.By)
		return reply{}, problem
	}
	if err != nil {
		return reply{}, err
	}
	return c.accountReply(http.StatusOK, account, key, nil)
}
