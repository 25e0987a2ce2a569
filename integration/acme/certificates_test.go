package acme

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"testing"
	"time"

	"github.com/mholt/acmez/v3/acme"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
)

// backdating is how long before its signing a certificate starts.
const backdating = 30 * time.Second

func lifetime(cert *x509.Certificate) time.Duration {
	return cert.NotAfter.Sub(cert.NotBefore) - backdating
}

func TestACertificateIsWhatSignWouldGive(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, key := w.account(w.demo.Login, nil), newKey(t)
	order := a.order(api, www)
	for _, url := range order.Authorizations {
		authorization, err := a.client.GetAuthorization(t.Context(), a.Account, url)
		require.NoError(t, err)
		require.Equal(t, acme.StatusValid, authorization.Status)
	}
	got := a.finalize(order, key)
	require.Equal(t, 30*24*time.Hour, lifetime(got.Certificate))

	signed := w.write(w.demo.Client, "sign",
		fields{"csr": base64.StdEncoding.EncodeToString(csrFor(t, key, nil)), "labels": "api,www", "ttl": "720h", "force": true})
	block, _ := pem.Decode([]byte(signed.Text("certificate")))
	want, err := x509.ParseCertificate(block.Bytes)
	require.NoError(t, err)
	require.Equal(t, want.RawSubject, got.RawSubject)
	require.Equal(t, want.RawIssuer, got.RawIssuer)
	require.Equal(t, want.Extensions, got.Extensions)
	require.Equal(t, lifetime(want), lifetime(got.Certificate))

	entry := w.read(w.demo.Client, "self/certs/"+spelled(got.SerialNumber))
	require.Equal(t, signed.Text("serial_number"), entry.Text("replaced_by"))
	require.Contains(t, siteca.PEM(got.Certificate), entry.Text("certificate"))
	signedEntry := w.read(w.demo.Client, "self/certs/"+signed.Text("serial_number"))
	for _, field := range []string{"issuer_id", "names", "ip_sans", "state", "reason"} {
		require.Equal(t, signedEntry.Data[field], entry.Data[field], field)
	}

	w.configure(fields{"acme_ttl": "48h"})
	require.Equal(t, 48*time.Hour, lifetime(a.issue(www).Certificate))
}

func TestEachOptInCountsAsItDoesForSign(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.account(w.demo.Login, nil)
	for optIn, name := range map[string]string{
		"allow_subdomains": "a.b." + demoZone, "allow_wildcards": "*." + demoZone, "allow_apex": demoZone, "allow_ip_sans": "10.20.129.5",
	} {
		require.Contains(t, a.rejects(name), optIn)
		w.operate("tenants/tdemo", fields{optIn: true})
		require.NoError(t, a.issue(name).VerifyHostname(name))

		open := a.order(name)
		w.operate("tenants/tdemo", fields{optIn: false})
		_, err := a.tryFinalize(open, newKey(t))
		requireProblem(t, err, "unauthorized")
	}
}

func TestAnOrderOutlivesABadCSRAndGivesOneCertificate(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.account(w.demo.Login, nil)
	order, key := a.order(api, www), newKey(t)
	_, unsupported, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	for name, csr := range map[string][]byte{
		"no CSR":            []byte("www"),
		"a name too few":    csrFor(t, key, identifiers(www)),
		"a name too many":   csrFor(t, key, identifiers(api, www, "shop."+demoZone)),
		"an Ed25519 key":    csrFor(t, unsupported, order.Identifiers),
		"the account's key": csrFor(t, a.PrivateKey, order.Identifiers),
	} {
		t.Log(name)
		_, err := a.client.FinalizeOrder(t.Context(), a.Account, order, csr)
		requireProblem(t, err, "badCSR", "badPublicKey")
	}
	cert := a.finalize(order, key)
	again := w.encode(fields{"csr": base64.RawURLEncoding.EncodeToString(csrFor(t, newKey(t), order.Identifiers))})
	w.refused(w.post(a.message(order.Finalize, again)), "orderNotReady")
	require.Equal(t, []string{spelled(cert.SerialNumber)}, w.list(w.demo.Client, "self/certs"))
}

func TestMaxCertsCountsSignAndACMETogether(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.operate("tenants/tdemo", fields{"max_certs": 2})
	sign := func() error {
		_, err := w.demo.Write(t.Context(), "sign",
			fields{"csr": base64.StdEncoding.EncodeToString(csrFor(t, newKey(t), nil)), "labels": "api"})
		return err
	}
	a := w.account(w.demo.Login, nil)
	open := a.order(api)
	require.NoError(t, sign())
	a.issue(www)

	require.ErrorContains(t, sign(), "max_certs")
	_, err := a.tryFinalize(open, newKey(t))
	require.Contains(t, requireProblem(t, err, "rateLimited"), "max_certs")
	csr := base64.RawURLEncoding.EncodeToString(csrFor(t, newKey(t), open.Identifiers))
	limited := w.post(a.message(open.Finalize, w.encode(fields{"csr": csr})))
	w.refused(limited, "rateLimited")
	require.Equal(t, "3600", limited.header.Get("Retry-After"))
	require.Len(t, w.list(w.demo.Client, "self/certs"), 2)
}

func TestACertificatesOwnKeyRevokesItAndIsThenBarred(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.account(w.demo.Login, nil)
	cert := a.issue(www)
	revokeWith := func(signer issued) error {
		return a.client.RevokeCertificate(t.Context(), acme.Account{}, cert.Certificate, signer.key, acme.ReasonKeyCompromise)
	}
	requireProblem(t, revokeWith(a.issue(www)), "unauthorized")
	requireProblem(t, a.revoke(cert, acme.ReasonCertificateHold), "badRevocationReason")
	require.Equal(t, notRevoked, w.reason(cert.Certificate))

	require.NoError(t, revokeWith(cert))
	require.Equal(t, acme.ReasonKeyCompromise, w.reason(cert.Certificate))
	require.Equal(t, "key_compromise", w.read(w.demo.Client, "self/certs/"+spelled(cert.SerialNumber)).Text("reason"))
	requireProblem(t, a.revoke(cert, acme.ReasonSuperseded), "alreadyRevoked")
	_, err := a.tryFinalize(a.order(www), cert.key)
	requireProblem(t, err, "badCSR", "badPublicKey")
}

// due reports whether the server wants a certificate renewed now. If not, the window must lie late in its life.
func (a *account) due(cert issued) bool {
	a.t.Helper()
	info, err := a.client.GetRenewalInfo(a.t.Context(), cert.Certificate)
	require.NoError(a.t, err)
	require.NotNil(a.t, info.RetryAfter)
	window := info.SuggestedWindow
	if !window.End.After(time.Now()) {
		return true
	}
	require.WithinRange(a.t, window.Start, cert.NotAfter.Add(-lifetime(cert.Certificate)/2), window.End)
	require.True(a.t, window.End.Before(cert.NotAfter))
	return false
}

func (a *account) replace(old issued) issued {
	a.t.Helper()
	id, err := acme.ARIUniqueIdentifier(old.Certificate)
	require.NoError(a.t, err)
	order, err := a.client.NewOrder(a.t.Context(), a.Account, acme.Order{Identifiers: old.order.Identifiers, Replaces: id})
	require.NoError(a.t, err)
	require.Equal(a.t, id, order.Replaces)
	return a.finalize(order, newKey(a.t))
}

func TestRenewalIsDueAfterARevocationOrAChangeOfCA(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.account(w.demo.Login, nil)
	revoked, kept := a.issue(www), a.issue(api)
	require.False(t, a.due(revoked))

	w.write(w.demo.Client, "self/revoke", fields{"serial_number": spelled(revoked.SerialNumber)})
	require.True(t, a.due(revoked))
	require.False(t, a.due(kept))
	require.False(t, a.due(a.replace(revoked)))

	issuer, err := w.site.CA.Sign(w.operate("intermediate/generate/internal", fields{"key_type": "ec"}).Text("csr"))
	require.NoError(t, err)
	require.False(t, a.due(kept))
	w.operate("intermediate/set-signed", fields{"certificate": siteca.PEM(issuer, w.site.CA.Site, w.site.CA.Root)})
	require.True(t, a.due(kept))
	require.Equal(t, kept.Raw, a.download(kept.order.Certificate).Raw, "it must still come with its own chain")

	renewed := a.replace(kept)
	require.NoError(t, renewed.CheckSignatureFrom(issuer))
	require.False(t, a.due(renewed))
	require.NoError(t, a.revoke(kept, acme.ReasonSuperseded))
	require.Equal(t, acme.ReasonSuperseded, w.reason(kept.Certificate))
}

func TestAClientRenewsACertificateThatHasEndedAndBeenDeleted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.operate("tenants/tdemo", fields{"max_certs": 1})
	csr := base64.StdEncoding.EncodeToString(csrFor(t, newKey(t), nil))
	signBriefly := func(label string) *x509.Certificate {
		block, _ := pem.Decode([]byte(w.write(w.demo.Client, "sign", fields{"csr": csr, "labels": label, "ttl": 1}).Text("certificate")))
		leaf, err := x509.ParseCertificate(block.Bytes)
		require.NoError(t, err)
		require.Eventually(t, func() bool { return time.Now().Unix() > leaf.NotAfter.Unix() }, time.Minute, 50*time.Millisecond)
		return leaf
	}
	old := signBriefly("www")
	signBriefly("api")
	require.NotContains(t, w.list(w.demo.Client, "self/certs"), spelled(old.SerialNumber))

	renewed := w.account(w.demo.Login, nil).replace(issued{Certificate: old, order: acme.Order{Identifiers: identifiers(www)}})
	require.Equal(t, []string{www}, renewed.DNSNames)
}
