// Package feedlog is the contract with the DNS server (docs/internals/feed.md): its pages, the history that its versions name, and
// the ledger of when each tenant gained and lost zones.
package feedlog

import (
	"net/netip"
	"time"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Format is the version of the page's layout.
const Format = 1

// Reset says why a page starts a full listing. No change is ever dropped from the history, so the contract's third
// reason, expired, does not occur.
type Reset string

// The reasons for a full listing.
const (
	ResetStart   Reset = "start"
	ResetUnknown Reset = "unknown"
)

// Page is one answer to a poll.
type Page struct {
	Version string
	Reset   Reset
	More    bool
	Time    time.Time
	Domain  string
	Mark    Mark
	Stamp   time.Time
	Pool    *Pool
	Peers   []Peer
	Tenants []Tenant

	// PoolLife tells Pool from an earlier one of the same name. It is not sent.
	PoolLife uint64
}

// Mark is the store that has a pool's records, and how far it had come.
type Mark struct {
	Store    string    `json:"store"`
	Position string    `json:"position"`
	At       time.Time `json:"at"`
}

// IsZero reports whether there is no mark.
func (m Mark) IsZero() bool { return m.Store == "" }

// Pool is the apex of every zone in a pool.
type Pool struct {
	Name        string    `json:"name"`
	UpdatedAt   time.Time `json:"updated_at"`
	Nameservers []string  `json:"nameservers"`
	Primary     string    `json:"primary"`
	Hostmaster  string    `json:"hostmaster"`
	TTL         int64     `json:"ttl"`
	NegativeTTL int64     `json:"negative_ttl"`
	Refresh     int64     `json:"refresh"`
	Retry       int64     `json:"retry"`
	Expire      int64     `json:"expire"`

	CatalogZone  string         `json:"catalog_zone,omitempty"`
	UpdateServer string         `json:"update_server"`
	MatchClients []netip.Prefix `json:"match_clients,omitempty"`
}

// Tenant is the whole state of one tenant in one pool.
type Tenant struct {
	Name            string         `json:"name"`
	ID              string         `json:"id,omitempty"`
	Zone            string         `json:"zone"`
	UpdatedAt       time.Time      `json:"updated_at"`
	DeletedAt       time.Time      `json:"deleted_at,omitzero"`
	DeletedGrant    time.Time      `json:"deleted_grant,omitzero"`
	Zones           []Zone         `json:"zones,omitempty"`
	DeletedZones    []DeletedZone  `json:"deleted_zones,omitempty"`
	AllowUpdateFrom []netip.Prefix `json:"allow_update_from,omitempty"`
	AutoPTR         bool           `json:"auto_ptr,omitempty"`
	MaxRecords      int            `json:"max_records,omitempty"`
	MaxUpdateRate   int            `json:"max_update_rate,omitempty"`
	Keys            []Key          `json:"keys,omitempty"`
	Peers           []Peer         `json:"peers,omitempty"`
}

// Zone is a zone that a tenant has.
type Zone struct {
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"created_at"`
}

// DeletedZone is the last time that a zone was taken from a tenant.
type DeletedZone struct {
	Name      string    `json:"name"`
	DeletedAt time.Time `json:"deleted_at"`
}

// Key is a TSIG key.
type Key struct {
	Name      string         `json:"name"`
	Algorithm site.Algorithm `json:"algorithm"`
	Secret    []byte         `json:"secret"`
	Transfer  bool           `json:"transfer"`

	Names              []string      `json:"names,omitempty"`
	Types              []rrtype.Type `json:"types,omitempty"`
	ExpireRecordsAfter int64         `json:"expire_records_after,omitempty"`
	ExpiresAt          time.Time     `json:"expires_at,omitzero"`
	PreviousSecret     []byte        `json:"previous_secret,omitempty"`
	PreviousExpiresAt  time.Time     `json:"previous_expires_at,omitzero"`
	ImportedAt         time.Time     `json:"imported_at,omitzero"`
}

// Peer is a secondary. With no Address, it is only the notice that a pool's peer was deleted.
type Peer struct {
	Name    string  `json:"name"`
	Address string  `json:"address,omitempty"`
	Key     PeerKey `json:"key"`
	Life
}

// PeerKey is a peer's TSIG key.
type PeerKey struct {
	Name              string         `json:"name"`
	Algorithm         site.Algorithm `json:"algorithm,omitempty"`
	Secret            []byte         `json:"secret,omitempty"`
	PreviousSecret    []byte         `json:"previous_secret,omitempty"`
	PreviousExpiresAt time.Time      `json:"previous_expires_at,omitzero"`
	ImportedAt        time.Time      `json:"imported_at,omitzero"`
}

// Life is when a pool's peer was made, and when one of its name was last deleted.
type Life struct {
	CreatedAt time.Time `json:"created_at,omitzero"`
	DeletedAt time.Time `json:"deleted_at,omitzero"`
}

// NewPeer returns the wire form of a peer.
func NewPeer(peer site.Peer) Peer {
	return Peer{Name: peer.Name, Address: peer.Address.HostPort(), Key: PeerKey{
		Name: peer.KeyName, Algorithm: peer.Algorithm, Secret: peer.Secret,
		PreviousSecret: peer.PreviousSecret, PreviousExpiresAt: peer.PreviousExpiresAt, ImportedAt: peer.ImportedAt,
	}}
}

// NewPool returns the wire form of a pool whose defaults are filled in.
func NewPool(pool site.Pool, updatedAt time.Time) *Pool {
	wire := &Pool{
		Name: pool.Name, UpdatedAt: updatedAt, Primary: pool.Primary.Absolute(), Hostmaster: pool.Hostmaster.Absolute(),
		TTL: int64(pool.TTL.Seconds()), NegativeTTL: int64(pool.NegativeTTL.Seconds()),
		Refresh: int64(pool.Refresh.Seconds()), Retry: int64(pool.Retry.Seconds()), Expire: int64(pool.Expire.Seconds()),
		UpdateServer: pool.UpdateServer.HostPort(), MatchClients: pool.MatchClients,
	}
	if !pool.CatalogZone.IsZero() {
		wire.CatalogZone = pool.CatalogZone.Absolute()
	}
	for _, name := range pool.Nameservers {
		wire.Nameservers = append(wire.Nameservers, name.Absolute())
	}
	return wire
}

// NewKey returns the wire form of a key.
func NewKey(key site.Key) Key {
	wire := Key{
		Name: key.KeyName, Algorithm: key.Algorithm, Secret: key.Secret, Transfer: key.Transfer, Types: key.Types,
		ExpireRecordsAfter: int64(key.ExpireRecordsAfter.Seconds()), ExpiresAt: key.ExpiresAt,
		PreviousSecret: key.PreviousSecret, PreviousExpiresAt: key.PreviousExpiresAt, ImportedAt: key.ImportedAt,
	}
	for _, pattern := range key.Names {
		wire.Names = append(wire.Names, pattern.Absolute.String())
	}
	return wire
}
