package acme

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"maps"
	"math/big"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/jwstest"
)

const testURL = "https://bao.example.net/v1/tenant-pki/acme/new-account"

type object = jwstest.Object

func kindOf(t *testing.T, err error) Kind {
	t.Helper()
	var problem *Problem
	require.ErrorAs(t, err, &problem)
	return problem.Type
}

func open(envelope Envelope, nonces *Nonces) (Payload, error) {
	jws, err := ParseRequest(envelope, testURL, nonces)
	if err != nil {
		return nil, err
	}
	return jws.VerifyOwn()
}

func TestEachOfferedAlgorithmVerifiesAndItsKeyCanBeStored(t *testing.T) {
	keys := map[jose.SignatureAlgorithm]crypto.Signer{jose.ES256: catest.Key(t)}
	keys[jose.ES384], _ = ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	keys[jose.ES512], _ = ecdsa.GenerateKey(elliptic.P521(), rand.Reader)
	keys[jose.RS256], _ = rsa.GenerateKey(rand.Reader, 2048)
	_, keys[jose.EdDSA], _ = ed25519.GenerateKey(rand.Reader)
	var nonces Nonces
	for _, algorithm := range signatureAlgorithms {
		header := object{"url": testURL, "nonce": nonces.New(), "jwk": jwstest.JWK(keys[algorithm])}
		jws, err := ParseRequest(jwstest.Sign(t, algorithm, keys[algorithm], header, nil), testURL, &nonces)
		require.NoError(t, err, algorithm)
		text, err := json.Marshal(jws.Key)
		require.NoError(t, err)
		var stored Key
		require.NoError(t, json.Unmarshal(text, &stored))
		payload, err := jws.Verify(stored)
		require.NoError(t, err, algorithm)
		require.True(t, payload.IsGet())
	}
}

func TestEachBadRequestGetsItsProblem(t *testing.T) {
	key := catest.Key(t)
	small := jose.JSONWebKey{Key: &rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), 1023), E: 65537}}
	var nonces Nonces
	for name, c := range map[string]struct {
		header, envelope object
		want             Kind
	}{
		"alg none":           {header: object{"alg": "none"}, want: BadSignatureAlgorithm},
		"a MAC":              {header: object{"alg": "HS256"}, want: BadSignatureAlgorithm},
		"another curve's":    {header: object{"alg": "ES384"}, want: Malformed},
		"another URL":        {header: object{"url": testURL + "/"}, want: Unauthorized},
		"no URL":             {header: object{"url": ""}, want: Malformed},
		"kid and jwk":        {header: object{"kid": "a"}, want: Malformed},
		"crit":               {header: object{"crit": []string{"b64"}}, want: Malformed},
		"no nonce":           {header: object{"nonce": ""}, want: BadNonce},
		"another's nonce":    {header: object{"nonce": new(Nonces).New()}, want: BadNonce},
		"a nonce of text":    {header: object{"nonce": "a b"}, want: Malformed},
		"a small key":        {header: object{"jwk": small}, want: BadPublicKey},
		"a private key":      {header: object{"jwk": jose.JSONWebKey{Key: key}}, want: BadPublicKey},
		"another key":        {header: object{"jwk": jwstest.JWK(catest.Key(t))}, want: Malformed},
		"a changed payload":  {envelope: object{"payload": "e30g"}, want: Malformed},
		"a dropped payload":  {envelope: object{"payload": ""}, want: Malformed},
		"a null payload":     {envelope: object{"payload": nil}, want: Malformed},
		"a huge payload":     {envelope: object{"payload": strings.Repeat("A", maxJWS)}, want: Malformed},
		"unprotected header": {envelope: object{"header": object{}}, want: Malformed},
	} {
		header := object{"url": testURL, "nonce": nonces.New(), "jwk": jwstest.JWK(key)}
		maps.Copy(header, c.header)
		envelope := jwstest.Sign(t, jose.ES256, key, header, object{})
		maps.Copy(envelope, c.envelope)
		_, err := open(envelope, &nonces)
		require.Error(t, err, name)
		require.Equal(t, c.want, kindOf(t, err), name)
	}
}

func TestANonceWorksOnceAndOnlyWithinTheWindow(t *testing.T) {
	var nonces Nonces
	old, kept := nonces.New(), nonces.New()
	nonces.next = nonceWindow
	last := nonces.New() // It takes the oldest one's bit.
	require.Error(t, nonces.Redeem(old))
	for _, nonce := range []string{kept, last} {
		require.NoError(t, nonces.Redeem(nonce))
		require.Equal(t, BadNonce, kindOf(t, nonces.Redeem(nonce)))
	}
}

func TestEachBadOrderGetsItsProblem(t *testing.T) {
	const name = `{"type":"dns","value":"a.example.net"}`
	for payload, want := range map[string]Kind{
		``: Malformed, `null`: Malformed, `{}`: Malformed,
		`{"identifiers":[` + strings.Repeat(name+",", maxIdentifiers) + name + `]}`: Malformed,
		`{"identifiers":[` + name + `],"notAfter":"2030-01-01T00:00:00Z"}`:          Malformed,
		`{"identifiers":[{"type":"email","value":"a@example.net"}]}`:                UnsupportedIdentifier,
		`{"identifiers":[{"type":"dns","value":"a*.example.net"}]}`:                 RejectedIdentifier,
		`{"identifiers":[{"type":"ip","value":"010.0.0.1"}]}`:                       RejectedIdentifier,
	} {
		_, err := Payload(payload).Order()
		require.Equal(t, want, kindOf(t, err), payload)
	}
	request, err := Payload(`{"identifiers":[{"type":"dns","value":"A.Example.net"},` + name +
		`,{"type":"ip","value":"2001:DB8:0::1"}]}`).Order()
	require.NoError(t, err)
	require.Equal(t, []Identifier{{DNS, "a.example.net"}, {IP, "2001:db8::1"}}, request.Identifiers)
}

func TestTheCertIDOfRFC9773(t *testing.T) {
	id, err := ParseCertID("aYhba4dGQEHhs3uEe6CuLN4ByNQ.AIdlQyE")
	require.NoError(t, err)
	leaf := &x509.Certificate{
		SerialNumber:   big.NewInt(0x87654321),
		AuthorityKeyId: []byte("\x69\x88\x5b\x6b\x87\x46\x40\x41\xe1\xb3\x7b\x84\x7b\xa0\xae\x2c\xde\x01\xc8\xd4"),
	}
	require.True(t, id.Names(leaf))
	leaf.AuthorityKeyId[0]++
	require.False(t, id.Names(leaf))
}

// FuzzRequest changes a signed request. Whatever is accepted must be what was signed, and any refusal is a problem.
func FuzzRequest(f *testing.F) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	seed := jwstest.Sign(f, jose.EdDSA, key, object{"url": testURL, "jwk": jwstest.JWK(key)},
		object{"contact": []string{"mailto:a@example.net"}})
	header, err := base64url.DecodeString(seed["protected"].(string))
	require.NoError(f, err)
	f.Add(header, seed["payload"].(string), seed["signature"].(string))
	f.Add([]byte(`{"alg":"RS256","kid":"a","nonce":"AA","url":"`+testURL+`"}`), "", "AA")
	var nonces Nonces
	f.Fuzz(func(t *testing.T, protected []byte, payload, signature string) {
		envelope := Envelope{"protected": base64url.EncodeToString(protected), "payload": payload, "signature": signature}
		_, err := ParseRequest(envelope, testURL, &nonces)
		kindOf(t, err) // No nonce was given out.
		jws, err := parseJWS(envelope, testURL, signatureAlgorithms)
		var said Payload
		if err == nil {
			said, err = jws.VerifyOwn()
		}
		if err != nil {
			kindOf(t, err)
		} else if jws.Key.Is(key.Public()) {
			require.Equal(t, header, protected)
			require.Equal(t, seed["payload"], base64url.EncodeToString(said))
		}
	})
}

func FuzzPayload(f *testing.F) {
	f.Add(`{"identifiers":[{"type":"dns","value":"*.a.example"},{"type":"ip","value":"::1"}],"replaces":"AA.AA"}`)
	f.Add(`{"contact":["mailto:a@example.net"],"status":"deactivated",` +
		`"externalAccountBinding":{"protected":"e30","payload":"","signature":""}}`)
	f.Add(`{"csr":"MAA","certificate":"MAA","reason":1}`)
	f.Fuzz(func(t *testing.T, text string) {
		p := Payload(text)
		account, accountErr := p.Account()
		_, bindingErr := account.ParseBinding(testURL)
		order, orderErr := p.Order()
		_, idErr := ParseCertID(order.Replaces)
		_, csrErr := p.Finalize(order.Identifiers, Key{})
		_, keyErr := p.KeyChange(testURL, testURL, Key{})
		_, _, revocationErr := p.Revocation()
		for _, err := range []error{
			accountErr, account.CheckContact(), bindingErr, orderErr, idErr, csrErr, keyErr, revocationErr, p.Deactivation(),
		} {
			if err != nil {
				kindOf(t, err)
			}
		}
	})
}
