package api

import (
	"context"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
)

// Pools is the site's pools.
type Pools struct{ Collection[Pool, PoolRequest] }

// Peers returns the secondaries that get every zone of a pool.
func (p Pools) Peers(pool string) Peers { return peersAt(p.at.named(pool)) }

// Keys returns the keys of a pool's site zones.
func (p Pools) Keys(pool string) RotatableCollection[Key, KeyRequest] {
	return RotatableCollection[Key, KeyRequest]{Collection[Key, KeyRequest]{p.at.named(pool).below("keys")}}
}

// Servers returns what the DNS servers of a pool last reported.
func (p Pools) Servers(ctx context.Context, pool string) (Servers, error) {
	return get[Servers](ctx, p.at.named(pool).below("servers"), nil)
}

// Pool is a set of DNS servers, and one view of its zones. It gives each zone its SOA and NS records.
type Pool struct {
	Name        string   `json:"name"`
	Nameservers []string `json:"nameservers"`
	// Addresses is where resolvers ask, and UpdateServer where tenants send updates. Each may have a port.
	Addresses    []string `json:"addresses"`
	UpdateServer string   `json:"update_server"`
	Primary      string   `json:"primary"`
	Hostmaster   string   `json:"hostmaster"`
	TTL          Seconds  `json:"ttl"`
	NegativeTTL  Seconds  `json:"negative_ttl"`
	Refresh      Seconds  `json:"refresh"`
	Retry        Seconds  `json:"retry"`
	Expire       Seconds  `json:"expire"`
	// MatchClients is the prefixes whose unsigned queries get this view. Empty means anyone.
	MatchClients []string `json:"match_clients"`
	// Attributes is what a tenant's PoolAttributes are matched against.
	Attributes  map[string]string `json:"attributes"`
	CatalogZone string            `json:"catalog_zone"`
	// SiteZones is the parent zones that the pool serves itself. The tenants' zones below them are delegated with no further step.
	SiteZones []string `json:"site_zones"`
	// DNSSEC is whether the pool's zones are to be signed. [Pools.DNSSEC] says how far that has come.
	DNSSEC bool `json:"dnssec"`
}

// PoolRequest makes or changes a [Pool]. A new one needs Nameservers and Addresses.
type PoolRequest struct {
	Nameservers  []string          `json:"nameservers,omitzero"`
	Addresses    []string          `json:"addresses,omitzero"`
	UpdateServer *string           `json:"update_server,omitzero"`
	Primary      *string           `json:"primary,omitzero"`
	Hostmaster   *string           `json:"hostmaster,omitzero"`
	TTL          *Seconds          `json:"ttl,omitzero"`
	NegativeTTL  *Seconds          `json:"negative_ttl,omitzero"`
	Refresh      *Seconds          `json:"refresh,omitzero"`
	Retry        *Seconds          `json:"retry,omitzero"`
	Expire       *Seconds          `json:"expire,omitzero"`
	MatchClients []string          `json:"match_clients,omitzero"`
	Attributes   map[string]string `json:"attributes,omitzero"`
	SiteZones    []string          `json:"site_zones,omitzero"`
	DNSSEC       *bool             `json:"dnssec,omitzero"`
	// Force allows a change that takes a site zone away, with its records.
	Force bool `json:"force,omitzero"`
}

// Servers is the reports of a pool's DNS servers.
type Servers struct {
	// Mark is the store that holds the pool's records. It is zero until a server has polled.
	Mark    feed.Mark `json:"mark"`
	Servers []Server  `json:"servers"`
}

// ServerState says whether a DNS server answers.
type ServerState string

// The states of a DNS server.
const (
	ServerServing  ServerState = "serving"
	ServerHeldBack ServerState = "held_back" // It answers SERVFAIL, because it may lack records.
)

// Server is the last report of a DNS server. Each list has up to ten absolute names, and its count says how many there are.
type Server struct {
	Name     string    `json:"name"`
	Version  string    `json:"version"`
	LastPoll time.Time `json:"last_poll"`
	// Store is the identity of its store, and Position that store's last commit.
	Store    string      `json:"store"`
	Position string      `json:"position"`
	State    ServerState `json:"state"`
	// Reason is why it holds back: new_store or behind.
	Reason string `json:"reason"`
	// Health is nil until the server has sent it, which it does with each poll.
	Health *feed.Health `json:"health"`

	// RevivedKeys is the keys that it refuses, because a restore brought their revoked secrets back.
	RevivedKeys     []string `json:"revived_keys"`
	RevivedKeyCount int      `json:"revived_key_count"`
	// RevivedKeyPaths has the path in the mount of each of those that the engine still has.
	RevivedKeyPaths map[string]string `json:"revived_key_paths"`
	// ContestedZones is the zones that the engine lists under an earlier holder than the one whose records they have.
	ContestedZones     []string `json:"contested_zones"`
	ContestedZoneCount int      `json:"contested_zone_count"`
	// OrphanZones is the zones that it serves and the engine does not know.
	OrphanZones     []string `json:"orphan_zones"`
	OrphanZoneCount int      `json:"orphan_zone_count"`
}

// Peers is the secondaries of a pool or of a tenant.
type Peers = RotatableCollection[Peer, PeerRequest]

func peersAt(owner endpoint) Peers { return Peers{Collection[Peer, PeerRequest]{owner.below("peers")}} }

// Peer is a secondary server, with a key that works only for transfers to its address.
type Peer struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Pool    string `json:"pool"`
	TSIG
	// Zones is those that the configurations name: the pool's catalog, or the tenant's zones.
	Zones       []string `json:"zones"`
	BINDConfig  string   `json:"bind_config"`
	BINDOptions string   `json:"bind_options"`
	KnotConfig  string   `json:"knot_config"`
}

// PeerRequest makes or changes a [Peer]. A new one needs Address.
type PeerRequest struct {
	Address *string `json:"address,omitzero"`
	// Pool is for a tenant's peer.
	Pool *string `json:"pool,omitzero"`
	// Secret imports a secret, in base64. Only the operator may.
	Secret *string `json:"secret,omitzero"`
}
