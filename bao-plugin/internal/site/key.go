package site

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/keyscope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// DefaultKey is the key that onboarding makes.
const DefaultKey = "default"

const (
	maxPatterns = 100
	maxTypes    = 100
	// maxKeyTime bounds an overlap and the lease of a key's records.
	maxKeyTime = 8760 * time.Hour
)

// Key is a TSIG key (RFC 8945) of one tenant, valid in one pool. Its slices are shared between copies: replace them,
// never change them in place.
type Key struct {
	Tenant    string    `json:"tenant"`
	TenantID  TenantID  `json:"tenant_id"`
	Name      string    `json:"name"`
	Pool      string    `json:"pool"`
	KeyName   string    `json:"key_name"`
	Algorithm Algorithm `json:"algorithm"`
	Secret    []byte    `json:"secret"`

	// Names and Types allow all when they are empty. So a pattern stays when its zone goes, and then matches nothing.
	Names    []keyscope.Pattern `json:"names,omitempty"`
	Types    []keyscope.Type    `json:"types,omitempty"`
	Transfer bool               `json:"transfer"`
	// TransferGiven is whether somebody chose Transfer. If not, it follows the scope.
	TransferGiven      bool          `json:"transfer_given,omitempty"`
	ExpireRecordsAfter time.Duration `json:"expire_records_after,omitempty"`

	// Holder is nil unless a workload got the key.
	Holder *Holder `json:"holder,omitempty"`
	// ExpiresAt is zero unless the key is under a lease.
	ExpiresAt         time.Time `json:"expires_at,omitzero"`
	PreviousSecret    []byte    `json:"previous_secret,omitempty"`
	PreviousExpiresAt time.Time `json:"previous_expires_at,omitzero"`
}

// NewKey returns a key of the tenant that Complete has yet to fill in.
func NewKey(tenant Tenant, name string) Key {
	return Key{Tenant: tenant.Name, TenantID: tenant.ID, Name: name}
}

// NewLeasedName returns a new name for a key under a lease. It has two labels, so no path under keys/ can reach it.
func NewLeasedName() string { return strings.ToLower(rand.Text()) + ".creds" }

// Complete gives each empty field its default, and checks the key.
func (k *Key) Complete(tenant Tenant) error {
	generated := k.Name + "." + k.Tenant + "."
	if k.Name == DefaultKey {
		generated = k.Tenant + "."
	}
	k.KeyName = cmp.Or(k.KeyName, generated)
	k.Pool = cmp.Or(k.Pool, tenant.Pools[0])
	k.Algorithm = cmp.Or(k.Algorithm, defaultAlgorithm)
	if len(k.Secret) == 0 {
		k.Secret = k.Algorithm.newSecret()
	}
	if !k.TransferGiven {
		k.Transfer = len(k.Names) == 0 && len(k.Types) == 0
	}
	return cmp.Or(
		checkCount("names", len(k.Names), 0, maxPatterns),
		checkCount("types", len(k.Types), 0, maxTypes),
		checkKeyTime("expire_records_after", k.ExpireRecordsAfter),
	)
}

func checkKeyTime(field string, d time.Duration) error {
	if d < 0 || d > maxKeyTime {
		return refusal.Invalid("%s is out of range: use at most %.0fh", field, maxKeyTime.Hours())
	}
	return nil
}

// Import makes secret the key's only one, unless the key has it already.
func (k *Key) Import(secret []byte) {
	if !bytes.Equal(k.Secret, secret) {
		k.Secret, k.PreviousSecret, k.PreviousExpiresAt = secret, nil, time.Time{}
	}
}

// Rotate gives the key a new secret, and lets the present one verify for overlap more. That ends the secret before it,
// so during an overlap it takes force or an overlap of 0.
func (k *Key) Rotate(now time.Time, overlap time.Duration, force bool) error {
	if err := checkKeyTime("overlap", overlap); err != nil {
		return err
	}
	if k.Overlaps(now) && overlap > 0 && !force {
		return refusal.Invalid("key %s was rotated already, and its old secret works until %s: read the key for the new secret, or end the old one now with force=true or overlap=0",
			k.Name, k.PreviousExpiresAt.Format(time.RFC3339))
	}
	old := k.Secret
	k.Import(k.Algorithm.newSecret())
	if overlap > 0 {
		k.PreviousSecret, k.PreviousExpiresAt = old, now.Add(overlap)
	}
	return nil
}

// Overlaps reports whether the secret before the last rotation still verifies.
func (k Key) Overlaps(now time.Time) bool { return now.Before(k.PreviousExpiresAt) }

// Leased reports whether the key is under a lease.
func (k Key) Leased() bool { return !k.ExpiresAt.IsZero() }

// Expired reports whether the key's lease has run out.
func (k Key) Expired(now time.Time) bool { return k.Leased() && !now.Before(k.ExpiresAt) }

// EncodedSecret returns the secret in base64, as DNS tools take it.
func (k Key) EncodedSecret() string { return base64.StdEncoding.EncodeToString(k.Secret) }

// File returns the key in BIND's format, which nsupdate -k reads.
func (k Key) File() string {
	return fmt.Sprintf("key %q {\n\talgorithm %s;\n\tsecret %q;\n};\n", k.KeyName, k.Algorithm, k.EncodedSecret())
}
