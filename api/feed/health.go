package feed

import (
	"cmp"
	"slices"
)

// maxInHealth is how many peers, and how many limits, a Health names. It goes into a URL, so the rest are only counted.
const maxInHealth = 10

// Health is what only a DNS server knows of a pool, and an operator wants to see. It changes all the time, so the engine
// keeps it in memory alone.
type Health struct {
	// Peers is those that lag most, of PeerCount.
	Peers     []PeerLag `json:"peers,omitempty"`
	PeerCount int       `json:"peer_count,omitempty"`
	// NearLimit is the fullest of the NearLimitCount limits on records that tenants are near.
	NearLimit      []Usage `json:"near_limit,omitempty"`
	NearLimitCount int     `json:"near_limit_count,omitempty"`
	// Signing is zero for a pool that has nothing to do with DNSSEC.
	Signing SigningProgress `json:"signing,omitzero"`
}

// PeerLag is how far a secondary is behind.
type PeerLag struct {
	Name string `json:"name"`
	// Tenant is empty for a peer of the whole pool.
	Tenant string `json:"tenant,omitempty"`
	// ZonesBehind is how many zones it is not known to have as they are, and Seconds how long it has lacked the oldest change.
	ZonesBehind int `json:"zones_behind"`
	Seconds     int `json:"lag"`
}

// Usage is how much of one limit a tenant has used.
type Usage struct {
	Tenant string `json:"tenant"`
	// Limit is the name of the tenant's field, such as max_records.
	Limit string `json:"limit"`
	Used  int    `json:"used"`
	Max   int    `json:"max"`
}

// Share is the part of the limit that is used, or 0 if there is no limit.
func (u Usage) Share() float64 {
	if u.Max <= 0 {
		return 0
	}
	return float64(u.Used) / float64(u.Max)
}

// AppendNear appends those usages that have reached four fifths of their limit.
func AppendNear(near []Usage, usages ...Usage) []Usage {
	for _, u := range usages {
		if u.Share() >= 0.8 {
			near = append(near, u)
		}
	}
	return near
}

// FullestFirst is an order of usages.
func FullestFirst(a, b Usage) int {
	return cmp.Or(cmp.Compare(b.Share(), a.Share()), cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Limit, b.Limit))
}

// LongestLagFirst is an order of peers. Among equals, those of the whole pool come first.
func LongestLagFirst(a, b PeerLag) int {
	return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(b.ZonesBehind, a.ZonesBehind),
		cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Name, b.Name))
}

// NewHealth sorts both lists, and keeps the start of each.
func NewHealth(peers []PeerLag, near []Usage) Health {
	slices.SortFunc(peers, LongestLagFirst)
	slices.SortFunc(near, FullestFirst)
	return Health{
		Peers: slices.Clone(peers[:min(len(peers), maxInHealth)]), PeerCount: len(peers),
		NearLimit: slices.Clone(near[:min(len(near), maxInHealth)]), NearLimitCount: len(near),
	}
}
