package authority

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Copy is one version of a zone, and whose it was.
type Copy struct {
	Info store.Info
	Zone *zone.Zone
}

// Snapshot returns the tenants' zones of every pool as they are between two commits. It copies no record.
func (a *Authority) Snapshot() (at time.Time, copies []Copy) {
	a.mu.Lock()
	a.write.Lock()
	at = a.Now()
	for _, p := range a.pools {
		p.zones.Scan(func(_ dnsname.Name, h *held) bool {
			copies = append(copies, Copy{h.info, h.data.Load()})
			return true
		})
	}
	a.write.Unlock()
	a.mu.Unlock()
	slices.SortFunc(copies, func(x, y Copy) int { return compareInfos(x.Info, y.Info) })
	return at, copies
}

// Deleted lists the deleted zones whose records are still kept. Of several lives of a zone, the newest is last.
func (a *Authority) Deleted() (infos []store.Info) {
	a.mu.Lock()
	for _, p := range a.pools {
		infos = append(infos, p.retired...)
	}
	a.mu.Unlock()
	infos = slices.DeleteFunc(infos, func(info store.Info) bool { return info.Catalog })
	slices.SortFunc(infos, compareInfos)
	return infos
}

// KeptUntil is when the records of a deleted zone may be dropped.
func KeptUntil(info store.Info) time.Time { return info.DeletedAt.Add(retention) }

func compareInfos(x, y store.Info) int {
	return cmp.Or(cmp.Compare(x.Pool, y.Pool), cmp.Compare(x.Tenant, y.Tenant), cmp.Compare(x.Name, y.Name), x.DeletedAt.Compare(y.DeletedAt))
}
