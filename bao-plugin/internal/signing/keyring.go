// Package signing is a pool's DNSSEC keys as pure functions: what the operator's decisions do to them (keyring.go), what the
// DNS servers' reports show of them (reports.go), and what the operator is told (status.go).
package signing

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/dnskey"
)

// maxExpire is the longest SOA expire time of a signed pool. Signatures outlast it, and can be replayed for as long.
const maxExpire = 365 * 24 * time.Hour

// Keyring is a pool's keys, as they are stored. It is zero for a pool that was never signed. No method changes it.
type Keyring struct {
	// Keys is oldest first.
	Keys []Key `json:"keys,omitempty"`
	// RetiredAt retires every key that was made up to then, even one that only the DNS servers have.
	RetiredAt time.Time `json:"retired_at,omitzero"`
}

// Key is a signing key with its secret.
type Key struct {
	CreatedAt time.Time     `json:"created_at"`
	Public    dnskey.Public `json:"public_key"`
	Private   []byte        `json:"private_key"`
	Readiness Readiness     `json:"readiness,omitempty"`
}

// Readiness is the best that the reports have ever said of a key. It is stored, so that a gap in them takes no DS away.
type Readiness string

// A key has no Readiness at first.
const (
	presumed  Readiness = "presumed"  // No server had a zone to sign. A zone that is made later is signed from the start.
	confirmed Readiness = "confirmed" // Every server has said that the key validates all its zones.
)

func (r Keyring) isRetired(key Key) bool { return !key.CreatedAt.After(r.RetiredAt) }

// Unretired returns the keys that a parent or a trust anchor may name, oldest first.
func (r Keyring) Unretired() []Key { return slices.DeleteFunc(slices.Clone(r.Keys), r.isRetired) }

func (r Keyring) has(tag uint16) bool {
	return slices.ContainsFunc(r.Keys, func(key Key) bool { return key.Public.Tag() == tag })
}

// CheckExpire refuses an SOA expire time that is too long for a pool with these keys.
func (r Keyring) CheckExpire(expire time.Duration) error {
	if len(r.Keys) > 0 && expire > maxExpire {
		return refusal.Invalid("expire: %s is too long with dnssec, because signatures must outlast it: use at most %.0fh",
			expire, maxExpire.Hours())
	}
	return nil
}

// Feed returns the keys with their secrets, or nil for a pool that was never signed. enabled is the pool's field dnssec.
func (r Keyring) Feed(enabled bool) *feed.DNSSEC {
	if len(r.Keys) == 0 && r.RetiredAt.IsZero() {
		return nil
	}
	wire := &feed.DNSSEC{RetiredAt: r.RetiredAt, Leaving: !enabled}
	for _, key := range r.Keys {
		wire.Keys = append(wire.Keys, feed.SigningKey{CreatedAt: key.CreatedAt, Public: key.Public, Private: key.Private})
	}
	return wire
}

// Pool is all that a decision about a pool's keys depends on.
type Pool struct {
	Name string
	// Enabled is the pool's field dnssec.
	Enabled bool
	// HasZones is whether the engine gives the pool a zone that can be signed.
	HasZones bool
	Keyring  Keyring
	Reports  Reports
	// Now is later than every time in Keyring.
	Now time.Time
}

// Provide returns the keyring with a new key if DNSSEC is on, and there is none that is not retired.
func (p Pool) Provide() (Keyring, error) {
	if !p.Enabled || len(p.Keyring.Unretired()) > 0 {
		return p.Keyring, nil
	}
	return p.withNewKey()
}

// Rotate returns the keyring with a new key beside the present one.
func (p Pool) Rotate() (Keyring, error) {
	if !p.Enabled {
		return Keyring{}, refusal.Invalid("DNSSEC is off in pool %[1]s, so it has no key to replace: "+
			"write dnssec=true to pools/%[1]s", p.Name)
	}
	if len(p.Keyring.Unretired()) > 1 && !p.isDeadEnd(p.newest()) {
		return Keyring{}, refusal.Invalid("pool %s is in a rollover already, which must end first: %s", p.Name, p.next())
	}
	return p.withNewKey()
}

func (p Pool) withNewKey() (Keyring, error) {
	for {
		public, private, err := dnskey.Generate()
		if err != nil {
			return Keyring{}, fmt.Errorf("making a DNSSEC key: %w", err)
		}
		// Reports name keys by their tags alone.
		if p.Keyring.has(public.Tag()) || slices.Contains(p.Reports.inUse(), public.Tag()) {
			continue
		}
		p.Keyring.Keys = append(slices.Clone(p.Keyring.Keys), Key{CreatedAt: p.Now, Public: public, Private: private})
		return p.Keyring, nil
	}
}

// Retire returns the keyring with all keys but the newest retired, or with all retired if DNSSEC is off.
func (p Pool) Retire() (Keyring, error) {
	switch {
	case !p.Enabled && len(p.Keyring.Unretired())+len(p.unknownTags()) > 0:
		p.Keyring.RetiredAt = p.Now
	case !p.Enabled || !p.awaitsRetirement():
	case !p.mayStandAlone(p.newest()):
		return Keyring{}, p.notReady("the earlier key is still needed")
	default:
		p.Keyring.RetiredAt = justBefore(p.newest())
	}
	return p.Keyring, nil
}

// Settle returns the keyring with what the reports show: it notes the keys that are ready, and loses the retired ones that no
// server publishes.
func (p Pool) Settle() Keyring {
	settled := Keyring{RetiredAt: p.Keyring.RetiredAt}
	for _, key := range p.Keyring.Keys {
		if p.Keyring.isRetired(key) && !p.mayBeInUse(key) {
			continue
		}
		key.Readiness = p.readiness(key)
		settled.Keys = append(settled.Keys, key)
	}
	return settled
}

// newest is for a pool that has DNSSEC on, which always has a key.
func (p Pool) newest() Key { return p.Keyring.Keys[len(p.Keyring.Keys)-1] }

// awaitsRetirement reports whether a key from before the newest may be unretired. It is for a pool that has DNSSEC on.
func (p Pool) awaitsRetirement() bool {
	hasOthers := len(p.Keyring.Unretired()) > 1 || len(p.unknownTags()) > 0
	return hasOthers && p.Keyring.RetiredAt.Before(justBefore(p.newest()))
}

func justBefore(key Key) time.Time { return key.CreatedAt.Add(-time.Nanosecond) }
