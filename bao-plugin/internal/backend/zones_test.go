package backend

import (
	"crypto/x509"
	"slices"
	"testing"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
)

const faultZone = "tenants/" + faultTenant + "/zones/example.org"

// faultZoneLoss gives the tenant a zone and a certificate in it, which the request must take away.
func faultZoneLoss(operation logical.Operation, path string, data map[string]any) func(*faultSite) func() error {
	return func(s *faultSite) func() error {
		s.must(logical.UpdateOperation, "tenants/"+faultTenant, map[string]any{"allowed_zones": "example.org"})
		s.must(logical.UpdateOperation, faultZone, nil)
		csr := catest.CSR(s.t)
		answer := s.must(logical.UpdateOperation, "sign/"+faultTenant, map[string]any{"csr": csr, "zone": "example.org", "labels": "www"})
		cert := &faultCert{tenant: faultTenant, csr: csr, serial: answer.Serial, text: answer.Certificate}
		s.certs = append(s.certs, cert)
		return func() error {
			_, err := s.call(operation, path, data)
			cert.revoked = err == nil
			return err
		}
	}
}

func (s *faultSite) inCRL(serial string) bool {
	return slices.ContainsFunc(s.crl().RevokedCertificateEntries, func(entry x509.RevocationListEntry) bool {
		return profile.Serial(entry.SerialNumber) == serial
	})
}

func TestNoCertificateOutlivesItsZoneWhereverTheWritesStop(t *testing.T) {
	for _, change := range []string{"delete a zone", "take an entry away"} {
		failEachWrite(t, change, func(s *faultSite, send func() error, _ bool) {
			hasZone := func() bool { return len(s.list("tenants/"+faultTenant+"/zones/")) > 0 }
			require.True(s.t, hasZone() || s.inCRL(s.certs[len(s.certs)-1].serial))
			require.NoError(s.t, send())
			require.False(s.t, hasZone())
		})
	}
}

func TestDeletingAZoneRevokesExactlyWhatCanNoLongerBeSigned(t *testing.T) {
	s := newFaultSite(t)
	s.must(logical.UpdateOperation, "tenants/tdemo", map[string]any{
		"allowed_zones": "example.org", "allow_subdomains": true, "allow_apex": true, "allow_wildcards": true,
	})
	zones := []string{"lab.tdemo.example.net", "example.org", "eu.example.org"}
	for _, zone := range zones {
		s.must(logical.UpdateOperation, "tenants/tdemo/zones/"+zone, nil)
	}
	csr, serials := catest.CSR(t), map[string]string{}
	for _, names := range []string{
		"a.lab.tdemo.example.net", "example.org", "*.example.org", "eu.example.org", "*.eu.example.org",
		"www.tdemo.example.net,www.example.org",
	} {
		serials[names] = s.must(logical.UpdateOperation, "sign/tdemo", map[string]any{"csr": csr, "alt_names": names}).Serial
	}
	var counts []int
	for _, zone := range zones {
		s.must(logical.DeleteOperation, "tenants/tdemo/zones/"+zone, nil)
		revoked := 0
		for names, serial := range serials {
			_, err := s.call(logical.UpdateOperation, "sign/tdemo", map[string]any{"csr": csr, "alt_names": names})
			require.Equal(t, err != nil, s.inCRL(serial), "%s without %s", names, zone)
			if err != nil {
				revoked++
			}
		}
		counts = append(counts, revoked)
	}
	require.Equal(t, []int{0, 3, 5}, counts)
}

// testdata/format1-zones.json is what the first release with further zones wrote over format1.json. It never changes.
func TestStoredZonesOpenAndStayTheirTenants(t *testing.T) {
	s := &faultSite{t: t, storage: &faultStorage{}}
	load(t, s.storage, "format1.json")
	s.backend = mount(t, s.storage, 0)
	require.Contains(t, s.must(logical.ReadOperation, "tenants/tdemo", nil).whole, `"max_zones":50`)

	load(t, s.storage, "format1-zones.json")
	s.restart()
	require.JSONEq(t, `{"name": "shop.example.org", "pools": ["default"], "description": "The shop", "metadata": {"owner": "sales"}}`,
		s.must(logical.ReadOperation, "tenants/tdemo/zones/shop.example.org", nil).whole)
	tenant := s.must(logical.ReadOperation, "tenants/tdemo", nil).whole
	require.Contains(t, tenant, `"pool_attributes":{"tier":"gold"}`)
	require.Contains(t, tenant, `"max_zones":5,`)
	require.Equal(t, "old.example.org.", s.listing()["tdemo"].DeletedZones[1].Name.String())

	s.must(logical.UpdateOperation, "tenants/late", map[string]any{"allowed_zones": "example.org"})
	_, err := s.call(logical.UpdateOperation, "tenants/late/zones/example.org", nil)
	require.ErrorContains(t, err, "a zone of tenant tdemo")
}
