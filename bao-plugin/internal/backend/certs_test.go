package backend

import (
	"crypto/x509"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openbao/openbao/sdk/v2/helper/consts"
	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
)

// certsMount is a mount of the fixtures, whose clock stands at a time when their certificates are valid.
// testdata/format1-certs.json adds certificates, revocations, a barred key and an imported CRL to format1.json. It never
// changes.
type certsMount struct {
	*backend
	t *testing.T
}

func mountCerts(t *testing.T, state consts.ReplicationState) (certsMount, logical.Storage) {
	storage := &logical.InmemStorage{}
	load(t, storage, "format1.json")
	load(t, storage, "format1-certs.json")
	b := mountAt(t, storage, state, func() time.Time { return time.Unix(1798197430, 0) })
	return certsMount{b, t}, storage
}

// call requires that the answer has the fields that the path describes.
func (m certsMount) call(operation logical.Operation, path string, data map[string]any) map[string]any {
	response, err := m.HandleRequest(m.t.Context(), &logical.Request{Operation: operation, Path: path, Data: data})
	require.NoError(m.t, err)
	require.NoError(m.t, response.Error())
	described := m.Route(path).Operations[operation].Properties().Responses[200][0].Fields
	require.Equal(m.t, slices.Sorted(maps.Keys(described)), slices.Sorted(maps.Keys(response.Data)), path)
	return response.Data
}

func (m certsMount) crl() *x509.RevocationList {
	response, err := m.HandleRequest(m.t.Context(), &logical.Request{Operation: logical.ReadOperation, Path: "crl"})
	require.NoError(m.t, err)
	crl, err := x509.ParseRevocationList(response.Data[logical.HTTPRawBody].([]byte))
	require.NoError(m.t, err)
	return crl
}

func TestStoredCertificatesAndRevocationsOpenAndAnswerAsDescribed(t *testing.T) {
	m, _ := mountCerts(t, 0)
	var got, valid []string
	for _, serial := range m.call(logical.ListOperation, "tenants/tdemo/certs/", nil)["keys"].([]string) {
		cert := m.call(logical.ReadOperation, "tenants/tdemo/certs/"+serial, nil)
		label, _, _ := strings.Cut(cert["names"].([]string)[0], ".")
		got = append(got, label+" "+cert["reason"].(string))
		if cert["state"] == "valid" {
			valid = append(valid, serial)
		}
	}
	require.ElementsMatch(t, []string{"api ", "db ", "db superseded", "leaked key_compromise", "twin key_compromise"}, got)
	require.ElementsMatch(t, valid, m.call(logical.ReadOperation, "tenants/tdemo/expiring", map[string]any{"within": "400d"})["keys"])
	require.Len(t, m.crl().RevokedCertificateEntries, 4)
	require.Equal(t, 101, m.crl().Number.BitLen())

	barred, err := os.ReadFile("testdata/format1-barred.csr")
	require.NoError(t, err)
	for csr, isBarred := range map[string]bool{string(barred): true, catest.CSR(t): false} {
		response, err := m.HandleRequest(t.Context(), &logical.Request{
			Operation: logical.UpdateOperation, Path: "sign/tdemo", Data: map[string]any{"csr": csr, "labels": "new"},
		})
		require.NoError(t, err)
		require.Equal(t, isBarred, response.IsError(), response.Error())
	}
	for _, serial := range valid {
		m.call(logical.UpdateOperation, "revoke", map[string]any{"serial_number": serial, "reason": "key_compromise"})
	}
	require.Len(t, m.crl().RevokedCertificateEntries, 6)
}

func TestOnlyTheActiveNodeFinishesADeletionThatLeftCertificates(t *testing.T) {
	revocations := func(storage logical.Storage) int {
		names, err := storage.List(t.Context(), "revoked/")
		require.NoError(t, err)
		return len(names)
	}
	orphaned := func(state consts.ReplicationState) (certsMount, logical.Storage, int) {
		m, storage := mountCerts(t, state)
		require.NoError(t, storage.Delete(t.Context(), "site/tenants/tdemo"))
		return m, storage, revocations(storage)
	}

	standby, storage, before := orphaned(consts.ReplicationPerformanceStandby)
	require.NoError(t, standby.tidy(t.Context(), nil))
	require.Equal(t, before, revocations(storage))

	ticking, _, _ := orphaned(0)
	require.NoError(t, ticking.tidy(t.Context(), nil))
	require.Len(t, ticking.crl().RevokedCertificateEntries, 6)

	starting, storage, before := orphaned(0)
	require.NoError(t, starting.Initialize(t.Context(), &logical.InitializationRequest{Storage: storage}))
	require.Eventually(t, func() bool { return revocations(storage) > before }, time.Minute, time.Millisecond)
}
