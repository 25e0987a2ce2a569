package clienttrust

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/pemtext"
)

func TestACRLThatNothingRefreshesIsReportedDaysBeforeItRunsOut(t *testing.T) {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	now, dir := time.Now(), t.TempDir()
	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: now, NextUpdate: now.AddDate(0, 0, 7)}
	ca := &x509.Certificate{KeyUsage: x509.KeyUsageCRLSign, SubjectKeyId: []byte{1}}
	der, err := x509.CreateRevocationList(rand.Reader, list, ca, key)
	require.NoError(t, err)

	require.NoError(t, files{CRLFile: pemtext.Encode(crlLabel, der)}.write(dir))
	require.NoError(t, checkCRLs(dir, now.AddDate(0, 0, 1)))
	require.ErrorContains(t, checkCRLs(dir, now.AddDate(0, 0, 3)), "admits nobody after")
	require.NoError(t, files{CRLFile: ""}.write(dir))
	require.ErrorContains(t, checkCRLs(dir, now), "no CRL")
}
