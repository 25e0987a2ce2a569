package acme

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/json" // Unlike the standard one, it minds case and refuses a repeated member.

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// maxJWS has room for a CSR or a certificate with 100 long names, encoded twice.
const maxJWS = 64 << 10

var (
	base64url = base64.RawURLEncoding.Strict()

	signatureAlgorithms = []jose.SignatureAlgorithm{jose.ES256, jose.ES384, jose.ES512, jose.EdDSA, jose.RS256}
	macAlgorithms       = []jose.SignatureAlgorithm{jose.HS256, jose.HS384, jose.HS512}
)

// Envelope is the members of a JWS in flattened JSON, as a JSON decoder gives them.
type Envelope map[string]any

// JWS is a message whose signature is yet to be checked. Only checking it gives its payload.
type JWS struct {
	// Exactly one of KeyID and Key is set.
	KeyID string
	Key   *Key

	nonce     *string
	algorithm jose.SignatureAlgorithm
	signed    *jose.JSONWebSignature
}

// ParseRequest reads a request that has arrived at url, and uses its nonce up (RFC 8555 sections 6.2 to 6.5).
func ParseRequest(envelope Envelope, url string, nonces *Nonces) (*JWS, error) {
	jws, err := parseJWS(envelope, url, signatureAlgorithms)
	if err != nil {
		return nil, err
	}
	var nonce string
	if jws.nonce != nil {
		nonce = *jws.nonce
	}
	if _, err := base64url.DecodeString(nonce); err != nil {
		return nil, Malformed.Because("the nonce is not base64url: send it as the Replay-Nonce header gave it")
	}
	return jws, nonces.Redeem(nonce)
}

// parseInner reads a JWS that is inside a request.
func parseInner(what string, envelope Envelope, url string, algorithms []jose.SignatureAlgorithm) (*JWS, error) {
	jws, err := parseJWS(envelope, url, algorithms)
	if problem, ok := errors.AsType[*Problem](err); ok {
		problem.Detail = what + ": " + problem.Detail
	}
	if err == nil && jws.nonce != nil {
		return nil, Malformed.Because("%s has a nonce: leave it out", what)
	}
	return jws, err
}

func parseJWS(envelope Envelope, url string, algorithms []jose.SignatureAlgorithm) (*JWS, error) {
	var parts []string
	size := 0
	for _, name := range []string{"protected", "payload", "signature"} {
		if part, isText := envelope[name].(string); isText {
			parts, size = append(parts, part), size+len(part)
		}
	}
	switch {
	case len(parts) != 3 || len(envelope) != 3:
		return nil, Malformed.Because(
			"this is not a JWS in flattened JSON: send the texts protected, payload and signature, and nothing else")
	case size > maxJWS:
		return nil, Malformed.Because("the JWS has %d bytes: send at most %d", size, maxJWS)
	}
	var header struct {
		Algorithm jose.SignatureAlgorithm `json:"alg"`
		Nonce     *string                 `json:"nonce"`
		URL       string                  `json:"url"`
		KeyID     string                  `json:"kid"`
		Key       *Key                    `json:"jwk"`
		Critical  json.RawMessage         `json:"crit"`
		Base64    json.RawMessage         `json:"b64"`
	}
	protected, err := base64url.DecodeString(parts[0])
	if err != nil {
		return nil, Malformed.Because("protected is not base64url: encode it with - and _, and without padding")
	}
	err = decode("the protected header", protected, &header)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains(algorithms, header.Algorithm):
		problem := BadSignatureAlgorithm.Because("alg %s is not offered: use one of %s", refusal.Quote(string(header.Algorithm)),
			algorithms)
		for _, algorithm := range algorithms {
			problem.Algorithms = append(problem.Algorithms, string(algorithm))
		}
		return nil, problem
	case header.Critical != nil || header.Base64 != nil:
		return nil, Malformed.Because("the protected header has crit or b64: leave them out")
	case (header.KeyID == "") == (header.Key == nil):
		return nil, Malformed.Because("the protected header needs either kid or jwk: send one of them")
	case header.URL == "":
		return nil, Malformed.Because("the protected header has no url: send %s", url)
	case header.URL != url:
		return nil, Unauthorized.Because("the request was signed for %s, and this is %s: "+
			"use the URLs of the directory, which start with the mount's base_url", refusal.Quote(header.URL), url)
	}
	signed, err := jose.ParseSignedCompact(strings.Join(parts, "."), algorithms)
	if err != nil {
		return nil, Malformed.Because("the JWS is not well-formed: encode each part in base64url, without padding")
	}
	return &JWS{KeyID: header.KeyID, Key: header.Key, nonce: header.Nonce, algorithm: header.Algorithm, signed: signed}, nil
}

// Payload is what a verified request says.
type Payload []byte

// Verify returns the payload, if key signed it.
func (j *JWS) Verify(key Key) (Payload, error) {
	payload, err := j.signed.Verify(key.public)
	if err != nil || j.algorithm != key.algorithm {
		return nil, Malformed.Because("the signature does not verify: sign with the key that jwk gives, or that the account in kid has now")
	}
	return payload, nil
}

// VerifyAny is Verify for an account that may have several keys. It also returns the one that signed.
func (j *JWS) VerifyAny(first Key, further []Key) (Payload, Key, error) {
	for _, key := range further {
		if payload, err := j.Verify(key); err == nil {
			return payload, key, nil
		}
	}
	payload, err := j.Verify(first)
	return payload, first, err
}

// VerifyOwn is Verify for a request that must carry its key.
func (j *JWS) VerifyOwn() (Payload, error) {
	if j.Key == nil {
		return nil, Malformed.Because("this must carry its key: send jwk in place of kid")
	}
	return j.Verify(*j.Key)
}

// IsGet reports whether the request is a POST-as-GET (RFC 8555 section 6.3).
func (p Payload) IsGet() bool { return len(p) == 0 }

// RequireGet refuses any other request.
func (p Payload) RequireGet() error {
	if !p.IsGet() {
		return Malformed.Because("this can only be read: send an empty payload")
	}
	return nil
}

// decode leaves out the decoder's message, which could repeat any part of the text.
func decode[T any](what string, text []byte, into *T) error {
	err := json.Unmarshal(text, into)
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	if err != nil || !strings.HasPrefix(strings.TrimSpace(string(text)), "{") {
		return Malformed.Because("%s is not a JSON object with the members of RFC 8555: check their types, and send each once", what)
	}
	return nil
}
