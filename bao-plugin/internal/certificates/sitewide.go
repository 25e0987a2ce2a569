package certificates

import (
	"context"
	"crypto/x509"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// SiteQuery asks for a page of the certificates of many tenants. Its Limit must not be 0.
//
// A page is picked from the indexes in memory, and only its own certificates are read. A search by name looks only at the
// tenant whose zone holds the name.
type SiteQuery struct {
	Page
	Tenants []*site.Tenant
	// Name, if it is set, keeps to the certificates that have this DNS name, a wildcard that covers it, or this URI.
	Name string
	// Bounded keeps to those that have ended by Within from now.
	Bounded bool
	Within  time.Duration
}

// SitePage is the answer to a SiteQuery.
type SitePage struct {
	Certificates []Owned
	// Next is the After of the next page, or empty if this is the last.
	Next revocation.Serial
}

// Owned is a certificate and the name of its tenant.
type Owned struct {
	Status
	Tenant string
}

// ListSite returns certificates in the order of their serial numbers.
func (v *Inventory) ListSite(ctx context.Context, q SiteQuery) (SitePage, error) {
	return v.sitePage(ctx, q, selection{
		order: serialOrder,
		from:  func(s *snapshot) []*entry { return after(s.bySerial, &entry{serial: q.After}, serialOrder) },
		wants: q.endsInTime,
	})
}

// ListSiteByEnd is ListSite with the soonest to end first. If the certificate in After has been deleted, the list starts over.
func (v *Inventory) ListSiteByEnd(ctx context.Context, q SiteQuery) (SitePage, error) {
	last, err := v.entryOf(ctx, q.After)
	if err != nil {
		return SitePage{}, err
	}
	return v.sitePage(ctx, q, selection{
		order: endOrder,
		from:  func(s *snapshot) []*entry { return after(s.byEnd, last, endOrder) },
		wants: q.endsInTime,
	})
}

func (q SiteQuery) endsInTime(s *snapshot, e *entry) bool {
	return !q.Bounded || e.notAfter <= s.now.Add(q.Within).Unix()
}

// ExpiringInSite returns the certificates that still need renewing, the soonest to end first. Unless the query is Bounded,
// that is those which are due. If the certificate in After has been deleted, the list starts over.
func (v *Inventory) ExpiringInSite(ctx context.Context, q SiteQuery, config site.Config) (SitePage, error) {
	last, err := v.entryOf(ctx, q.After)
	if err != nil {
		return SitePage{}, err
	}
	if !q.Bounded {
		q.Within = config.RenewBefore
	}
	return v.sitePage(ctx, q, selection{
		order: endOrder,
		from: func(s *snapshot) []*entry {
			ending := expired(s.byEnd, s.now.Add(q.Within+time.Second))
			return after(ending, last, endOrder)
		},
		wants: func(s *snapshot, e *entry) bool {
			due := !s.now.Before(profile.RenewAt(config, time.Unix(0, e.issuedAt), time.Unix(e.notAfter, 0)))
			return (due || q.Bounded) && s.needsRenewal(e)
		},
	})
}

// entryOf returns, for a serial number that is not on record, an entry that sorts before all others.
func (v *Inventory) entryOf(ctx context.Context, serial revocation.Serial) (*entry, error) {
	found := &entry{}
	tenant, onRecord, err := v.Owner(ctx, serial)
	if !onRecord {
		return found, err
	}
	err = v.folder(tenant).withIndex(ctx, func(x *index) error {
		if e := x.find(serial); e != nil {
			found = e
		}
		return nil
	})
	return found, err
}

// selection is which certificates a list has. from returns a folder's candidates, in order.
type selection struct {
	order func(a, b *entry) int
	from  func(*snapshot) []*entry
	wants func(*snapshot, *entry) bool
}

// picked is an entry that is on a page.
type picked struct {
	*entry
	tenant *site.Tenant
}

func (v *Inventory) sitePage(ctx context.Context, q SiteQuery, sel selection) (SitePage, error) {
	tenants, err := v.tenantsToSearch(ctx, q)
	if err != nil {
		return SitePage{}, err
	}
	var first []picked
	for _, tenant := range tenants {
		f := v.folder(tenant.ID)
		var named map[revocation.Serial]bool
		if q.Name != "" {
			named, err = f.serving(ctx, *tenant, q.Name)
			if err != nil {
				return SitePage{}, err
			}
		}
		err := f.view(ctx, func(s *snapshot) {
			for _, e := range sel.from(s) {
				i, _ := slices.BinarySearchFunc(first, e, func(p picked, e *entry) int { return sel.order(p.entry, e) })
				if i > q.Limit { // One more than the page is kept, which shows whether another page follows.
					break
				}
				if (q.Name == "" || named[e.serial]) && sel.wants(s, e) {
					first = slices.Insert(first[:min(len(first), q.Limit)], i, picked{e, tenant})
				}
			}
		})
		if err != nil {
			return SitePage{}, err
		}
	}
	var page SitePage
	if len(first) > q.Limit {
		first = first[:q.Limit]
		page.Next = first[q.Limit-1].serial
	}
	page.Certificates, err = v.readPicked(ctx, first)
	return page, err
}

// tenantsToSearch leaves out the tenants that have no certificate, or cannot have one for the query's name.
func (v *Inventory) tenantsToSearch(ctx context.Context, q SiteQuery) ([]*site.Tenant, error) {
	if q.Name != "" {
		leaf := leafFor(q.Name)
		return slices.DeleteFunc(slices.Clone(q.Tenants), func(t *site.Tenant) bool { return !t.Owns(leaf) }), nil
	}
	folders, err := v.listedFolders(ctx)
	hasFolder := make(map[site.TenantID]bool, len(folders))
	for _, f := range folders {
		hasFolder[f.tenant] = true
	}
	return slices.DeleteFunc(slices.Clone(q.Tenants), func(t *site.Tenant) bool { return !hasFolder[t.ID] }), err
}

// serving returns the certificates, in any state, that have a DNS name, the wildcard that covers it, or a URI.
func (f *folder) serving(ctx context.Context, tenant site.Tenant, name string) (map[revocation.Serial]bool, error) {
	_, parent, _ := strings.Cut(name, ".")
	wildcard := "*." + parent
	var candidates []*entry
	err := f.view(ctx, func(s *snapshot) {
		candidates = slices.DeleteFunc(slices.Clone(s.bySerial), func(e *entry) bool {
			c := e.contents.Load()
			return c != nil && !c.mayHold(name) && !c.mayHold(wildcard)
		})
	})
	if err != nil {
		return nil, err
	}
	found, footprint := map[revocation.Serial]bool{}, tenant.Footprint()
	err = f.read(ctx, candidates, func(i int, leaf *x509.Certificate) {
		candidates[i].noteContents(leaf, footprint)
		found[candidates[i].serial] = slices.Contains(site.NamesOf(leaf), name) || slices.Contains(leaf.DNSNames, wildcard)
	})
	return found, err
}

// readPicked reads several tenants' certificates side by side. It keeps their order, and passes over one that was tidied meanwhile.
func (v *Inventory) readPicked(ctx context.Context, all []picked) ([]Owned, error) {
	byTenant := map[*site.Tenant][]*entry{}
	for _, p := range all {
		byTenant[p.tenant] = append(byTenant[p.tenant], p.entry)
	}
	var mu sync.Mutex
	read := map[revocation.Serial]Status{}
	var group errgroup.Group
	group.SetLimit(store.ParallelCalls)
	for tenant, entries := range byTenant {
		group.Go(func() error {
			statuses, err := v.folder(tenant.ID).statuses(ctx, func(*snapshot) []*entry { return entries })
			mu.Lock()
			defer mu.Unlock()
			for _, status := range statuses {
				read[revocation.SerialOf(status.Leaf.SerialNumber)] = status
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var owned []Owned
	for _, p := range all {
		if status, found := read[p.serial]; found {
			owned = append(owned, Owned{status, p.tenant.Name})
		}
	}
	return owned, nil
}
