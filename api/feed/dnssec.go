package feed

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/internal/dnskey"
)

// DNSSEC is what the operator has decided about a pool's signing keys. Each zone follows it by its own TTLs.
type DNSSEC struct {
	// Keys is oldest first. The newest is to sign. A retired one is listed for as long as a server may need it.
	Keys []SigningKey `json:"keys,omitempty"`
	// RetiredAt retires every key that was made up to then, listed or not: no parent or trust anchor names it any more.
	RetiredAt time.Time `json:"retired_at,omitzero"`
	// Leaving means that signing is to end once the keys are retired.
	Leaving bool `json:"leaving,omitempty"`
}

// SigningKey is a pool's key. CreatedAt is its identity.
type SigningKey struct {
	CreatedAt time.Time     `json:"created_at"`
	Public    dnskey.Public `json:"public_key"`
	Private   []byte        `json:"private_key"`
}

// Retired reports whether a key that was made at a time is retired.
func (d DNSSEC) Retired(createdAt time.Time) bool { return !createdAt.After(d.RetiredAt) }

// KeyTags is a set of key tags as it stands in a query: in order, with commas between.
type KeyTags string

// NewKeyTags sorts tags.
func NewKeyTags(tags []uint16) KeyTags {
	slices.Sort(tags)
	var texts []string
	for _, tag := range slices.Compact(tags) {
		texts = append(texts, strconv.Itoa(int(tag)))
	}
	return KeyTags(strings.Join(texts, ","))
}

// Has reports whether a tag is in the set.
func (t KeyTags) Has(tag uint16) bool {
	return slices.Contains(strings.Split(string(t), ","), strconv.Itoa(int(tag)))
}

// SigningProgress is how far a server has come with a pool's zones.
type SigningProgress struct {
	// Zones is how many can be signed, and Unsettled how many of those have a step left that needs no word from the operator.
	Zones     int `json:"zones"`
	Unsettled int `json:"unsettled"`
	// WaitsUntil is the end of the longest wait for caches that one of those is in.
	WaitsUntil time.Time `json:"waits_until,omitzero"`
	// EarliestEnd is a time before which no signature ends.
	EarliestEnd time.Time `json:"earliest_end,omitzero"`
}
