package site

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// Each peer costs the DNS server a NOTIFY for every change.
const (
	MaxPoolPeers   = 64
	MaxTenantPeers = 8
)

// A peer's key is named <peer>.<owner>.<kind>.<domain>. A key that is made for a tenant has fewer labels.
const (
	poolKind   = "pool"
	tenantKind = "tenant"
)

// Peer is a secondary server. It may transfer a whole pool or, if it has a Tenant, that tenant's zones in the pool.
type Peer struct {
	Name     string           `json:"name"`
	Pool     string           `json:"pool"`
	Tenant   string           `json:"tenant,omitempty"`
	TenantID TenantID         `json:"tenant_id,omitzero"`
	Address  network.Endpoint `json:"address"`
	// Granted is whether the operator named an address outside the tenant's networks.
	Granted bool `json:"granted,omitempty"`
	TSIG
}

// PoolPeerKeyName returns the TSIG name of a pool's peer.
func PoolPeerKeyName(domain hostname.Name, pool, name string) (string, error) {
	if err := CheckName("pool", pool); err != nil {
		return "", err
	}
	return peerKeyName(name, pool, poolKind, domain)
}

func peerKeyName(name, owner, kind string, domain hostname.Name) (string, error) {
	if err := CheckName("peer", name); err != nil {
		return "", err
	}
	keyName := strings.Join([]string{name, owner, kind, domain.String()}, ".")
	if len(keyName) > maxKeyName {
		return "", refusal.Invalid("the key of peer %s would have a name of %d bytes, and %d is the most: "+
			"choose a shorter name", name, len(keyName), maxKeyName)
	}
	return keyName + ".", nil
}

// IsPeerKeyName reports whether a TSIG name is one that a peer has, or could be given.
func IsPeerKeyName(keyName string, domain hostname.Name) bool {
	labels := strings.SplitN(keyName, ".", 4)
	return len(labels) == 4 && (labels[2] == poolKind || labels[2] == tenantKind) && labels[3] == domain.Absolute()
}

// NewPoolPeer returns a peer of a pool, with a new key and no address.
func NewPoolPeer(domain hostname.Name, pool, name string) (Peer, error) {
	keyName, err := PoolPeerKeyName(domain, pool, name)
	return Peer{Name: name, Pool: pool, TSIG: newTSIG(keyName)}, err
}

// NewTenantPeer returns a peer of a tenant, with a new key and no address or pool.
func NewTenantPeer(domain hostname.Name, tenant Tenant, name string) (Peer, error) {
	keyName, err := peerKeyName(name, tenant.Name, tenantKind, domain)
	return Peer{Name: name, Tenant: tenant.Name, TenantID: tenant.ID, TSIG: newTSIG(keyName)}, err
}

// Addr returns the peer's IP address, which is not valid if it has none.
func (p Peer) Addr() netip.Addr {
	addr, _ := netip.ParseAddr(p.Address.Host)
	return addr
}

// Check reports the first rule that the peer breaks.
func (p Peer) Check() error {
	addr := p.Addr()
	switch {
	case !addr.IsValid():
		return refusal.Invalid("address is required: give the secondary's IP address, with a port unless that is 53")
	case !addr.IsGlobalUnicast() && !addr.IsLoopback():
		return refusal.Invalid("address: %s is a broadcast or link-local address: give one that is routed to the secondary", addr)
	}
	return nil
}

// Suspension says why a tenant's peer may not transfer, and is nil if it may.
func (p Peer) Suspension(tenant Tenant) error {
	switch {
	case !slices.Contains(tenant.Pools, p.Pool):
		return refusal.Invalid("pool: tenant %s is not in pool %s: choose one of %v", tenant.Name, refusal.Quote(p.Pool), tenant.Pools)
	case !p.Granted && !tenant.HasAddress(p.Addr()):
		return refusal.Invalid("address: %s is outside the networks of tenant %s: "+
			"choose an address in them, or ask the operator to write it under tenants/%s/peers", p.Addr(), tenant.Name, tenant.Name)
	}
	return nil
}
