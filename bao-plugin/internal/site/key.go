package site

import (
	"cmp"
	"crypto/rand"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/api/scope"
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
	Tenant   string   `json:"tenant"`
	TenantID TenantID `json:"tenant_id"`
	Name     string   `json:"name"`
	Pool     string   `json:"pool"`
	TSIG

	// Names and Types allow all when they are empty. So a pattern stays when its zone goes, and then matches nothing.
	Names    []scope.Entry `json:"names,omitempty"`
	Types    []rrtype.Type `json:"types,omitempty"`
	Transfer bool          `json:"transfer"`
	// TransferGiven is whether somebody chose Transfer. If not, it follows the scope.
	TransferGiven      bool          `json:"transfer_given,omitempty"`
	ExpireRecordsAfter time.Duration `json:"expire_records_after,omitempty"`

	// Holder and ByOperator say who got a key under a lease. If it was stored with neither, it is an administrator's
	// or the operator's, and its next renewal tells which.
	Holder     *Holder `json:"holder,omitempty"`
	ByOperator bool    `json:"by_operator,omitempty"`
	// ExpiresAt is zero unless the key is under a lease.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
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
	if pool, ofSite := PoolOfSiteOwner(k.Tenant); ofSite {
		generated = k.Name + "." + pool + ".site."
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
		CheckPatterns(k.Names),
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

// Leased reports whether the key is under a lease.
func (k Key) Leased() bool { return !k.ExpiresAt.IsZero() }

// Expired reports whether the key's lease has run out.
func (k Key) Expired(now time.Time) bool { return k.Leased() && !now.Before(k.ExpiresAt) }
