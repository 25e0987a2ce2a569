package certificate

import (
	"crypto/ed25519"
	"crypto/x509"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/pemtext"
)

func testCSR(t testing.TB) string {
	der, err := x509.CreateCertificateRequest(nil, &x509.CertificateRequest{}, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	require.NoError(t, err)
	return pemtext.Encode("CERTIFICATE REQUEST", der)
}

func TestWhatIsNotOneRequestIsRefusedByItsCause(t *testing.T) {
	csr := testCSR(t)
	for cause, text := range map[string]string{
		"holds a private key":       csr + "-----begin ec private key-----\nAAAA",
		"is not PEM":                "api.csr",
		"holds 2 PEM blocks":        csr + csr,
		"has no END line":           csr[:100],
		"not a certificate request": pemtext.Encode("CERTIFICATE", []byte{0x30, 0}),
		"of at most":                csr + strings.Repeat(" ", maxCSRBytes),
	} {
		_, err := parseCSR(text)
		require.ErrorContains(t, err, cause)
	}
}

func TestATenantInAnIDIsToldFromTheSerialNumber(t *testing.T) {
	for _, serial := range []string{strings.Repeat("db:", 19) + "01", strings.Repeat("db", 20)} {
		for id, want := range map[string]string{serial: "", "db:" + serial: "db"} {
			tenant, rest := splitID(id)
			require.Equal(t, []string{want, serial}, []string{tenant, rest})
		}
	}
}

func FuzzParseCSR(f *testing.F) {
	f.Add(testCSR(f))
	f.Add("\ufeffRequest:\r\n" + strings.ReplaceAll(testCSR(f), "\n", "\r\n"))
	f.Fuzz(func(t *testing.T, text string) {
		request, err := parseCSR(text)
		if err != nil {
			return
		}
		again, err := parseCSR(pemtext.Encode("CERTIFICATE REQUEST", request.Raw))
		require.NoError(t, err)
		require.Equal(t, keyDigest(request.RawSubjectPublicKeyInfo), keyDigest(again.RawSubjectPublicKeyInfo))
	})
}
