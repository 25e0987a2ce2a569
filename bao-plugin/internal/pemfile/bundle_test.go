package pemfile_test

import (
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

func bundleAndCRL(t testing.TB) (bundle, crl string) {
	issuer := catest.Issuer(t)
	key, err := x509.MarshalPKCS8PrivateKey(catest.Key(t))
	require.NoError(t, err)
	list, err := issuer.SignCRL(&x509.RevocationList{
		Number: big.NewInt(7), ThisUpdate: catest.Now, NextUpdate: catest.Now.AddDate(0, 0, 1),
	})
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})) + issuer.PEM[0],
		string(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: list}))
}

func TestABundleAndACRLReadTheSameHoweverTheyWereSaved(t *testing.T) {
	bundle, crl := bundleAndCRL(t)
	wantKey, wantCerts, err := pemfile.Bundle(bundle)
	require.NoError(t, err)
	for _, lineBreak := range []string{"\r\n", "\r", " ", `\n`, " \n\n\t"} {
		saved := func(text string) string {
			return "\ufeffBag Attributes\n------\n" + strings.ReplaceAll(text, "\n", lineBreak) + "\n# end"
		}
		key, certs, err := pemfile.Bundle(saved(bundle))
		require.NoError(t, err)
		require.Equal(t, wantKey.Public(), key.Public())
		require.Equal(t, wantCerts, certs)
		list, err := pemfile.CRL(saved(crl))
		require.NoError(t, err)
		require.EqualValues(t, 7, list.Number.Int64())
	}
}

func FuzzABundleOrACRLIsReadOrRefusedAndNeverRepeated(f *testing.F) {
	bundle, crl := bundleAndCRL(f)
	f.Add(bundle)
	f.Add(crl)
	f.Fuzz(func(t *testing.T, text string) {
		refused := func(err error) {
			require.ErrorAs(t, err, new(*refusal.Error))
			require.NotRegexp(t, `[A-Za-z0-9+/]{60}`, err.Error())
		}
		if key, certs, err := pemfile.Bundle(text); key == nil || len(certs) == 0 {
			refused(err)
		}
		if list, err := pemfile.CRL(text); list == nil {
			refused(err)
		}
	})
}
