// Package feedlog is what the engine must remember to serve the feed (docs/internals/feed.md): the history that its
// versions name, and the ledger of when each tenant gained and lost zones. The feed's own types are in api/feed.
package feedlog

import (
	"net/netip"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Page is one answer to a poll, with what the engine needs to take in the server's report.
type Page struct {
	feed.Page
	// PoolLife tells the page's pool from an earlier one of the same name. It is not sent.
	PoolLife uint64
}

// WireName returns a name that was checked before it was stored. A damaged one becomes the root, which the DNS server
// refuses as a zone and never matches as a key, so that it costs one entry and not the page.
func WireName(text string) dnsname.Name {
	name, _ := dnsname.Parse(text)
	return name
}

// NewPeer returns the wire form of a peer.
func NewPeer(peer site.Peer) feed.Peer {
	return feed.Peer{Name: peer.Name, Address: netip.AddrPortFrom(peer.Addr(), peer.Address.PortOrDefault()), Key: newTSIG(peer.TSIG)}
}

// NewPool returns the wire form of a pool whose defaults are filled in.
func NewPool(pool site.Pool, updatedAt time.Time) *feed.Pool {
	wire := &feed.Pool{
		Name:         pool.Name,
		UpdatedAt:    updatedAt,
		Primary:      WireName(pool.Primary.Absolute()),
		Hostmaster:   WireName(pool.Hostmaster.Absolute()),
		TTL:          seconds(pool.TTL),
		NegativeTTL:  seconds(pool.NegativeTTL),
		Refresh:      seconds(pool.Refresh),
		Retry:        seconds(pool.Retry),
		Expire:       seconds(pool.Expire),
		CatalogZone:  WireName(pool.CatalogZone.Absolute()),
		UpdateServer: pool.UpdateServer.HostPort(),
		MatchClients: pool.MatchClients,
	}
	for _, name := range pool.Nameservers {
		wire.Nameservers = append(wire.Nameservers, WireName(name.Absolute()))
	}
	return wire
}

// NewKey returns the wire form of a key.
func NewKey(key site.Key) feed.Key {
	wire := newTSIG(key.TSIG)
	wire.Transfer, wire.Types = key.Transfer, key.Types
	wire.ExpireRecordsAfter, wire.ExpiresAt = seconds(key.ExpireRecordsAfter), key.ExpiresAt
	for _, entry := range key.Names {
		wire.Names = append(wire.Names, entry.Absolute)
	}
	return wire
}

func newTSIG(key site.TSIG) feed.Key {
	return feed.Key{
		Name: WireName(key.KeyName), Algorithm: WireName(string(key.Algorithm)), Secret: key.Secret,
		PreviousSecret: key.PreviousSecret, PreviousExpiresAt: key.PreviousExpiresAt, ImportedAt: key.ImportedAt,
	}
}

func seconds(d time.Duration) uint32 { return uint32(d / time.Second) }
