// Package feed is the engine's account of who owns which zones and keys, as the DNS server reads it.
// docs/internals/feed.md is the contract.
package feed

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// The layouts of a page. A reader gets WholeTenants unless its query asks for Format.
const (
	// WholeTenants has all of a tenant's keys in its entry.
	WholeTenants = 1
	// Format is the newest layout. Keys come apart from their tenants, and only those that changed.
	Format = 2
)

// MaxPageBytes is the most JSON that a page of Format has, however large a tenant is.
const MaxPageBytes = 1536 << 10

// Reset says why a page starts a full listing.
type Reset string

const (
	// Start is the Reset for a reader that sent no version.
	Start Reset = "start"
	// UnknownHistory is the Reset of an OpenBao that was rebuilt or restored, or is another one.
	UnknownHistory Reset = "unknown"
)

// Page is one answer of the feed.
type Page struct {
	Format  int       `json:"format"`
	Version string    `json:"version"`
	Reset   Reset     `json:"reset"`
	More    bool      `json:"more"`
	Time    time.Time `json:"time"`
	Pool    *Pool     `json:"pool"`
	Peers   []Peer    `json:"peers"`
	Tenants []Tenant  `json:"tenants"`

	// Keys is applied after Tenants. A page of WholeTenants has none.
	Keys []KeyChanges `json:"keys,omitempty"`
	// Backlog means that More is set only for tenants whose changes did not fit their share of the page.
	Backlog bool `json:"backlog,omitempty"`

	// DNSSEC is on every page of a pool that is or was signed. It holds secrets, unlike Pool.
	DNSSEC *DNSSEC `json:"dnssec,omitempty"`

	// Domain is the root while the engine has no settings.
	Domain dnsname.Name `json:"domain,omitzero"`
	// Mark is the store that the pool was last served from, or zero.
	Mark  Mark      `json:"mark,omitzero"`
	Stamp time.Time `json:"stamp,omitzero"`
	// SizesMemory names the engine's memory of the sizes in queries. It changes when the engine has lost them.
	SizesMemory string `json:"sizes_memory,omitempty"`

	// Faults has a line for the log for each entry that could not be read. Unreadable is the tenants among those.
	Faults     []error        `json:"-"`
	Unreadable []dnsname.Name `json:"-"`
}

// Pool is what all zones of a pool share.
type Pool struct {
	Name        string         `json:"name,omitempty"`
	UpdatedAt   time.Time      `json:"updated_at"`
	Nameservers []dnsname.Name `json:"nameservers"`
	Primary     dnsname.Name   `json:"primary"`
	Hostmaster  dnsname.Name   `json:"hostmaster"`
	TTL         uint32         `json:"ttl"`
	NegativeTTL uint32         `json:"negative_ttl"`
	Refresh     uint32         `json:"refresh"`
	Retry       uint32         `json:"retry"`
	Expire      uint32         `json:"expire"`

	CatalogZone  dnsname.Name   `json:"catalog_zone,omitzero"`
	UpdateServer string         `json:"update_server,omitempty"`
	MatchClients []netip.Prefix `json:"match_clients,omitempty"`
	// VoucherKey is the public key that vouchers are checked with. It is nil until the engine has issued one.
	VoucherKey []byte `json:"voucher_key,omitempty"`

	// These are set for a pool with site zones. Addresses is what its name servers get there, and SiteLabels the labels just
	// below the domain that no tenant can take.
	Addresses  []netip.Addr `json:"addresses,omitempty"`
	SiteLabels []string     `json:"site_labels,omitempty"`
}

// Peer is a secondary, known by the name of its key. With no Address it is only the notice of a deletion.
type Peer struct {
	Name      string         `json:"name"`
	Address   netip.AddrPort `json:"address,omitzero"`
	Key       Key            `json:"key"`
	CreatedAt time.Time      `json:"created_at,omitzero"`
	DeletedAt time.Time      `json:"deleted_at,omitzero"`
}

// Tenant is the state of one tenant in one pool. It has Keys only in a page of WholeTenants. With no Zones it is only the
// notice of a deletion.
type Tenant struct {
	Name            string         `json:"name"`
	ID              string         `json:"id,omitempty"`
	Zone            dnsname.Name   `json:"zone"`
	UpdatedAt       time.Time      `json:"updated_at"`
	DeletedAt       time.Time      `json:"deleted_at,omitzero"`
	DeletedGrant    time.Time      `json:"deleted_grant,omitzero"`
	Zones           []Zone         `json:"zones,omitempty"`
	DeletedZones    []DeletedZone  `json:"deleted_zones,omitempty"`
	AllowUpdateFrom []netip.Prefix `json:"allow_update_from,omitempty"`
	AutoPTR         bool           `json:"auto_ptr,omitempty"`
	MaxRecords      int            `json:"max_records,omitempty"`
	MaxBytes        *int           `json:"max_bytes,omitempty"` // Read it with ByteLimit.
	MaxUpdateRate   int            `json:"max_update_rate,omitempty"`
	Keys            []Key          `json:"keys,omitempty"`
	Peers           []Peer         `json:"peers,omitempty"`

	// Suspended stops the tenant's keys, but not its peers. No record's lease ends meanwhile, nor before LeasesHeldUntil.
	Suspended       bool      `json:"suspended,omitempty"`
	LeasesHeldUntil time.Time `json:"leases_held_until,omitzero"`
}

// DefaultMaxBytes is the limit of a tenant whose entry names none.
const DefaultMaxBytes = 64 << 20

// ByteLimit returns the most bytes that the tenant's records may take in the pool, or 0 for no limit.
func (t *Tenant) ByteLimit() int {
	if t.MaxBytes == nil {
		return DefaultMaxBytes
	}
	return *t.MaxBytes
}

// Zone is the grant of a zone.
type Zone struct {
	Name      dnsname.Name `json:"name"`
	CreatedAt time.Time    `json:"created_at"`
}

// DeletedZone is the end of a grant.
type DeletedZone struct {
	Name      dnsname.Name `json:"name"`
	DeletedAt time.Time    `json:"deleted_at"`
}

// Key is a TSIG key.
type Key struct {
	Name      dnsname.Name `json:"name"`
	Algorithm dnsname.Name `json:"algorithm"`
	Secret    []byte       `json:"secret,omitempty"`
	Transfer  bool         `json:"transfer,omitempty"`
	scope.Scope
	// ExpireRecordsAfter is the longest lease, in seconds, of the records that the key adds. 0 is none.
	ExpireRecordsAfter uint32 `json:"expire_records_after,omitempty"`
	// ExpiresAt ends the key, unless it is zero.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// PreviousSecret verifies too, until PreviousExpiresAt.
	PreviousSecret    []byte    `json:"previous_secret,omitempty"`
	PreviousExpiresAt time.Time `json:"previous_expires_at,omitzero"`
	// ImportedAt is when the operator gave the key its secret. It is zero if the engine made it.
	ImportedAt time.Time `json:"imported_at,omitzero"`
}

// Check refuses a page that this release must not act on.
func (p *Page) Check() error {
	switch {
	case p.Format > Format:
		return fmt.Errorf("the feed has format %d, and this release reads up to %d: upgrade the DNS server", p.Format, Format)
	case p.Format < 1 || p.Version == "":
		return errors.New("the answer is not a feed: check mount in the Corefile")
	case p.Pool != nil && len(p.Pool.Nameservers) == 0:
		return errors.New("the feed's pool has no name servers")
	}
	return nil
}
