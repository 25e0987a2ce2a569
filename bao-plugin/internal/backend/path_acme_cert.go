package backend

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"net/http"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
)

// renewalPoll is how many seconds a client waits before it asks again, and so how late it may learn of a revocation.
const renewalPoll = "3600"

var errNoCert = acme.NotFound("the account has no such certificate: use one of its tenant's, all of whose names the account may have")

// accountCert returns a certificate within an account's reach. Any other gets the same answer as an unknown one.
func (b *backend) accountCert(ctx context.Context, s acmeSession, serial revocation.Serial) (certificates.Status, error) {
	status, err := b.inventory.Get(ctx, s.scope.Tenant.ID, serial)
	if _, refused := errors.AsType[*refusal.Error](err); refused || err == nil && !s.share().Owns(status.Leaf) {
		return certificates.Status{}, errNoCert
	}
	return status, err
}

func (b *backend) downloadCert(ctx context.Context, s acmeSession) (acmeReply, error) {
	serial, err := revocation.ParseSerial(get[string](s.call, "id"))
	if err := cmp.Or(err, s.payload.RequireGet()); err != nil {
		return acmeReply{}, err
	}
	status, err := b.accountCert(ctx, s, serial)
	if err != nil {
		return acmeReply{}, err
	}
	issuer, err := b.authority.Issuer(ctx, status.Issuer)
	if err != nil {
		return acmeReply{}, err
	}
	chain := pemfile.EncodeCertificate(status.Leaf.Raw) + "\n" + strings.Join(issuer.PEM, "\n") + "\n"
	return acmeReply{status: http.StatusOK, contentType: "application/pem-certificate-chain", body: []byte(chain)}, nil
}

func (b *backend) revokeCert(ctx context.Context, c acmeCall) (acmeReply, error) {
	jws, err := b.parseJWS(c)
	if err != nil {
		return acmeReply{}, err
	}
	if jws.Key == nil {
		return b.runSession(ctx, c, jws, b.revokeAsAccount)
	}
	payload, err := jws.VerifyOwn()
	if err != nil {
		return acmeReply{}, err
	}
	leaf, reason, err := payload.Revocation()
	if err != nil {
		return acmeReply{}, err
	}
	if !jws.Key.Is(leaf.PublicKey) {
		return acmeReply{}, acme.Unauthorized.Because("the request is not signed with the certificate's key: sign with that, or as an account")
	}
	order, err := b.locate(ctx, revokeInput{revocation.SerialOf(leaf.SerialNumber), leaf, reason})
	if err != nil {
		return acmeReply{}, err
	}
	return b.revokeOnce(ctx, leaf, order)
}

func (b *backend) revokeAsAccount(ctx context.Context, s acmeSession) (acmeReply, error) {
	leaf, reason, err := s.payload.Revocation()
	if err != nil {
		return acmeReply{}, err
	}
	status, err := b.accountCert(ctx, s, revocation.SerialOf(leaf.SerialNumber))
	if errors.Is(err, errNoCert) {
		err = acme.Unauthorized.Because("%s, or sign with the certificate's key", err)
	}
	if err != nil {
		return acmeReply{}, err
	}
	return b.revokeOnce(ctx, leaf, certificates.Order{Leaf: status.Leaf, Issuer: status.Issuer, Reason: reason, Tenant: &s.scope.Tenant.ID, Reaches: s.share().Owns})
}

// revokeOnce revokes before it reports a repeat, since a repeat may have to finish what an error cut short.
func (b *backend) revokeOnce(ctx context.Context, sent *x509.Certificate, order certificates.Order) (acmeReply, error) {
	if !sent.Equal(order.Leaf) {
		return acmeReply{}, acme.Unauthorized.Because("this is not the certificate that has this serial number: send it as it was issued")
	}
	var earlier revocation.Entry
	var revoked bool
	err := b.inventory.Revocations().View(ctx, func(s *revocation.State) {
		earlier, revoked = s.Find(order.Issuer, revocation.SerialOf(sent.SerialNumber))
	})
	if err != nil {
		return acmeReply{}, err
	}
	outcome, err := b.inventory.Revoke(ctx, order)
	if err == nil && revoked && outcome.Reason == earlier.Reason {
		err = acme.AlreadyRevoked.Because("the certificate is revoked already, for the reason %s: nothing more is needed", earlier.Reason)
	}
	return acmeReply{status: http.StatusOK}, err
}

func (b *backend) renewalInfo(ctx context.Context, c acmeCall) (acmeReply, error) {
	id, err := acme.ParseCertID(get[string](c.call, "id"))
	if err != nil {
		return acmeReply{}, err
	}
	var status certificates.Status
	tenant, onRecord, err := b.inventory.Owner(ctx, id.Serial)
	if onRecord {
		status, err = b.inventory.Get(ctx, tenant, id.Serial)
	}
	if err != nil {
		return acmeReply{}, err
	}
	if !onRecord || !id.Names(status.Leaf) {
		return acmeReply{}, acme.NotFound("there is no record of this certificate: renew it by its dates")
	}
	active, err := b.authority.Active(ctx)
	if err != nil {
		return acmeReply{}, err
	}
	info := acme.RenewNow(status.Leaf)
	if status.State != certificates.Revoked && status.Issuer == active.ID {
		info = acme.RenewFrom(profile.RenewAt(c.config, status.IssuedAt, status.Leaf.NotAfter), status.Leaf)
	}
	reply, err := jsonReply(http.StatusOK, "", info)
	reply.retryAfter = renewalPoll
	return reply, err
}
