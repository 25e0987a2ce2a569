package certificates

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/pemtext"
)

func pastedRequestAndKey(t testing.TB) (csrDER, keyDER []byte) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	csrDER, err = x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: "Web server"}, DNSNames: []string{"www.t.example.net"}, IPAddresses: []net.IP{{10, 0, 0, 5}},
	}, key)
	require.NoError(t, err)
	keyDER, err = x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return csrDER, keyDER
}

func TestAPastedRequestIsReadHoweverItWasSaved(t *testing.T) {
	der, _ := pastedRequestAndKey(t)
	clean := pemtext.Encode("CERTIFICATE REQUEST", der)
	for _, text := range []string{
		clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "Here it is:\n\n" + clean + "Regards",
		pemtext.Encode("NEW CERTIFICATE REQUEST", der), base64.StdEncoding.EncodeToString(der),
	} {
		csr, err := ParseCSR(text)
		require.NoError(t, err)
		request, err := SignRequest(api.Tenant{Zone: "t.example.net"}, csr.Raw, NamesIn(csr))
		require.NoError(t, err)
		require.Equal(t, api.SignRequest{CSR: clean, Zone: "t.example.net", Labels: []string{"www"}, IPSANs: []string{"10.0.0.5"}}, request)
	}
}

func TestAPastedPrivateKeyIsRefusedAndNotRepeated(t *testing.T) {
	der, keyDER := pastedRequestAndKey(t)
	key, bare := pemtext.Encode("PRIVATE KEY", keyDER), base64.StdEncoding.EncodeToString(keyDER)
	for _, text := range []string{key, pemtext.Encode("CERTIFICATE REQUEST", der) + key, key[30:], bare} {
		_, err := ParseCSR(text)
		require.Error(t, err)
		require.NotContains(t, err.Error(), bare[64:80])
	}
}

func FuzzParseCSR(f *testing.F) {
	der, keyDER := pastedRequestAndKey(f)
	f.Add(pemtext.Encode("CERTIFICATE REQUEST", der))
	f.Add(pemtext.Encode("PRIVATE KEY", keyDER))
	f.Fuzz(func(t *testing.T, text string) {
		csr, err := ParseCSR(text)
		if err != nil {
			return
		}
		again, err := ParseCSR(pemtext.Encode("CERTIFICATE REQUEST", csr.Raw))
		require.NoError(t, err)
		require.Equal(t, csr.Raw, again.Raw)
	})
}
