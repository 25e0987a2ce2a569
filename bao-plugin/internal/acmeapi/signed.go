package acmeapi

import (
	"context"
	"net/http"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmestore"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// signedCall is a request that an account has signed. Its tenant, its role and the account stay as they are meanwhile.
type signedCall struct {
	call
	payload acme.Payload
	key     acme.Key // Of the account's keys, the one that signed.
	account *acmestore.Account
	session *tenancy.Session
	locked  acmestore.LockedTenant
}

type signedHandler func(context.Context, signedCall) (reply, error)

// restriction is what keeps the account to its names and its role.
func (c signedCall) restriction() profile.Restriction {
	return profile.Restriction{Workload: c.session.Workload, BoundNames: c.account.Names}
}

var (
	errAccountGone = acme.AccountDoesNotExist.Because("there is no such account, or it has ended with its tenant or role: " +
		"register again, with a new id and key from acme-eab")
	errDeactivated = acme.Unauthorized.Because("the account is deactivated: " +
		"register with a new account key, and a new id and key from acme-eab").WithStatus(http.StatusUnauthorized)
)

func (s *Server) parseJWS(c call) (*acme.JWS, error) {
	return acme.ParseRequest(c.Body, c.url(c.Path), &s.nonces)
}

// asAccount runs a handler for the account that signed the request, unless its tenant is suspended. Only a revocation
// does not come this way.
func (s *Server) asAccount(handle signedHandler) handler {
	return func(ctx context.Context, c call) (reply, error) {
		jws, err := s.parseJWS(c)
		if err != nil {
			return reply{}, err
		}
		return s.runAsAccount(ctx, c, jws, func(ctx context.Context, c signedCall) (reply, error) {
			if err := c.session.Tenant.CheckActive(); err != nil {
				return reply{}, err
			}
			return handle(ctx, c)
		})
	}
}

// runAsAccount checks the signature before it takes the account's turn or a lock of its tenant, so that a stranger cannot delay a tenant.
func (s *Server) runAsAccount(ctx context.Context, c call, jws *acme.JWS, handle signedHandler) (reply, error) {
	if jws.KeyID == "" {
		return reply{}, acme.Malformed.Because("this request needs an account: send its URL as kid, in place of jwk")
	}
	id, isOurs := strings.CutPrefix(jws.KeyID, c.url(pathAccount))
	signer, err := s.Accounts.Store.Account(ctx, acmestore.ID(id))
	switch {
	case err != nil:
		return reply{}, err
	case !isOurs || signer == nil || !signer.Registered():
		return reply{}, errAccountGone
	}
	signed := signedCall{call: c}
	signed.payload, signed.key, err = s.verify(ctx, c, jws, signer)
	if err != nil {
		return reply{}, err
	}
	done, err := s.waitAsAccount(ctx, signer)
	if err != nil {
		return reply{}, err
	}
	defer done()
	signed.session, err = s.Accounts.openSession(ctx, signer.ID.Tenant(), signer.Holder)
	if err != nil {
		return reply{}, err
	}
	defer signed.session.Release()
	signed.locked, err = s.Accounts.Store.Lock(ctx, signed.session.Tenant.ID)
	if err != nil {
		return reply{}, err
	}
	defer signed.locked.Unlock()
	// The account is read again, because another request may have changed it before the lock was taken.
	signed.account, err = signed.locked.Account(ctx, signer.ID)
	switch {
	case err != nil:
		return reply{}, err
	case signed.account == nil:
		return reply{}, errAccountGone
	case signed.account.Deactivated:
		return reply{}, errDeactivated
	case !signed.account.HasKey(signed.key):
		return reply{}, acme.Unauthorized.Because("the account's key has just changed: sign with the new one")
	}
	return handle(ctx, signed)
}

// postAsGet lets an account read with a signed POST what anyone can read with GET (RFC 8555 section 6.3).
func (s *Server) postAsGet(get handler) handler {
	return s.asAccount(func(ctx context.Context, c signedCall) (reply, error) {
		if err := c.payload.RequireGet(); err != nil {
			return reply{}, err
		}
		return get(ctx, c.call)
	})
}
