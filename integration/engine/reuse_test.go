package engine

import (
	"crypto/x509"
	"errors"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// together makes count calls at once.
func together(count int, call func(i int) (*stack.Response, error)) ([]*stack.Response, []error) {
	responses, errs := make([]*stack.Response, count), make([]error, count)
	var calls sync.WaitGroup
	for i := range count {
		calls.Go(func() { responses[i], errs[i] = call(i) })
	}
	calls.Wait()
	return responses, errs
}

func TestOnlyTheSameRequestGetsTheSameCertificate(t *testing.T) {
	t.Parallel()
	s, tenant := signingSite(t)
	key := newKey(t)
	base := fields{"csr": csrFrom(t, key, &x509.CertificateRequest{}), "labels": "api,www,db"}
	with := func(changes fields) signed {
		body := maps.Clone(base)
		maps.Copy(body, changes)
		return sign(t, tenant, body)
	}
	first := with(nil)
	require.False(t, first.Reused)

	for _, same := range []fields{nil, {"labels": "API,db,www,db"}, {"csr": csrFrom(t, key, greedy("x.example.org"))}, {"ttl": "8760h"}} {
		again := with(same)
		require.True(t, again.Reused, same)
		require.Equal(t, first.Certificate, again.Certificate, same)
		require.Equal(t, first.RenewAt, again.RenewAt, same)
	}
	require.Equal(t, first.Serial, write(t, s.Operator, "sign/tdemo", base).Text("serial_number"))

	for _, other := range []fields{{"csr": newCSR(t)}, {"labels": "www,api,db"}, {"labels": "api,www"}, {"ttl": "24h"}} {
		require.NotEqual(t, first.Serial, with(other).Serial, other)
	}
	forced := with(fields{"force": true})
	require.NotEqual(t, first.Serial, forced.Serial)
	require.Equal(t, forced.Serial, with(nil).Serial)

	write(t, s.Operator, "config", fields{"organization": "Renamed"})
	require.Equal(t, []string{"Renamed"}, with(nil).leaf.Subject.Organization)
}

func TestEqualRequestsThatArriveTogetherGetOneCertificate(t *testing.T) {
	t.Parallel()
	_, tenant := signingSite(t)
	body := fields{"csr": newCSR(t), "labels": "api"}
	responses, errs := together(24, func(int) (*stack.Response, error) { return tenant.Write(t.Context(), "sign", body) })
	require.NoError(t, errors.Join(errs...))
	fresh := 0
	for _, response := range responses {
		require.Equal(t, responses[0].Text("certificate"), response.Text("certificate"))
		if !parseSigned(t, response).Reused {
			fresh++
		}
	}
	require.Equal(t, 1, fresh)
}

func TestACertificateIsReplacedFromRenewAt(t *testing.T) {
	t.Parallel()
	_, tenant := signingSite(t)
	body := fields{"csr": newCSR(t), "labels": "api", "ttl": 3}
	first := sign(t, tenant, body)
	stacktest.Eventually(t, "renew_at", func() error {
		if time.Now().Unix() < first.RenewAt {
			return errors.New("not yet")
		}
		return nil
	})
	require.NotEqual(t, first.Serial, sign(t, tenant, body).Serial)
}

func TestATenantMadeAgainInheritsNoKeyOrCertificate(t *testing.T) {
	t.Parallel()
	s, old := signingSite(t)
	body := fields{"csr": newCSR(t), "labels": "api"}
	first := sign(t, old, body)
	require.NoError(t, s.Operator.Delete(t.Context(), "tenants/tdemo"))
	again := stacktest.Onboard(t, s, "tdemo", nil)
	require.NotEqual(t, old.Key.Secret, again.Key.Secret)
	require.NotEqual(t, first.Serial, sign(t, again, body).Serial)
	forbidden(t, old.Login, "sign", body)
}

func TestWhatWasReturnedSurvivesSIGKILL(t *testing.T) {
	t.Parallel()
	s := stacktest.Site(t, stacktest.OwnHost(t))
	tenant := stacktest.Onboard(t, s, "tdemo", fields{"index": 1})
	body := fields{"csr": newCSR(t), "labels": "api"}
	sign(t, tenant, body)
	newest := sign(t, tenant, fields{"csr": body["csr"], "labels": "api", "force": true})
	before := poll(t, s, "default", "")

	require.NoError(t, s.Host.Restart(t.Context()))

	require.Equal(t, newest.Certificate, sign(t, tenant, body).Certificate)
	require.Equal(t, tenant.Key.Secret, read(t, tenant.Login, "self/keys/default").Text("secret"))
	refused(t, s.Operator, "tenants/other", fields{"index": 1}, "belongs to tenant tdemo")
	after := poll(t, s, "default", before.Version)
	require.Equal(t, before.Version, after.Version)
	require.Empty(t, after.Reset)
	require.Equal(t, before.Tenants, poll(t, s, "default", "").Tenants)
}
