package keyring

import (
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zoneset"
)

// CheckActive refuses the keys of a suspended tenant. Its peers pass, or their copies would expire and its names with them.
// The signature has verified by now, so the refusal is signed, can give its reason, and leaves the secret as good as it was.
func (k *Key) CheckActive() *refusal.Refusal {
	if k.IsPeer() || !k.grant.tenant.Suspended {
		return nil
	}
	return refusal.Suspended.Because("the tenant is suspended: its keys work again once the operator writes suspended=false")
}

// HoldsLeases reports whether a tenant's records stay although their leases have ended, because a suspension has kept their
// owners from renewing them.
func (r *Ring) HoldsLeases(id zoneset.TenantID, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	g, named := r.pool(id.Pool).current.Load().grants.Get(id.Name)
	return named && (g.tenant.Suspended || now.Before(g.tenant.LeasesHeldUntil))
}
