package site

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// Algorithm is the name of a TSIG algorithm, in lower case and with no final dot.
type Algorithm string

const (
	defaultAlgorithm Algorithm = "hmac-sha256"

	maxSecret     = 1024
	maxKeyName    = 253
	byteOrderMark = '\ufeff'
)

var (
	hashSizes = map[Algorithm]int{defaultAlgorithm: sha256.Size, "hmac-sha384": sha512.Size384, "hmac-sha512": sha512.Size}

	weakAlgorithm = regexp.MustCompile(`^(hmac-?)?(md5|sha-?1|sha-?224)\b`)
	// keyNameText needs no escapes, in a zone file or between the quotes of a key file. It has no colon, at
	// which nsupdate would cut it.
	keyNameText = regexp.MustCompile(`^([A-Za-z0-9_+=/-]{1,63}\.)+$`)
)

// TSIG is what a tenant's key and a peer's have in common.
type TSIG struct {
	KeyName           string    `json:"key_name"`
	Algorithm         Algorithm `json:"algorithm"`
	Secret            []byte    `json:"secret"`
	PreviousSecret    []byte    `json:"previous_secret,omitempty"`
	PreviousExpiresAt time.Time `json:"previous_expires_at,omitzero"`
	// ImportedAt is when the operator imported Secret. It is zero for a secret that the engine made.
	ImportedAt time.Time `json:"imported_at,omitzero"`
}

func newTSIG(keyName string) TSIG {
	return TSIG{KeyName: keyName, Algorithm: defaultAlgorithm, Secret: defaultAlgorithm.newSecret()}
}

// Import makes secret the key's only one, unless the key has it already. restored is when the engine last noticed that
// it was restored, or zero. The DNS servers refuse a revoked secret that a restore brought back until it is imported
// anew, so the first repeat of an import after a restore counts as one. Any other repeat changes nothing.
func (k *TSIG) Import(secret []byte, now, restored time.Time) {
	isNew := !bytes.Equal(k.Secret, secret)
	if !isNew && !restored.After(k.ImportedAt) {
		return
	}
	if isNew {
		k.replaceSecret(secret)
	}
	k.ImportedAt = now
	if restored.After(now) {
		k.ImportedAt = restored // The clock has stepped back.
	}
}

func (k *TSIG) replaceSecret(secret []byte) {
	*k = TSIG{KeyName: k.KeyName, Algorithm: k.Algorithm, Secret: secret}
}

// Rotate gives the key a new secret, and lets the present one verify for overlap more. That ends the secret before it,
// so during an overlap it takes force or an overlap of 0.
func (k *TSIG) Rotate(now time.Time, overlap time.Duration, force bool) error {
	if err := checkKeyTime("overlap", overlap); err != nil {
		return err
	}
	if k.Overlaps(now) && overlap > 0 && !force {
		return refusal.Invalid("key %s was rotated already, and its old secret works until %s: "+
			"read the key for the new secret, or end the old one now with force=true or overlap=0",
			k.KeyName, k.PreviousExpiresAt.Format(time.RFC3339))
	}
	old := k.Secret
	k.replaceSecret(k.Algorithm.newSecret())
	if overlap > 0 {
		k.PreviousSecret, k.PreviousExpiresAt = old, now.Add(overlap)
	}
	return nil
}

// Overlaps reports whether the secret before the last rotation still verifies.
func (k TSIG) Overlaps(now time.Time) bool { return now.Before(k.PreviousExpiresAt) }

// EncodedSecret returns the secret in base64, as DNS tools take it.
func (k TSIG) EncodedSecret() string { return base64.StdEncoding.EncodeToString(k.Secret) }

// File returns the key in BIND's format, which nsupdate -k reads.
func (k TSIG) File() string {
	return fmt.Sprintf("key %q {\n\talgorithm %s;\n\tsecret %q;\n};\n", k.KeyName, k.Algorithm, k.EncodedSecret())
}

// ParseAlgorithm reads an algorithm's name, in any case and with or without the final dot.
func ParseAlgorithm(text string) (Algorithm, error) {
	name := strings.ToLower(strings.TrimSuffix(text, "."))
	switch {
	case hashSizes[Algorithm(name)] > 0:
		return Algorithm(name), nil
	case weakAlgorithm.MatchString(name):
		return "", refusal.Invalid("%s is too weak, and the DNS server does not accept it: "+
			"set hmac-sha256 here and in the client, which can keep the key's name and secret", refusal.Quote(text))
	}
	return "", refusal.Invalid("%s is not supported: use hmac-sha256, hmac-sha384 or hmac-sha512", refusal.Quote(text))
}

// newSecret is as long as the hash (RFC 8945 section 8).
func (a Algorithm) newSecret() []byte {
	secret := make([]byte, hashSizes[a])
	_, _ = rand.Read(secret) // It never fails.
	return secret
}

// ParseKeyName reads the TSIG name of a key that is imported, and returns it in lower case with a final dot.
func ParseKeyName(text string) (string, error) {
	name := strings.TrimSuffix(strings.TrimFunc(text, isBlank), ".")
	if len(name) > maxKeyName || !keyNameText.MatchString(name+".") {
		// The text is not repeated: it may be a whole key file.
		return "", refusal.Invalid("this is not a key's name: "+
			"give the name alone, without quotes, in at most %d bytes and labels of up to 63 ASCII letters, digits and - _ + = /",
			maxKeyName)
	}
	return strings.ToLower(name) + ".", nil
}

// ParseSecret reads base64, with or without white space and padding. Its errors never repeat the text.
func ParseSecret(text string) ([]byte, error) {
	secret, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.FieldsFunc(text, isBlank), ""), "="))
	switch {
	case err != nil:
		return nil, refusal.Invalid("this is not base64: give the secret alone, as it stands between the quotes of a key file")
	case len(secret) == 0:
		return nil, refusal.Invalid("this is empty: give the secret in base64, or leave the field out to have one made")
	case len(secret) > maxSecret:
		return nil, refusal.Invalid("this has %d bytes: use at most %d", len(secret), maxSecret)
	}
	return secret, nil
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == byteOrderMark }
