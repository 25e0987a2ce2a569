package checkup

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAMirrorThatIsNotKeptUpIsNoticed(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	issuer := &x509.Certificate{
		PublicKey: public, PublicKeyAlgorithm: x509.Ed25519, KeyUsage: x509.KeyUsageCRLSign, SubjectKeyId: []byte{1},
	}
	until := func(left time.Duration) []byte {
		der, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
			Number: big.NewInt(1), ThisUpdate: time.Now().AddDate(0, 0, -7), NextUpdate: time.Now().Add(left),
		}, issuer, private)
		require.NoError(t, err)
		return der
	}
	require.NoError(t, verifyCRL(until(time.Hour), issuer))
	require.ErrorContains(t, verifyCRL(until(-time.Hour), issuer), "ran out")
	require.ErrorContains(t, verifyCRL([]byte("<html>"), issuer), "not a CRL")
}
