// Package signer is DNSSEC as pure functions: it makes the signatures and the NSEC3 chain that go with a change to a zone
// (sign.go), and says which step a zone takes next toward what the operator has decided (steps.go). It owns no state.
package signer

import (
	"crypto/ecdsa"
	"fmt"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnskey"
)

// Keys is a pool's keys, and what the operator has decided about them. It never changes. A nil *Keys has none.
type Keys struct {
	// DecidedAt is the engine's time of the last change to the pool.
	DecidedAt time.Time
	// HeardAt is when this server read that from the feed. It is zero for what the server had saved.
	HeardAt time.Time
	// Shared means that other servers write the same store, and may have keys that this one lacks.
	Shared bool

	all       []key // oldest first
	retiredAt time.Time
	leaving   bool
}

type key struct {
	zone.PublishedKey
	private *ecdsa.PrivateKey
}

// NewKeys parses what the feed has given.
func NewKeys(spec feed.DNSSEC, decidedAt time.Time) (*Keys, error) {
	keys := &Keys{DecidedAt: decidedAt, retiredAt: spec.RetiredAt, leaving: spec.Leaving}
	for _, k := range spec.Keys {
		private, public, err := dnskey.Parse(k.Private)
		if err != nil {
			return nil, fmt.Errorf("the DNSSEC key of %s: %w", k.CreatedAt.Format(time.RFC3339), err)
		}
		published := zone.PublishedKey{ID: k.CreatedAt.UnixNano(), Public: public, Tag: public.Tag(), Retired: spec.Retired(k.CreatedAt)}
		keys.all = append(keys.all, key{published, private})
	}
	return keys, nil
}

func (k *Keys) find(id int64) *key {
	if k == nil {
		return nil
	}
	i := slices.IndexFunc(k.all, func(other key) bool { return other.ID == id })
	if i < 0 {
		return nil
	}
	return &k.all[i]
}

// live returns the key that every zone is to sign with, or nil if signing is to end.
func (k *Keys) live() *key {
	if k == nil || len(k.all) == 0 || k.all[len(k.all)-1].Retired {
		return nil
	}
	return &k.all[len(k.all)-1]
}

func (k *Keys) retired(id int64) bool { return !time.Unix(0, id).After(k.retiredAt) }

// CanSign reports whether a change to a zone can be made with these keys. It cannot if the server has lost a key, or if
// another server on the same store has heard of a newer one.
func (k *Keys) CanSign(z *zone.Zone) bool {
	s := z.Signing()
	if s == nil || s.Removing {
		return true
	}
	return !slices.ContainsFunc(s.Keys, func(published zone.PublishedKey) bool {
		needed := published.ID == s.Signer || !published.Retired && !published.Lost
		return needed && k.find(published.ID) == nil
	})
}

func newest(s *zone.Signing) zone.PublishedKey { return s.Keys[len(s.Keys)-1] }
