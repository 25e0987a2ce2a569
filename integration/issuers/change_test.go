package issuers

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func ceremony(t *testing.T, s *stack.Site, edits ...siteca.Edit) fields {
	t.Helper()
	cert, err := s.CA.Sign(write(t, s.Operator, "intermediate/generate/internal", fields{"key_type": "ec"}).Text("csr"), edits...)
	require.NoError(t, err)
	return fields{"certificate": siteca.PEM(cert, s.CA.Site)}
}

// issuers returns whether each issuer on a page of the list is active.
func issuers(t *testing.T, s *stack.Site, query ...[2]string) map[string]bool {
	t.Helper()
	response, err := s.Operator.Read(t.Context(), "issuers", append(query, [2]string{"list", "true"})...)
	require.NoError(t, err)
	page, err := stack.Decode[struct {
		Info map[string]struct{ Active bool } `json:"key_info"`
	}](response)
	require.NoError(t, err)
	require.Len(t, page.Info, len(response.Strings("keys")))
	active := map[string]bool{}
	for _, id := range response.Strings("keys") {
		active[id] = page.Info[id].Active
	}
	return active
}

func TestLeavesNameTheirOwnIssuersFilesOrTheMirrors(t *testing.T) {
	t.Parallel()
	s := stacktest.Site(t, stacktest.SharedHost(t))
	tenant, csr := stacktest.Onboard(t, s, "tdemo", nil), newCSR(t)
	ids, err := s.Operator.List(t.Context(), "issuers")
	require.NoError(t, err)
	own := mountURL(s) + "/issuer/" + ids[0]

	for _, step := range []struct {
		change   fields
		warnings int
		want     []string
	}{
		{fields{}, 0, nil},
		{fields{"base_url": mountURL(s) + "/"}, 0, []string{own + "/crl", own + "/der"}},
		{fields{"crl_url": "http://pki.example.net/{{issuer_id}}.crl"}, 0, []string{
			"http://pki.example.net/" + ids[0] + ".crl", own + "/der",
		}},
		{fields{"crl_url": "", "issuer_url": "http://pki.example.net/ca.cer"}, 1, []string{own + "/crl", "http://pki.example.net/ca.cer"}},
		{fields{"base_url": ""}, 1, []string{"http://pki.example.net/ca.cer"}},
	} {
		require.Len(t, write(t, s.Operator, "config", step.change).Warnings, step.warnings)
		leaf, _ := sign(t, tenant, csr, "api")
		require.Equal(t, step.want, slices.Concat(leaf.CRLDistributionPoints, leaf.IssuingCertificateURL))
	}
	require.Contains(t, refusal(t, s.Operator, "config", fields{"base_url": "bao.example.net"}), "base_url: this is not a whole URL")

	require.Equal(t, siteca.PEM(s.Issuer), string(get(t, s, "", own+"/pem").body))
	for url, status := range map[string]int{own: http.StatusForbidden, own + "0/der": http.StatusNotFound} {
		require.Equal(t, status, get(t, s, "", url).status, url)
	}
}

func TestTheCAChangesUnderLoadAndEachIssuerKeepsItsOwnCRL(t *testing.T) {
	t.Parallel()
	s := stacktest.Site(t, stacktest.SharedHost(t))
	write(t, s.Operator, "config", fields{"base_url": mountURL(s)})
	tenant, csr := stacktest.Onboard(t, s, "tdemo", nil), newCSR(t)
	kept, _ := sign(t, tenant, csr, "api")
	leaked, leakedSerial := sign(t, tenant, csr, "leaked")

	var answers [3][]*stack.Response
	var failures [3]error
	var count atomic.Int64
	var signers sync.WaitGroup
	running, stop := context.WithCancel(t.Context())
	for i := range answers {
		signers.Go(func() {
			for running.Err() == nil && failures[i] == nil {
				var answer *stack.Response
				answer, failures[i] = tenant.Write(t.Context(), "sign", fields{"csr": csr, "labels": fmt.Sprint("load", i), "force": true})
				answers[i] = append(answers[i], answer)
				count.Add(1)
			}
		})
	}
	keepSigning := func() {
		want := count.Load() + 10
		stacktest.Eventually(t, "ten more certificates", func() error {
			if count.Load() < want {
				return errors.New("not yet")
			}
			return nil
		})
	}
	keepSigning()
	chain := ceremony(t, s)
	keepSigning()
	newID := write(t, s.Operator, "intermediate/set-signed", chain).Text("issuer_id")
	keepSigning()
	stop()
	signers.Wait()
	require.NoError(t, errors.Join(failures[:]...))
	seen := map[string]bool{}
	for _, answer := range slices.Concat(answers[:]...) {
		pool := x509.NewCertPool()
		for _, text := range answer.Strings("ca_chain") {
			pool.AppendCertsFromPEM([]byte(text))
		}
		_, err := certificate(t, answer).Verify(x509.VerifyOptions{Roots: s.CA.Roots(), Intermediates: pool})
		require.NoError(t, err)
		seen[answer.Text("issuing_ca")] = true
	}
	require.Len(t, seen, 2)

	renewed, _ := sign(t, tenant, csr, "api")
	require.NotEqual(t, kept.AuthorityKeyId, renewed.AuthorityKeyId, "reuse ends with the old CA")
	dropped, droppedSerial := sign(t, tenant, csr, "dropped")
	write(t, tenant.Login, "self/revoke", fields{"serial_number": leakedSerial})
	write(t, tenant.Login, "self/revoke", fields{"serial_number": droppedSerial})
	old, current := follow(t, s, kept), follow(t, s, renewed)
	require.Equal(t, old.issuer.RawSubject, current.issuer.RawSubject)
	require.Len(t, old.crl.RevokedCertificateEntries, 1)
	require.Len(t, current.crl.RevokedCertificateEntries, 1)
	for leaf, want := range map[*x509.Certificate]string{kept: valid, leaked: revoked, renewed: valid, dropped: revoked} {
		require.Contains(t, verdict(t, s.CA, leaf, follow(t, s, leaf)), want)
		require.Contains(t, verdict(t, s.CA, leaf, old, current), want)
		require.Contains(t, verdict(t, s.CA, leaf, current, old), want)
	}

	ids, err := s.Operator.List(t.Context(), "issuers")
	require.NoError(t, err)
	require.Len(t, ids, 2)
	require.Equal(t, map[string]bool{ids[0]: ids[0] == newID}, issuers(t, s, [2]string{"limit", "1"}))
	require.Equal(t, map[string]bool{ids[1]: ids[1] == newID}, issuers(t, s, [2]string{"after", ids[0]}))
	read, err := s.Operator.Read(t.Context(), "issuer/"+newID)
	require.NoError(t, err)
	require.Equal(t, current.issuer, certificate(t, read))
	require.Equal(t, renewed.CRLDistributionPoints[0], read.Text("crl_url"))
}

func TestANewCAThatClientsCouldTakeForTheOldOneIsRefused(t *testing.T) {
	t.Parallel()
	s := stacktest.Site(t, stacktest.SharedHost(t))
	twin := ceremony(t, s, func(c *x509.Certificate) { c.SubjectKeyId = s.Issuer.SubjectKeyId })
	require.Contains(t, refusal(t, s.Operator, "intermediate/set-signed", twin), "subjectKeyIdentifier=hash")
}
