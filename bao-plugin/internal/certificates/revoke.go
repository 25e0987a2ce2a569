package certificates

import (
	"context"
	"crypto/x509"
	"errors"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// Order asks for a revocation. The certificate need not be on record, but the caller has made sure that the issuer
// signed it.
type Order struct {
	Leaf   *x509.Certificate
	Issuer string
	Reason revocation.Reason
	// Tenant is whose certificate it is, or nil if that is not known. A compromised key is barred for this tenant.
	Tenant *site.TenantID
	// Reaches says which other certificates for a compromised key the caller may revoke. Nil means all of the tenant's.
	Reaches func(*x509.Certificate) bool
}

// Outcome is what an order has done.
type Outcome struct {
	revocation.Entry
	// Others is the further certificates that were revoked, since they have the compromised key.
	Others []revocation.Serial
	// Spared counts those that have the key, and are out of the order's reach. If there are any, the key is not barred.
	Spared int
}

// Revoke carries out an order. A repeat keeps the first time, and finishes what an error cut short.
func (v *Inventory) Revoke(ctx context.Context, order Order) (Outcome, error) {
	target := &entry{serial: revocation.SerialOf(order.Leaf.SerialNumber), notAfter: order.Leaf.NotAfter.Unix(), issuer: order.Issuer}
	turn := &v.revokeTurns[byte(crc32.ChecksumIEEE([]byte(target.serial)))]
	turn.Lock()
	defer turn.Unlock()

	var outcome Outcome
	entries := []*entry{target}
	if order.Tenant != nil {
		f := v.folder(*order.Tenant)
		defer f.dropSummary()
		if order.Reason != revocation.KeyCompromise {
			f.changing.RLock()
			defer f.changing.RUnlock()
		} else {
			f.changing.Lock()
			defer f.changing.Unlock()
			// The bar goes first, so that a key is never both revoked as compromised and signed again.
			others, spared, err := v.bar(ctx, f, order)
			if err != nil {
				return Outcome{}, err
			}
			for _, e := range others {
				outcome.Others = append(outcome.Others, e.serial)
			}
			entries, outcome.Spared = append(entries, others...), spared
		}
	}
	if err := v.revoke(ctx, entries, order.Reason); err != nil {
		return Outcome{}, err
	}
	err := v.revocations.View(ctx, func(s *revocation.State) { outcome.Entry, _ = s.Find(target.issuer, target.serial) })
	return outcome, err
}

// bar bars the key of an order. It returns the other certificates for that key within the order's reach, and counts
// the rest.
func (v *Inventory) bar(ctx context.Context, f *folder, order Order) (others []*entry, spared int, err error) {
	key, err := keyID(order.Leaf)
	if err != nil {
		return nil, 0, err
	}
	serial := revocation.SerialOf(order.Leaf.SerialNumber)
	var barred bool
	err = v.view(ctx, f, func(s *standing) {
		barred = s.barred[key]
		others = s.valid(func(e *entry) bool { return e.key == key && e.serial != serial })
	})
	if err == nil && order.Reaches != nil {
		all := len(others)
		others, err = v.where(ctx, f, others, order.Reaches)
		spared = all - len(others)
	}
	// A CSR can be replayed, so a certificate for a key gives a workload no say over the key's other users.
	if err == nil && !barred && spared == 0 {
		err = v.putBar(ctx, f, key)
	}
	return others, spared, err
}

func (v *Inventory) putBar(ctx context.Context, f *folder, key string) error {
	err := store.Put(ctx, v.storage, f.prefix+barredMark+key, &struct{}{})
	return f.settle(err, func(x *index) { x.barred[key] = true })
}

// RevokeOutside revokes the tenant's certificates that name anything outside its zones and networks.
func (v *Inventory) RevokeOutside(ctx context.Context, tenant site.Tenant) error {
	return v.revokeWhere(ctx, v.folder(tenant.ID), revocation.PrivilegeWithdrawn, func(leaf *x509.Certificate) bool {
		return !tenant.Owns(leaf)
	})
}

// RevokeOrphans revokes the certificates of every tenant that is not among those that living returns. It needs no
// record of a deletion, so it finishes one that was cut short at any point.
func (v *Inventory) RevokeOrphans(ctx context.Context, living func(context.Context) ([]*site.Tenant, error)) error {
	// The folders go first. A tenant is stored before its folder is made, so a new one cannot pass for a deleted one.
	folders, err := v.allFolders(ctx)
	if err != nil {
		return err
	}
	tenants, err := living(ctx)
	if err != nil {
		return err
	}
	lives := make(map[site.TenantID]bool, len(tenants))
	for _, tenant := range tenants {
		lives[tenant.ID] = true
	}
	var failures []error
	for _, f := range folders {
		if !lives[f.tenant] && !f.orphaned.Load() {
			err := v.revokeWhere(ctx, f, revocation.CessationOfOperation, nil)
			f.orphaned.Store(err == nil)
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// revokeWhere revokes the valid certificates of a folder that match. Nil matches all, and reads none.
func (v *Inventory) revokeWhere(ctx context.Context, f *folder, reason revocation.Reason, match func(*x509.Certificate) bool) error {
	f.changing.Lock()
	defer f.changing.Unlock()
	defer f.dropSummary()
	var entries []*entry
	err := v.view(ctx, f, func(s *standing) { entries = s.valid(func(*entry) bool { return true }) })
	if err == nil && match != nil {
		entries, err = v.where(ctx, f, entries, match)
	}
	if err != nil {
		return err
	}
	return v.revoke(ctx, entries, reason)
}

// valid returns the certificates that match, and are neither expired nor revoked.
func (s *standing) valid(match func(*entry) bool) []*entry {
	var entries []*entry
	for _, e := range unexpired(s.byEnd, s.now) {
		if match(e) && !e.revoked(s.revocations) {
			entries = append(entries, e)
		}
	}
	return entries
}

// where returns the entries whose certificates match.
func (v *Inventory) where(ctx context.Context, f *folder, entries []*entry, match func(*x509.Certificate) bool) ([]*entry, error) {
	var matched []*entry
	err := v.read(ctx, f, entries, func(i int, leaf *x509.Certificate) {
		if match(leaf) {
			matched = append(matched, entries[i])
		}
	})
	return matched, err
}

func (v *Inventory) revoke(ctx context.Context, entries []*entry, reason revocation.Reason) error {
	now := v.now().Unix()
	byIssuer := map[string][]revocation.Entry{}
	for _, e := range entries {
		byIssuer[e.issuer] = append(byIssuer[e.issuer], revocation.Entry{Serial: e.serial, At: now, Reason: reason, NotAfter: e.notAfter})
	}
	for _, issuer := range slices.Sorted(maps.Keys(byIssuer)) {
		if err := v.revocations.Add(ctx, issuer, byIssuer[issuer]); err != nil {
			return err
		}
	}
	return nil
}
