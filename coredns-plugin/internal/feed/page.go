// Package feed follows the engine's account of who owns which zones and keys. docs/feed.md is the contract.
package feed

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/scope"
)

const format = 1

// Reset says why a page starts a full listing.
type Reset string

// UnknownHistory is the Reset of an OpenBao that was rebuilt or restored, or is another one.
const UnknownHistory Reset = "unknown"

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
}

// Pool is what all zones of a pool share.
type Pool struct {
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
}

// Peer is a secondary, known by the name of its key. With no Address it is only the notice of a deletion.
type Peer struct {
	Name      string         `json:"name"`
	Address   netip.AddrPort `json:"address,omitzero"`
	Key       Key            `json:"key"`
	CreatedAt time.Time      `json:"created_at,omitzero"`
	DeletedAt time.Time      `json:"deleted_at,omitzero"`
}

// Tenant is the whole state of one tenant in one pool. With no Zones it is only the notice of a deletion.
type Tenant struct {
	Name            string         `json:"name"`
	Zone            dnsname.Name   `json:"zone"`
	UpdatedAt       time.Time      `json:"updated_at"`
	DeletedAt       time.Time      `json:"deleted_at,omitzero"`
	Zones           []Zone         `json:"zones,omitempty"`
	DeletedZones    []DeletedZone  `json:"deleted_zones,omitempty"`
	AllowUpdateFrom []netip.Prefix `json:"allow_update_from,omitempty"`
	AutoPTR         bool           `json:"auto_ptr,omitempty"`
	MaxRecords      int            `json:"max_records,omitempty"`
	MaxUpdateRate   int            `json:"max_update_rate,omitempty"`
	Keys            []Key          `json:"keys,omitempty"`
	Peers           []Peer         `json:"peers,omitempty"`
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
	Secret    []byte       `json:"secret"`
	Transfer  bool         `json:"transfer,omitempty"`
	scope.Scope
	// ExpireRecordsAfter is the longest lease, in seconds, of the records that the key adds. 0 is none.
	ExpireRecordsAfter uint32 `json:"expire_records_after,omitempty"`
	// ExpiresAt ends the key, unless it is zero.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// PreviousSecret verifies too, until PreviousExpiresAt.
	PreviousSecret    []byte    `json:"previous_secret,omitempty"`
	PreviousExpiresAt time.Time `json:"previous_expires_at,omitzero"`
}

// Check refuses a page that this release must not act on.
func (p *Page) Check() error {
	switch {
	case p.Format > format:
		return fmt.Errorf("the feed has format %d, and this release reads up to %d: upgrade the DNS server", p.Format, format)
	case p.Format < 1 || p.Version == "":
		return errors.New("the answer is not a feed: check mount in the Corefile")
	case p.Pool != nil && len(p.Pool.Nameservers) == 0:
		return errors.New("the feed's pool has no name servers")
	}
	for _, peer := range p.Peers {
		if peer.Address.IsValid() && len(peer.Key.Secret) == 0 {
			return fmt.Errorf("the feed's peer %q has no secret", peer.Name)
		}
	}
	for _, t := range p.Tenants {
		for _, peer := range t.Peers {
			if !peer.Address.IsValid() || len(peer.Key.Secret) == 0 {
				return fmt.Errorf("the feed's peer %q has no address or no secret", peer.Name)
			}
		}
		if t.Zone == dnsname.Root {
			return fmt.Errorf("the feed's tenant %q has no zone of its own", t.Name)
		}
		for _, z := range t.Zones {
			if z.Name == dnsname.Root || z.CreatedAt.IsZero() {
				return fmt.Errorf("a zone of the feed's tenant %q has no name or no time", t.Name)
			}
		}
		for _, k := range t.Keys {
			if len(k.Secret) == 0 {
				return fmt.Errorf("the feed's key %s has no secret", k.Name)
			}
		}
	}
	return nil
}
