package api

import (
	"context"
	"net/url"
	"time"
)

// DNSSEC returns the public halves of a pool's signing keys, and how far its DNS servers have come with them.
func (p Pools) DNSSEC(ctx context.Context, pool string) (DNSSEC, error) {
	return get[DNSSEC](ctx, p.at.named(pool).below("dnssec"), nil)
}

// RotateDNSSEC starts a rollover to a new key. The earlier one stays until RetireDNSSEC.
func (p Pools) RotateDNSSEC(ctx context.Context, pool string) (DNSSEC, error) {
	return post[DNSSEC](ctx, p.at.named(pool).below("dnssec").below("rotate"), struct{}{})
}

// RetireDNSSEC says that no parent or trust anchor needs the earlier keys any more, or any key if DNSSEC was turned off.
func (p Pools) RetireDNSSEC(ctx context.Context, pool string) (DNSSEC, error) {
	return post[DNSSEC](ctx, p.at.named(pool).below("dnssec").below("retire"), struct{}{})
}

// DS returns the records for the parent of one of a pool's zones. With no zone it covers the pool's site zones.
// It fails with CodeNotSigned or CodeNotReady while a parent must have none.
func (p Pools) DS(ctx context.Context, pool, zone string) (DS, error) {
	return get[DS](ctx, p.at.named(pool).below("dnssec").below("ds"), DSRequest{Zone: zone}.query())
}

// DS returns the records for the parent of one of the tenant's zones, such as a registrar.
// It fails with CodeNotSigned or CodeNotReady while a parent must have none.
func (t TenantClient) DS(ctx context.Context, request DSRequest) (DS, error) {
	return get[DS](ctx, t.root.below("ds"), request.query())
}

// DSRequest names a zone. The default is the tenant's own. Pool is needed if several pools serve the zone.
type DSRequest struct{ Zone, Pool string }

func (r DSRequest) query() url.Values {
	query := url.Values{}
	if r.Zone != "" {
		query.Set("zone", r.Zone)
	}
	if r.Pool != "" {
		query.Set("pool", r.Pool)
	}
	return query
}

// DS is what a parent needs, in zone-file syntax, with a line for each zone and key. Some registrars ask for DNSKEY instead.
type DS struct {
	Pool   string `json:"pool"`
	DS     string `json:"ds"`
	DNSKEY string `json:"dnskey"`
}

// DNSSECState is where a pool stands with DNSSEC.
type DNSSECState string

// The states of a pool.
const (
	DNSSECOff       DNSSECState = "off"
	DNSSECEnabling  DNSSECState = "enabling" // No parent may have a DS yet.
	DNSSECOn        DNSSECState = "on"
	DNSSECRolling   DNSSECState = "rolling"   // It lasts until the servers have dropped the earlier key.
	DNSSECLeaving   DNSSECState = "leaving"   // DNSSEC was turned off, and the zones stay signed until the keys are retired.
	DNSSECDisabling DNSSECState = "disabling" // The keys are retired, and the servers are removing the signatures.
)

// DNSSEC is a pool's signing keys and their state.
type DNSSEC struct {
	State DNSSECState `json:"state"`
	// Next is a sentence that says what the operator does or waits for.
	Next string `json:"next"`
	// Ready is whether parents and resolvers are to name the keys that are not retired.
	Ready bool `json:"ready"`
	// CanRetire is whether there is a key to retire, and RetireDNSSEC would do it now.
	CanRetire bool `json:"can_retire"`
	// Keys is oldest first.
	Keys []SigningKey `json:"keys"`
	// UnknownKeyTags is the keys that servers publish and the engine lacks, because OpenBao was rebuilt or restored.
	UnknownKeyTags []uint16 `json:"unknown_key_tags"`
	// Servers is those whose reports count.
	Servers []SigningServer `json:"servers"`
}

// SigningKeyState is where a key stands.
type SigningKeyState string

// The states of a key.
const (
	SigningKeyPending  SigningKeyState = "pending"  // It does not yet validate every zone.
	SigningKeyActive   SigningKeyState = "active"   // It does.
	SigningKeyOutgoing SigningKeyState = "outgoing" // It waits to be retired.
	SigningKeyRetired  SigningKeyState = "retired"  // It is listed until no server publishes it.
)

// SigningKey is the public half of a pool's key.
type SigningKey struct {
	KeyTag    uint16 `json:"key_tag"`
	Algorithm uint8  `json:"algorithm"`
	// PublicKey is as in a DNSKEY record. It is base64 on the wire.
	PublicKey []byte          `json:"public_key"`
	CreatedAt time.Time       `json:"created_at"`
	State     SigningKeyState `json:"state"`
}

// SigningServer is how far a DNS server has come with a pool's zones.
type SigningServer struct {
	Name     string    `json:"name"`
	LastPoll time.Time `json:"last_poll"`
	HeldBack bool      `json:"held_back"`
	// ReadyKeyTags is the keys that validate all its zones, and KeyTagsInUse those that any of them publishes.
	ReadyKeyTags []uint16 `json:"ready_key_tags"`
	KeyTagsInUse []uint16 `json:"key_tags_in_use"`
	// Zones is how many can be signed, and Unsettled how many of those have a step left that needs no word from the operator.
	Zones     int `json:"zones"`
	Unsettled int `json:"unsettled"`
	// WaitsUntil is the end of the longest wait for caches. No signature ends before SignaturesEnd. Either may be zero.
	WaitsUntil    Time `json:"waits_until"`
	SignaturesEnd Time `json:"signatures_end"`
}
