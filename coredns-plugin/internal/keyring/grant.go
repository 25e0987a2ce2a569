package keyring

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/quota"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Account is what one life of a tenant, or one peer of a whole pool, has lately done. It lasts through changes to the keys
// and the limits.
type Account struct {
	Usage  quota.Usage
	Recent history.Recent
}

// grant is what the feed has given a tenant. It never changes: news from the feed makes a new one.
type grant struct {
	pool    *zoneset.Pool
	account *Account
	// These are nil for a peer of the whole pool.
	tenant *feed.Tenant
	zones  []feed.Zone // the tenant's, sorted by name
}

// newGrant takes over the account of the grant before it, which may be nil, unless that was of an earlier namesake.
func newGrant(pool *zoneset.Pool, record *feed.Tenant, before *grant) *grant {
	g := &grant{pool: pool, tenant: record, zones: record.Zones}
	byName := func(x, y feed.Zone) int { return cmp.Compare(x.Name, y.Name) }
	if !slices.IsSortedFunc(g.zones, byName) { // Most tenants have one zone, and need no copy.
		g.zones = slices.SortedFunc(slices.Values(g.zones), byName)
	}
	if before != nil && before.tenant.ID == record.ID && before.grantedAt(record.Zone).Equal(g.grantedAt(record.Zone)) {
		g.account = before.account
	} else {
		g.account = &Account{}
	}
	g.account.Usage.SetUpdateRate(record.MaxUpdateRate)
	return g
}

// grantedAt is when the engine gave the tenant a zone. It is zero for a zone that the feed does not list.
func (g *grant) grantedAt(name dnsname.Name) time.Time {
	i, found := slices.BinarySearchFunc(g.zones, name, func(z feed.Zone, name dnsname.Name) int { return cmp.Compare(z.Name, name) })
	if !found {
		return time.Time{}
	}
	return g.zones[i].CreatedAt
}

// covers reports whether a zone is this tenant's.
//
// The name alone does not tell. After a crash or a failed write, or while other servers are further on, the store and the
// feed can speak of two lives of a zone, or of two tenants with one name. So the times of the grants must agree too, both
// for the zone and for the tenant's own.
func (g *grant) covers(z *zoneset.Zone) bool {
	if z.Tenant.ID.Name != g.tenant.Zone || !g.sameLife(z) {
		return false
	}
	if z.Name == g.tenant.Zone {
		return true
	}
	own := z.Tenant.Zone(g.tenant.Zone)
	return own == nil || g.sameLife(own)
}

// sameLife is also true for an orphan, which stays its tenant's although the feed does not list it.
func (g *grant) sameLife(z *zoneset.Zone) bool {
	at := g.grantedAt(z.Name)
	return at.IsZero() || at.Equal(z.Info().GrantedAt)
}
