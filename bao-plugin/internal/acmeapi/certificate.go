package acmeapi

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"net/http"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// renewalPoll is how many seconds a client waits before it asks again, and so how late it may learn of a revocation.
const renewalPoll = "3600"

var errNoCert = acme.NotFound("the account has no such certificate: use one of its tenant's, all of whose names the account may have")

// owns reports whether the account may have every name and address of one of its tenant's certificates.
func (c signedCall) owns(leaf *x509.Certificate) bool {
	return c.restriction().Owns(c.session.Tenant, leaf)
}

func isClient(leaf *x509.Certificate) bool { return site.UsageOf(leaf) == api.UsageClient }

// accountCert returns a certificate within an account's reach. A client's, or any other, gets the same answer as an unknown one.
func (s *Server) accountCert(ctx context.Context, c signedCall, serial revocation.Serial) (certificates.Status, error) {
	status, err := s.Inventory.Get(ctx, c.session.Tenant.ID, serial)
	if refusal.Is(err) || err == nil && (!c.owns(status.Leaf) || isClient(status.Leaf)) {
		return certificates.Status{}, errNoCert
	}
	return status, err
}

func (s *Server) downloadCert(ctx context.Context, c signedCall) (reply, error) {
	serial, err := revocation.ParseSerial(c.ID)
	if err := cmp.Or(err, c.payload.RequireGet()); err != nil {
		return reply{}, err
	}
	status, err := s.accountCert(ctx, c, serial)
	if err != nil {
		return reply{}, err
	}
	issuer, err := s.Issuers.Issuer(ctx, status.Issuer)
	if err != nil {
		return reply{}, err
	}
	chain := pemfile.EncodeCertificate(status.Leaf.Raw) + "\n" + strings.Join(issuer.PEM, "\n") + "\n"
	return reply{status: http.StatusOK, contentType: "application/pem-certificate-chain", body: []byte(chain)}, nil
}

func (s *Server) revokeCert(ctx context.Context, c call) (reply, error) {
	jws, err := s.parseJWS(c)
	if err != nil {
		return reply{}, err
	}
	if jws.Key == nil {
		return s.runAsAccount(ctx, c, jws, s.revokeAsAccount)
	}
	payload, err := jws.VerifyOwn()
	if err != nil {
		return reply{}, err
	}
	leaf, reason, err := payload.Revocation()
	if err != nil {
		return reply{}, err
	}
	if !jws.Key.Is(leaf.PublicKey) {
		return reply{}, acme.Unauthorized.Because("the request is not signed with the certificate's key: sign with that, or as an account")
	}
	serial := revocation.SerialOf(leaf.SerialNumber)
	done, err := s.waitAsStranger(ctx, c, serial)
	if err != nil {
		return reply{}, err
	}
	defer done()
	request, err := s.Revoker.FindAny(ctx, certificates.Target{Serial: serial, Leaf: leaf}, reason)
	if err != nil {
		return reply{}, err
	}
	return s.revokeOnce(ctx, leaf, request)
}

func (s *Server) revokeAsAccount(ctx context.Context, c signedCall) (reply, error) {
	leaf, reason, err := c.payload.Revocation()
	if err != nil {
		return reply{}, err
	}
	status, err := s.accountCert(ctx, c, revocation.SerialOf(leaf.SerialNumber))
	if errors.Is(err, errNoCert) {
		err = acme.Unauthorized.Because("%s, or sign with the certificate's key", err)
	}
	if err != nil {
		return reply{}, err
	}
	return s.revokeOnce(ctx, leaf, certificates.RevokeRequest{
		Leaf: status.Leaf, Issuer: status.Issuer, Reason: reason, Tenant: &c.session.Tenant.ID, MayRevoke: c.owns,
	})
}

// revokeOnce revokes before it reports a repeat, since a repeat may have to finish what an error cut short.
func (s *Server) revokeOnce(ctx context.Context, sent *x509.Certificate, request certificates.RevokeRequest) (reply, error) {
	if !sent.Equal(request.Leaf) {
		return reply{}, acme.Unauthorized.Because("this is not the certificate that has this serial number: send it as it was issued")
	}
	var earlier revocation.Entry
	var revoked bool
	err := s.Inventory.Revocations().View(ctx, func(state *revocation.State) {
		earlier, revoked = state.Find(request.Issuer, revocation.SerialOf(sent.SerialNumber))
	})
	if err != nil {
		return reply{}, err
	}
	result, err := s.Inventory.Revoke(ctx, request)
	if err == nil && revoked && result.Reason == earlier.Reason {
		err = acme.AlreadyRevoked.Because("the certificate is revoked already, for the reason %s: nothing more is needed", earlier.Reason)
	}
	return reply{status: http.StatusOK}, err
}

func (s *Server) renewalInfo(ctx context.Context, c call) (reply, error) {
	id, err := acme.ParseCertID(c.ID)
	if err != nil {
		return reply{}, err
	}
	done, err := s.waitAsStranger(ctx, c, id.Serial)
	if err != nil {
		return reply{}, err
	}
	defer done()
	var status certificates.Status
	tenant, onRecord, err := s.Inventory.Owner(ctx, id.Serial)
	if onRecord {
		status, err = s.Inventory.Get(ctx, tenant, id.Serial)
	}
	if err != nil {
		return reply{}, err
	}
	if !onRecord || !id.Names(status.Leaf) || isClient(status.Leaf) {
		return reply{}, acme.NotFound("there is no record of this certificate: renew it by its dates")
	}
	active, err := s.Issuers.Active(ctx, api.UsageServer)
	if err != nil {
		return reply{}, err
	}
	info := acme.RenewNow(status.Leaf)
	if status.State != certificates.Revoked && status.Issuer == active.ID {
		info = acme.RenewFrom(profile.RenewAt(c.config, status.IssuedAt, status.Leaf.NotAfter), status.Leaf)
	}
	answer, err := jsonReply(http.StatusOK, "", info)
	answer.retryAfter = renewalPoll
	return answer, err
}
