package certs

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestRevocationsThatARestoreLostHoldOnceTheLastCRLIsMerged(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), stacktest.Site(t, stacktest.OwnHost(t))
	tenant := stacktest.Onboard(t, s, "tdemo", nil)
	request := func(label string) fields {
		_, csr := newKey(t)
		return fields{"labels": label, "csr": csr}
	}
	supersededRequest, stolenRequest := request("superseded"), request("stolen")
	superseded, stolen := sign(t, tenant.Login, supersededRequest), sign(t, tenant.Login, stolenRequest)
	untouched := sign(t, tenant.Login, request("untouched"))
	var snapshot bytes.Buffer
	require.NoError(t, s.Host.Root.API.Sys().RaftSnapshotWithContext(ctx, &snapshot))

	forgotten := sign(t, tenant.Login, request("forgotten"))
	write(t, tenant.Login, "self/revoke", fields{"serial_number": superseded.Serial, "reason": "superseded"})
	write(t, tenant.Login, "self/revoke", fields{"serial_number": stolen.Serial, "reason": "key_compromise"})
	write(t, tenant.Login, "self/revoke", fields{"serial_number": forgotten.Serial})
	published := fetchCRL(t, s, "crl")

	require.NoError(t, s.Host.Root.API.Sys().RaftSnapshotRestoreWithContext(ctx, &snapshot, false))
	stacktest.Eventually(t, "the restore", func() error {
		_, err := tenant.Read(ctx, "self/certs/"+forgotten.Serial)
		if stack.Status(err) != http.StatusNotFound {
			return errors.Join(err, errors.New("the later certificate is not gone"))
		}
		_, err = tenant.Read(ctx, "self/certs/"+untouched.Serial)
		return err
	})
	require.Contains(t, verify(t, s, superseded), opensslAccepts)

	for _, added := range []string{"3", "0"} {
		answer := write(t, s.Operator, "crl/merge", fields{"crl": encode("X509 CRL", published.Raw)})
		require.Equal(t, added, fmt.Sprint(answer.Data["added"]))
	}
	require.NoError(t, s.Host.Restart(ctx))
	for _, leaf := range []cert{superseded, stolen, forgotten} {
		require.Contains(t, verify(t, s, leaf), opensslRevoked)
	}
	require.Contains(t, verify(t, s, untouched), opensslAccepts)
	merged := fetchCRL(t, s, "crl")
	require.Equal(t, published.RevokedCertificateEntries, merged.RevokedCertificateEntries)
	require.Positive(t, merged.Number.Cmp(published.Number))

	status, err := tenant.Read(ctx, "self/certs/"+superseded.Serial)
	require.NoError(t, err)
	require.Equal(t, []string{"revoked", "superseded"}, []string{status.Text("state"), status.Text("reason")})
	require.Contains(t, verify(t, s, sign(t, tenant.Login, supersededRequest)), opensslAccepts)
	_, err = tenant.Write(ctx, "sign", stolenRequest)
	require.ErrorContains(t, err, "reported as compromised")
}

func TestOnlyTheOperatorMergesAndOnlyTheCRLOfOneOfTheMountsIssuers(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), stacktest.Site(t, stacktest.SharedHost(t))
	earlier := fetchCRL(t, s, "crl").Raw
	issuers, err := s.Operator.List(ctx, "issuers")
	require.NoError(t, err)
	require.NoError(t, s.Ceremony(ctx))
	good := fields{"crl": encode("X509 CRL", earlier)}
	require.Equal(t, issuers[0], write(t, s.Operator, "crl/merge", good).Text("issuer_id"))

	anonymous, err := s.Client("")
	require.NoError(t, err)
	for _, client := range []*stack.Client{anonymous, stacktest.Onboard(t, s, "tdemo", nil).Client, s.DNS.Client} {
		_, err := client.Write(ctx, "crl/merge", good)
		require.Equal(t, http.StatusForbidden, stack.Status(err))
	}

	damaged := bytes.Clone(earlier)
	damaged[len(damaged)-1] ^= 1
	namesake := fetchCRL(t, stacktest.Site(t, s.Host), "crl").Raw
	for text, cause := range map[string]string{
		encode("X509 CRL", damaged):  "no issuer of this mount signed",
		encode("X509 CRL", namesake): "no issuer of this mount signed",
		"":                           "is empty",
	} {
		_, err := s.Operator.Write(ctx, "crl/merge", fields{"crl": text})
		require.ErrorContains(t, err, cause)
		require.Equal(t, http.StatusBadRequest, stack.Status(err))
	}
}
