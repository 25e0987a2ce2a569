// Package secondary writes the configuration that makes BIND or Knot a peer. All that goes into it is a parsed name, an
// address or base64, so nothing needs escapes. Each ID in it holds the site's domain, so that it clashes with nothing.
package secondary

import (
	"fmt"
	"net/netip"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Setup is a peer, and what it fetches from where.
type Setup struct {
	Peer    site.Peer
	Primary network.Endpoint
	// Zones is a tenant's zones or, for a pool's peer, the catalog alone.
	Zones []hostname.Name
	// Suspension is why the peer may not transfer. Primary and Zones are then empty.
	Suspension error
}

// Config is the text for each program.
type Config struct {
	// BIND is statements for the top level. BINDOptions is what BIND takes only in options, or in a view.
	BIND, BINDOptions string
	Knot              string
}

// Config returns the configuration, or the reason that none would work.
func (s Setup) Config() (Config, error) {
	primary, err := netip.ParseAddrPort(s.Primary.HostPort())
	switch {
	case s.Suspension != nil:
		return Config{}, fmt.Errorf("the peer is suspended: %w", s.Suspension)
	case err != nil:
		return Config{}, fmt.Errorf("the update_server of pool %s is the host name %s, "+
			"and BIND and Knot take only an address as their primary: the operator must write one there", s.Peer.Pool, s.Primary.Host)
	case primary.Addr().Is4() != s.Peer.Addr().Is4():
		return Config{}, fmt.Errorf("%s cannot reach %s, the update_server of pool %s: "+
			"give the peer an address of the same IP version", s.Peer.Addr(), primary.Addr(), s.Peer.Pool)
	}
	return Config{BIND: s.bind(primary), BINDOptions: s.bindOptions(primary), Knot: s.knot(primary)}, nil
}

func (s Setup) followsCatalog() bool { return s.Peer.Tenant == "" }
