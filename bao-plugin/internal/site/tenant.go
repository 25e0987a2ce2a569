package site

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// Self stands for the caller's own tenant in a path, so no tenant can have this name.
const Self = "self"

// DefaultPool is where a tenant goes unless the operator says otherwise.
const DefaultPool = "default"

const (
	maxPools         = 16
	maxNetworks      = 64
	maxReverseZones  = 512
	maxSources       = 256
	maxIdentities    = 1000
	maxIdentity      = 128
	maxMetadata      = 64
	maxMetadataKey   = 128
	maxMetadataValue = 512
)

// TenantID tells a tenant from an earlier one of the same name. Keys and certificates belong to the ID.
type TenantID [8]byte

// NewTenantID returns a random ID. Serial numbers start with it, so its first bits are 01: positive, and of one length.
func NewTenantID() TenantID {
	var id TenantID
	_, _ = rand.Read(id[:]) // It never fails.
	id[0] = id[0]&0x3f | 0x40
	return id
}

func (id TenantID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText returns the stored form.
func (id TenantID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads the stored form.
func (id *TenantID) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(id)) {
		return fmt.Errorf("tenant ID %q has the wrong length", text)
	}
	_, err := hex.Decode(id[:], text)
	return err
}

// Tenant is one tenant. Its slices and map are shared between copies: replace them, never change them in place.
type Tenant struct {
	ID              TenantID          `json:"id"`
	Name            string            `json:"name"`
	Index           *int              `json:"index,omitempty"`
	Networks        []netip.Prefix    `json:"networks,omitempty"`
	Pools           []string          `json:"pools"`
	EntityIDs       []string          `json:"entity_ids,omitempty"`
	GroupIDs        []string          `json:"group_ids,omitempty"`
	AllowUpdateFrom []netip.Prefix    `json:"allow_update_from,omitempty"`
	Metadata        map[string]string `json:"metadata,omitempty"`
	AutoPTR         bool              `json:"auto_ptr,omitempty"`
	AllowedZones    []hostname.Name   `json:"allowed_zones,omitempty"`
	// FurtherZones is in order of name.
	FurtherZones []Zone `json:"further_zones,omitempty"`
	// PoolAttributes is what chose Pools, if the operator did not name them.
	PoolAttributes map[string]string `json:"pool_attributes,omitempty"`
	OptIns
	Limits
	Suspension

	// Derived by Resolve.
	Zone         hostname.Name   `json:"zone"`
	Subnet       netip.Prefix    `json:"subnet,omitzero"`
	ReverseZones []hostname.Name `json:"reverse_zones,omitempty"`
}

// Limits is how much a tenant may use. 0 is unlimited.
type Limits struct {
	MaxRecords    int `json:"max_records"`
	MaxBytes      int `json:"max_bytes"`
	MaxUpdateRate int `json:"max_update_rate"`
	MaxKeys       int `json:"max_keys"`
	MaxCerts      int `json:"max_certs"`
	MaxZones      int `json:"max_zones"`
}

var defaultLimits = Limits{
	MaxRecords: 10_000, MaxBytes: feed.DefaultMaxBytes, MaxUpdateRate: 1000, MaxKeys: 1000, MaxCerts: 10_000, MaxZones: 50,
}

// UnmarshalJSON reads the stored form. A limit that it lacks has its default, and is not unlimited.
func (t *Tenant) UnmarshalJSON(stored []byte) error {
	type plain Tenant
	*t = Tenant{Limits: defaultLimits}
	return json.Unmarshal(stored, (*plain)(t))
}

// NewTenant returns a tenant with a new ID, in the default pool.
func NewTenant(name string) Tenant {
	return Tenant{ID: NewTenantID(), Name: name, Pools: []string{DefaultPool}, Limits: defaultLimits}
}

// ZoneOf returns the zone that a tenant of this name owns.
func (c Config) ZoneOf(tenant string) (hostname.Name, error) {
	if err := CheckName("tenant", tenant); err != nil {
		return hostname.Name{}, err
	}
	if tenant == Self {
		return hostname.Name{}, refusal.Invalid("in a path, %s stands for the caller's own tenant: choose another name", Self)
	}
	return c.Domain.Child(tenant)
}

// Resolve checks the tenant's fields and derives its zones.
func (t *Tenant) Resolve(config Config) error {
	var err error
	t.Zone, err = config.ZoneOf(t.Name)
	if err != nil {
		return err
	}
	if slices.Contains(config.ReservedNames, t.Name) {
		return refusal.Invalid("the name %s is reserved: choose another, or take it out of reserved_names in config", t.Name)
	}
	if err := cmp.Or(
		checkCount("pools", len(t.Pools), 1, maxPools),
		checkCount("networks", len(t.Networks), 0, maxNetworks),
		checkCount("allow_update_from", len(t.AllowUpdateFrom), 0, maxSources),
		checkIdentities("entity_ids", t.EntityIDs),
		checkIdentities("group_ids", t.GroupIDs),
		checkMetadata("metadata", t.Metadata),
		t.resolveZones(config),
	); err != nil {
		return err
	}
	return t.resolveNetworks(config)
}

func (t *Tenant) resolveNetworks(config Config) error {
	t.Subnet, t.ReverseZones = netip.Prefix{}, nil
	if t.Index != nil {
		if !config.TenantNetwork.IsValid() {
			return refusal.Invalid("index: there is no network to number: write tenant_network to config, or give the tenant networks")
		}
		var err error
		t.Subnet, err = network.Subnet(config.TenantNetwork, config.TenantPrefixLength, *t.Index)
		if err != nil {
			return fmt.Errorf("index: %w", err)
		}
	}
	prefixes := t.Prefixes()
	for i, prefix := range prefixes {
		if j := slices.IndexFunc(prefixes[:i], prefix.Overlaps); j >= 0 {
			return refusal.Invalid("networks: %s overlaps %s, which the tenant has by its index or networks: "+
				"give only one of them", prefix, prefixes[j])
		}
		t.ReverseZones = append(t.ReverseZones, network.ReverseZones(prefix)...)
		if len(t.ReverseZones) > maxReverseZones {
			return refusal.Invalid("networks: these need more than %d reverse zones: use fewer, or prefixes that end on an octet",
				maxReverseZones)
		}
	}
	return nil
}

func checkIdentities(field string, ids []string) error {
	if err := checkCount(field, len(ids), 0, maxIdentities); err != nil {
		return err
	}
	for _, id := range ids {
		if id == "" || strings.ContainsAny(id, " ,") {
			return refusal.Invalid("%s: %s is not an ID: give IDs from OpenBao's identity store, with commas between them", field,
				refusal.Quote(id))
		}
		if err := checkText(field, id, maxIdentity); err != nil {
			return err
		}
	}
	return nil
}

func checkMetadata(field string, metadata map[string]string) error {
	if err := checkCount(field, len(metadata), 0, maxMetadata); err != nil {
		return err
	}
	for key, value := range metadata {
		if key == "" {
			return refusal.Invalid("%s: a key is empty: write each entry as key=value", field)
		}
		if err := cmp.Or(checkText(field, key, maxMetadataKey), checkText(field, value, maxMetadataValue)); err != nil {
			return err
		}
	}
	return nil
}

// CheckKeepsZones refuses a change from old that takes a zone away, in any pool.
func (t Tenant) CheckKeepsZones(old Tenant) error {
	const mend = "add force=true if that is meant"
	for _, pool := range old.Pools {
		if !slices.Contains(t.Pools, pool) {
			return refusal.Invalid("this takes tenant %s out of pool %s, and deletes its records there: %s", t.Name, pool, mend)
		}
	}
	for _, zone := range old.ReverseZones {
		if !slices.Contains(t.ReverseZones, zone) {
			return refusal.Invalid("this takes zone %s from tenant %s, and deletes its records: %s", zone, t.Name, mend)
		}
	}
	for _, zone := range old.FurtherZones {
		kept, found := t.FurtherZone(zone.Name)
		if !found {
			return refusal.Invalid("this takes zone %s from tenant %s, deletes its records and revokes its "+
				"certificates: %s", zone.Name, t.Name, mend)
		}
		for _, pool := range old.Pools {
			if zone.In(pool) && !kept.In(pool) {
				return refusal.Invalid("this takes zone %s out of pool %s, and deletes its records there: %s", zone.Name, pool, mend)
			}
		}
	}
	return nil
}

// Caller is who OpenBao's identity store says is asking. Nothing in it can be set by the caller.
type Caller struct {
	EntityID string
	GroupIDs []string
}

// Admits reports whether the caller is one of the tenant's administrators.
func (t Tenant) Admits(caller Caller) bool { return caller.among(t.EntityIDs, t.GroupIDs) }

func (c Caller) among(entityIDs, groupIDs []string) bool {
	return slices.Contains(entityIDs, c.EntityID) ||
		slices.ContainsFunc(c.GroupIDs, func(id string) bool { return slices.Contains(groupIDs, id) })
}
