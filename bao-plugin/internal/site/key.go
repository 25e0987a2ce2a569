package site

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
)

// DefaultKey is the key that onboarding makes.
const DefaultKey = "default"

// Key is a TSIG key (RFC 8945) of one tenant, valid in one pool.
type Key struct {
	Tenant    string   `json:"tenant"`
	TenantID  TenantID `json:"tenant_id"`
	Name      string   `json:"name"`
	Pool      string   `json:"pool"`
	KeyName   string   `json:"key_name"`
	Algorithm string   `json:"algorithm"`
	Secret    []byte   `json:"secret"`
	Transfer  bool     `json:"transfer"`
}

// NewDefaultKey makes a tenant's default key, in its first pool.
func NewDefaultKey(tenant Tenant) Key {
	secret := make([]byte, sha256.Size) // RFC 8945 section 8: as long as the hash.
	_, _ = rand.Read(secret)            // It never fails.
	return Key{
		Tenant: tenant.Name, TenantID: tenant.ID, Name: DefaultKey, Pool: tenant.Pools[0],
		KeyName: tenant.Name + ".", Algorithm: "hmac-sha256", Secret: secret, Transfer: true,
	}
}

// EncodedSecret returns the secret in base64, as DNS tools take it.
func (k Key) EncodedSecret() string { return base64.StdEncoding.EncodeToString(k.Secret) }

// File returns the key in BIND's format, which nsupdate -k reads.
func (k Key) File() string {
	return fmt.Sprintf("key %q {\n\talgorithm %s;\n\tsecret %q;\n};\n", k.KeyName, k.Algorithm, k.EncodedSecret())
}
