// Package tenancy keeps the settings, pools, tenants, roles, keys and peers: in storage, and in memory with the indexes
// that make onboarding, signing and polling cost the same at any number of tenants. It enforces the rules that span them.
package tenancy

import (
	"context"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// Registry is the ways to read and change the records, one for each noun. All are safe for concurrent use. Only one
// Registry may write to a storage at a time, which the host ensures by sending writes to the active node.
type Registry struct {
	*db
	Settings  Settings
	Pools     Pools
	PoolPeers PoolPeers
	Tenants   Tenants
	Roles     Roles
	Keys      Keys
	Creds     Creds
	Access    Access
	Feed      Feed
	DNSSEC    DNSSEC
}

// New returns a registry that loads itself on first use.
func New(storage store.Storage, now func() time.Time, identities Identities, revoker Revoker, reporter Reporter) *Registry {
	d := &db{storage: storage, now: now, reporter: reporter, stale: map[string]struct{}{}}
	access, keys := Access{d, identities}, Keys{d}
	return &Registry{
		db: d, Settings: Settings{d}, Pools: Pools{d}, PoolPeers: PoolPeers{d}, Tenants: Tenants{d, revoker}, Roles: Roles{d},
		Keys: keys, Creds: Creds{d, access, keys}, Access: access, Feed: Feed{d}, DNSSEC: DNSSEC{d},
	}
}

// Load reads the storage now, so that the first request need not.
func (r *Registry) Load(ctx context.Context) error { return r.load(ctx) }

// Invalidate notes that a key under Prefix has changed in storage.
func (r *Registry) Invalidate(key string) { r.invalidate(key) }
