package certs

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/wait"
)

// waitForTheEnd returns once the last second of a certificate has passed.
func waitForTheEnd(t *testing.T, leaf cert) {
	t.Helper()
	require.NoError(t, wait.For(t.Context(), "the certificate to end", func(context.Context) error {
		if time.Now().Unix() <= leaf.Expiration {
			return errors.New("it is valid")
		}
		return nil
	}))
}

func TestRevokedCertificatesKeepTheirPlacesWhileTheyAreOnTheCRL(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	write(t, s.Operator, "tenants/tdemo", fields{"max_certs": 5})
	var last cert
	for range 5 {
		last = sign(t, tenant.Login, fields{"labels": "api", "ttl": 1})
		write(t, tenant.Login, "self/revoke", fields{"serial_number": last.Serial})
	}
	waitForTheEnd(t, last)
	_, csr := newKey(t)
	_, err := tenant.Write(t.Context(), "sign", fields{"labels": "api", "csr": csr})
	require.ErrorContains(t, err, "5 certificates that are unexpired or still on the CRL")
	require.Len(t, fetchCRL(t, s, "crl").RevokedCertificateEntries, 5)
}

func TestAWorkloadRenewsPastItsShareAndKeepsNoMoreThanThat(t *testing.T) {
	t.Parallel()
	s, tenant := newSite(t)
	workload, err := s.NewLogin(t.Context(), "vm", s.TenantPolicy, nil)
	require.NoError(t, err)
	write(t, s.Operator, "tenants/tdemo", fields{"max_certs": 20})
	write(t, s.Operator, "tenants/tdemo/roles/vm", fields{"entity_ids": workload.EntityID, "names": "vm"})
	missed := sign(t, tenant.Login, fields{"labels": "api", "ttl": 1})
	for range 2 {
		sign(t, workload, fields{"labels": "vm", "ttl": 1})
		waitForTheEnd(t, sign(t, workload, fields{"labels": "vm", "ttl": 1}))
	}
	stored, err := tenant.List(t.Context(), "self/certs")
	require.NoError(t, err)
	require.LessOrEqual(t, len(stored), 3)
	require.Contains(t, stored, missed.Serial, "a workload displaces only its own")
}
