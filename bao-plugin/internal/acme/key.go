package acme

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"

	"github.com/go-jose/go-jose/v4"
)

const (
	minRSABits = 2048
	maxRSABits = 8192
)

// Key is a public key that may sign requests. Its JSON is a JWK with nothing but the key.
type Key struct {
	public     crypto.PublicKey
	algorithm  jose.SignatureAlgorithm
	thumbprint string
}

// Thumbprint identifies the key (RFC 7638). It is empty for the zero Key.
func (k Key) Thumbprint() string { return k.thumbprint }

// Is reports whether k is the given key.
func (k Key) Is(other crypto.PublicKey) bool {
	own, ok := k.public.(interface{ Equal(crypto.PublicKey) bool })
	return ok && own.Equal(other)
}

// MarshalJSON returns the JWK.
func (k Key) MarshalJSON() ([]byte, error) { return jose.JSONWebKey{Key: k.public}.MarshalJSON() }

// UnmarshalJSON reads a JWK. Its errors are problems.
func (k *Key) UnmarshalJSON(text []byte) error {
	const mend = "use the public part of an ECDSA, Ed25519 or RSA key, the last of 2048 to 8192 bits"
	var jwk jose.JSONWebKey
	if jwk.UnmarshalJSON(text) != nil || !jwk.Valid() || !jwk.IsPublic() {
		return BadPublicKey.Because("the JWK is not a well-formed public key: %s", mend)
	}
	var algorithm jose.SignatureAlgorithm
	switch key := jwk.Key.(type) {
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return BadPublicKey.Because("the key is RSA of %d bits: %s", bits, mend)
		}
		algorithm = jose.RS256
	case *ecdsa.PublicKey:
		algorithm = map[int]jose.SignatureAlgorithm{256: jose.ES256, 384: jose.ES384, 521: jose.ES512}[key.Params().BitSize]
	case ed25519.PublicKey:
		algorithm = jose.EdDSA
	}
	sum, err := jwk.Thumbprint(crypto.SHA256)
	if err != nil || algorithm == "" {
		return BadPublicKey.Because("the key is of a type that is not offered: %s", mend)
	}
	*k = Key{jwk.Key, algorithm, base64url.EncodeToString(sum)}
	return nil
}
