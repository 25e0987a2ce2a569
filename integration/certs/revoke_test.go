package certs

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	zx509 "github.com/zmap/zcrypto/x509"
	"github.com/zmap/zlint/v3"
	"github.com/zmap/zlint/v3/lint"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestOpenSSLRefusesACertificateAsSoonAsRevokeReturns(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	_, csr := newKey(t)
	leaf := sign(t, tenant.Login, fields{"labels": "api", "csr": csr})
	require.Contains(t, verify(t, s, leaf), opensslAccepts)
	empty := fetchCRL(t, s, "crl")

	answer := write(t, tenant.Login, "self/revoke", fields{"serial_number": leaf.Serial, "reason": "superseded"})
	require.Contains(t, verify(t, s, leaf), opensslRevoked)
	require.Contains(t, verify(t, s, sign(t, tenant.Login, fields{"labels": "api", "csr": csr})), opensslAccepts)

	crl := fetchCRL(t, s, "issuer/"+answer.Text("issuer_id")+"/crl")
	require.Equal(t, map[string]int{leaf.Serial: 4}, reasons(crl))
	require.Positive(t, crl.Number.Cmp(empty.Number))
	require.Equal(t, answer.Data, write(t, s.Operator, "revoke", fields{"serial_number": leaf.Serial}).Data)
	require.Equal(t, crl.Raw, fetch(t, s, "crl"), "a repeat signs nothing")

	lints, err := lint.GlobalRegistry().Filter(lint.FilterOptions{IncludeSources: lint.SourceList{lint.RFC5280, lint.Community}})
	require.NoError(t, err)
	for _, der := range [][]byte{empty.Raw, crl.Raw} {
		parsed, err := zx509.ParseRevocationList(der)
		require.NoError(t, err)
		results := zlint.LintRevocationListEx(parsed, lints).Results
		require.NotEmpty(t, results)
		for name, result := range results {
			require.LessOrEqual(t, result.Status, lint.Pass, "zlint %s: %s", name, result.Details)
		}
	}
}

func TestAnotherTenantsCertificateIsAsUnknownAsNone(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	theirs := sign(t, stacktest.Onboard(t, s, "other", nil).Login, fields{"labels": "api"})
	answers := func(serial string) [2]string {
		_, readErr := tenant.Read(t.Context(), "self/certs/"+serial)
		require.Equal(t, http.StatusNotFound, stack.Status(readErr))
		_, revokeErr := tenant.Write(t.Context(), "self/revoke", fields{"serial_number": serial})
		require.Equal(t, http.StatusBadRequest, stack.Status(revokeErr))
		return [2]string{strings.ReplaceAll(readErr.Error(), serial, ""), strings.ReplaceAll(revokeErr.Error(), serial, "")}
	}
	require.Equal(t, answers("01"+theirs.Serial[2:]), answers(theirs.Serial))
	for path, status := range map[string]int{
		"self/revoke": http.StatusBadRequest, "revoke": http.StatusForbidden, "as/other/revoke": http.StatusForbidden,
		"tenants/other/revoke": http.StatusForbidden,
	} {
		_, err := tenant.Write(t.Context(), path, fields{"certificate": theirs.PEM})
		require.Equal(t, status, stack.Status(err), path)
	}
	require.Empty(t, reasons(fetchCRL(t, s, "crl")))
}

func TestACompromisedKeyLosesItsCertificatesAndGetsNoMore(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	_, csr := newKey(t)
	api, www := sign(t, tenant.Login, fields{"labels": "api", "csr": csr}), sign(t, tenant.Login, fields{"labels": "www", "csr": csr})
	other := stacktest.Onboard(t, s, "other", nil)
	sign(t, other.Login, fields{"labels": "api", "csr": csr})

	saved := "\ufeffsubject=api\r\n" + strings.ReplaceAll(api.PEM+"\n"+siteca.PEM(s.Issuer), "\n", "\r\n")
	answer := write(t, tenant.Login, "self/revoke", fields{"certificate": saved, "reason": "key_compromise"})
	require.Equal(t, []string{www.Serial}, answer.Strings("also_revoked"))
	require.Equal(t, map[string]int{api.Serial: 1, www.Serial: 1}, reasons(fetchCRL(t, s, "crl")))
	_, err := tenant.Write(t.Context(), "sign", fields{"labels": "db", "csr": csr})
	require.ErrorContains(t, err, "reported as compromised")
	sign(t, other.Login, fields{"labels": "db", "csr": csr})
}

func TestRevokeNamesWhatIsWrongWithItsInput(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	own := sign(t, tenant.Login, fields{"labels": "api"})
	_, stranger := newSite(t)
	foreign := sign(t, stranger.Login, fields{"labels": "api"})
	for _, c := range []struct {
		body  fields
		cause string
	}{
		{nil, "either serial_number or certificate"},
		{fields{"serial_number": own.Serial, "certificate": own.PEM}, "either serial_number or certificate"},
		{fields{"serial_number": "api.tdemo"}, "not a serial number"},
		{fields{"serial_number": "01"}, "no record of certificate 01"},
		{fields{"serial_number": foreign.Serial}, "no record of certificate"},
		{fields{"serial_number": own.Serial, "reason": "certificate_hold"}, "is not offered"},
		{fields{"certificate": foreign.PEM}, "none of the engine's issuers signed it"},
		{fields{"certificate": siteca.PEM(s.Issuer)}, "a CA's certificate"},
		{fields{"certificate": own.PEM + "\n" + foreign.PEM}, "one at a time"},
	} {
		_, err := s.Operator.Write(t.Context(), "revoke", c.body)
		require.ErrorContains(t, err, c.cause)
		require.Equal(t, http.StatusBadRequest, stack.Status(err))
	}
	require.Empty(t, reasons(fetchCRL(t, s, "crl")))
	_, err := tenant.File(t.Context(), "issuer/unknown/crl")
	require.Equal(t, http.StatusNotFound, stack.Status(err))
}

func TestDeletingATenantRevokesAllOfItsCertificatesUnderEveryIssuer(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	other := stacktest.Onboard(t, s, "other", nil)
	early := sign(t, tenant.Login, fields{"labels": "api"})
	retired := read[map[string]any](t, tenant.Login, "self/certs/"+early.Serial)["issuer_id"].(string)
	require.NoError(t, s.Ceremony(t.Context()))
	api, www := sign(t, tenant.Login, fields{"labels": "api"}), sign(t, tenant.Login, fields{"labels": "www"})
	sign(t, other.Login, fields{"labels": "api"})

	require.NoError(t, s.Operator.Delete(t.Context(), "tenants/tdemo"))
	require.Equal(t, map[string]int{api.Serial: 5, www.Serial: 5}, reasons(fetchCRL(t, s, "crl")))
	require.Equal(t, map[string]int{early.Serial: 5}, reasons(fetchCRL(t, s, "issuer/"+retired+"/crl")))

	inherited, err := stacktest.Onboard(t, s, "tdemo", nil).List(t.Context(), "self/certs")
	require.NoError(t, err)
	require.Empty(t, inherited)
}

func TestTakingANetworkAwayRevokesOnlyTheCertificatesThatNameIt(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	write(t, s.Operator, "tenants/tdemo", fields{"networks": "192.0.2.0/24", "allow_ip_sans": true, "allow_wildcards": true})
	lost := sign(t, tenant.Login, fields{"labels": "api", "ip_sans": "192.0.2.5,10.20.129.5"})
	sign(t, tenant.Login, fields{"labels": "*", "ip_sans": "10.20.129.6"})

	_, err := s.Operator.Write(t.Context(), "tenants/tdemo", fields{"networks": ""})
	require.ErrorContains(t, err, "force=true")
	write(t, s.Operator, "tenants/tdemo", fields{"allow_ip_sans": false, "allow_wildcards": false})
	require.Empty(t, reasons(fetchCRL(t, s, "crl")))

	write(t, s.Operator, "tenants/tdemo", fields{"networks": "", "force": true})
	require.Equal(t, map[string]int{lost.Serial: 9}, reasons(fetchCRL(t, s, "crl")))
}
