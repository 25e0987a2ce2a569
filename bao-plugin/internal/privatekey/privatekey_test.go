package privatekey_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"math/big"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/privatekey"
)

func TestTheShortestKeyIsKnownAsBareBase64(t *testing.T) {
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	require.NoError(t, err)
	require.True(t, privatekey.In("key: "+base64.StdEncoding.EncodeToString(der)))
}

func TestACRLEntryWithASmallSerialIsNoKeyWhenItStartsALine(t *testing.T) {
	list := x509.RevocationList{Number: big.NewInt(1), ThisUpdate: catest.Now, NextUpdate: catest.Now.AddDate(0, 0, 1)}
	for serial := range int64(4) {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, x509.RevocationListEntry{
			SerialNumber: big.NewInt(serial), RevocationTime: catest.Now,
		})
	}
	der, err := catest.Issuer(t).SignCRL(&list)
	require.NoError(t, err)
	crl, err := x509.ParseRevocationList(der)
	require.NoError(t, err)
	for _, entry := range crl.RevokedCertificateEntries {
		require.False(t, privatekey.In(base64.StdEncoding.EncodeToString(slices.Concat(entry.Raw, der))))
	}
}

func TestAMarkerIsKnownInAnyCaseAndAsBase64(t *testing.T) {
	for _, text := range []string{
		"-----BEGIN EC PRIVATE KEY-----", "\xff\ufeff-----end\trsa private key-----", "-----Begin PGP Private Key Block-----",
		"PuTTY-User-Key-File-3: ssh-ed25519", "putty-user-key-file-2: ssh-rsa",
	} {
		require.True(t, privatekey.In(text), text)
		require.True(t, privatekey.In("é"+base64.StdEncoding.EncodeToString([]byte(text))), text)
	}
	require.False(t, privatekey.In("a private key, made with putty-gen"))
}
