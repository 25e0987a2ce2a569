package certificates

import (
	"context"
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/storetest"
)

const day = 24 * time.Hour

// world is an inventory with one tenant, and a clock that a test sets.
type world struct {
	*Inventory
	t       *testing.T
	storage *storetest.Storage
	clock   time.Time
	config  site.Config
	tenant  site.Tenant
	issuer  *ca.Issuer
	csr     string
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, storage: &storetest.Storage{}, clock: catest.Now, issuer: catest.Issuer(t), csr: catest.CSR(t)}
	w.config, w.tenant = catest.Site(t)
	w.restart()
	return w
}

func (w *world) restart() { w.Inventory = New(w.storage, func() time.Time { return w.clock }) }

// ask uses the world's key unless the input has one.
func (w *world) ask(in profile.Input) (*x509.Certificate, error) {
	if in.CSR == "" {
		in.CSR = w.csr
	}
	request, err := profile.Validate(in, w.config, w.tenant, w.issuer)
	if err != nil {
		return nil, err
	}
	cert, _, err := w.obtain(w.t.Context(), request, site.Requester{})
	if err != nil {
		return nil, err
	}
	return cert.X509, nil
}

// sign issues a new certificate, a moment after the last.
func (w *world) sign(label string, ttl time.Duration) *x509.Certificate {
	w.clock = w.clock.Add(time.Microsecond)
	leaf, err := w.ask(profile.Input{Labels: []string{label}, TTL: ttl, Force: true})
	require.NoError(w.t, err)
	return leaf
}

func (w *world) revokeRequest(leaf *x509.Certificate, reason revocation.Reason) RevokeRequest {
	return RevokeRequest{Leaf: leaf, Issuer: w.issuer.ID, Reason: reason, Tenant: &w.tenant.ID}
}

func (w *world) mustRevoke(leaf *x509.Certificate, reason revocation.Reason) RevokeResult {
	result, err := w.Revoke(w.t.Context(), w.revokeRequest(leaf, reason))
	require.NoError(w.t, err)
	return result
}

func (w *world) tidy() { require.NoError(w.t, w.Tidy(w.t.Context(), w.issuer)) }

// stored counts the records under a prefix.
func (w *world) stored(prefix string) (count int) {
	for key := range w.storage.Snapshot() {
		if strings.HasPrefix(key, prefix) {
			count++
		}
	}
	return count
}

func (w *world) crlEntries() int {
	der, err := w.revocations.CRL(w.t.Context(), w.issuer)
	require.NoError(w.t, err)
	crl, err := x509.ParseRevocationList(der)
	require.NoError(w.t, err)
	return len(crl.RevokedCertificateEntries)
}

func (w *world) status(leaf *x509.Certificate) Status {
	status, err := w.Get(w.t.Context(), w.tenant.ID, serial(leaf))
	require.NoError(w.t, err)
	return status
}

func (w *world) summary() Summary {
	summaries, err := w.Summaries(w.t.Context())
	require.NoError(w.t, err)
	return summaries[w.tenant.ID]
}

// requireDue requires that exactly these need renewing, in this order, and that the summary agrees.
func (w *world) requireDue(leaves ...*x509.Certificate) {
	w.t.Helper()
	due, err := w.Expiring(w.t.Context(), w.tenant.ID, 1000*day, Page{})
	require.NoError(w.t, err)
	require.Len(w.t, due, len(leaves))
	var soonest int64
	for i, leaf := range leaves {
		require.Equal(w.t, serial(leaf), serial(due[i].Leaf))
		soonest = leaves[0].NotAfter.Unix()
	}
	require.Equal(w.t, soonest, w.summary().Soonest)
}

func serial(leaf *x509.Certificate) revocation.Serial { return revocation.SerialOf(leaf.SerialNumber) }

func existing(tenants ...*site.Tenant) func(context.Context) ([]*site.Tenant, error) {
	return func(context.Context) ([]*site.Tenant, error) { return tenants, nil }
}
