package rootca

import (
	"crypto/x509"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

func newRoot(t testing.TB, now time.Time) *Root {
	limits := Limits{Domains: []string{"example.net"}, Networks: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}
	root, err := New("Example", "Mobile", limits, now)
	require.NoError(t, err)
	return root
}

func TestAnOldRootSignsOnlyUpToItsOwnEnd(t *testing.T) {
	root := newRoot(t, time.Now().AddDate(-15, 0, 0))
	key, err := keypair.Generate(keypair.EC)
	require.NoError(t, err)
	csr, err := key.CSR([]string{"engine"}, nil)
	require.NoError(t, err)
	chain, err := root.Sign(pemtext.Encode("CERTIFICATE REQUEST", csr), api.UsageClient, time.Now())
	require.NoError(t, err)
	certificates, err := pemtext.Certificates(chain)
	require.NoError(t, err)
	engine := certificates[0]
	assert.Equal(t, root.Certificate.NotAfter, engine.NotAfter)
	assert.Equal(t, []string{"example.net"}, engine.PermittedDNSDomains)
	assert.Equal(t, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, engine.ExtKeyUsage)
	assert.NoError(t, engine.CheckSignatureFrom(root.Certificate))
}

func FuzzParseTakesOnlyARootWithItsOwnKey(f *testing.F) {
	root, other := newRoot(f, time.Now()), newRoot(f, time.Now())
	for _, seed := range []string{root.PEM(), root.key.PEM, root.key.PEM + keypair.Encode(other.Certificate), root.PEM()[:400]} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(text)
		if err == nil {
			assert.True(t, parsed.key.CertifiedBy(parsed.Certificate))
			assert.NoError(t, parsed.Certificate.CheckSignatureFrom(parsed.Certificate))
		}
	})
}
