// Package jwstest signs ACME requests for tests.
package jwstest

import (
	"crypto"
	"encoding/json"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"
)

// Object is a JSON object.
type Object = map[string]any

// JWK returns the public part of a key, for a header or a payload.
func JWK(key crypto.Signer) jose.JSONWebKey { return jose.JSONWebKey{Key: key.Public()} }

// Sign returns a JWS in flattened JSON, as a host decodes it. A nil payload is that of a POST-as-GET.
func Sign(t testing.TB, algorithm jose.SignatureAlgorithm, key any, header Object, payload any) Object {
	t.Helper()
	options := &jose.SignerOptions{}
	for name, value := range header {
		options.WithHeader(jose.HeaderKey(name), value)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, options)
	require.NoError(t, err)
	text := []byte{}
	if payload != nil {
		text, err = json.Marshal(payload)
		require.NoError(t, err)
	}
	signed, err := signer.Sign(text)
	require.NoError(t, err)
	var envelope Object
	require.NoError(t, json.Unmarshal([]byte(signed.FullSerialize()), &envelope))
	return envelope
}
