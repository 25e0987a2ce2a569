package certificates

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// RevokeRequest asks for a revocation. The certificate need not be on record, but the caller has made sure that the issuer
// signed it.
type RevokeRequest struct {
	Leaf   *x509.Certificate
	Issuer string
	Reason revocation.Reason
	// Tenant is whose certificate it is, or nil if that is not known. A compromised key is barred for this tenant.
	Tenant *site.TenantID
	// MayRevoke says which other certificates for a compromised key the caller may revoke. Nil means all of the tenant's.
	MayRevoke func(*x509.Certificate) bool
	// Holder, if it is set, lets go of the certificate, which is then revoked only if it has no other.
	Holder Holder
}

// RevokeResult is what a request has done.
type RevokeResult struct {
	revocation.Entry
	// State is Revoked, unless there are Holders left. Then Entry has only the serial number.
	State   State
	Holders int
	// Others is the further certificates that were revoked, since they have the compromised key.
	Others []revocation.Serial
	// OutOfReach counts those that have the key, and are out of the request's reach. If there are any, the key is not barred.
	OutOfReach int
	// Warnings says why a compromised key was not barred.
	Warnings []string
}

// Revoke carries out a request. A repeat keeps the first time, and finishes what an error cut short.
func (v *Inventory) Revoke(ctx context.Context, request RevokeRequest) (RevokeResult, error) {
	target := &entry{serial: revocation.SerialOf(request.Leaf.SerialNumber), notAfter: request.Leaf.NotAfter.Unix(), issuer: request.Issuer}
	locks := &v.unowned
	var f *folder
	if request.Tenant != nil {
		f = v.folder(*request.Tenant)
		locks = &f.revoking
	}
	unlock, err := locks.Lock(ctx, target.serial)
	if err != nil {
		return RevokeResult{}, err
	}
	defer unlock()

	result := RevokeResult{State: Revoked}
	var entries []*entry
	var onRecord *entry
	if f != nil {
		holders, state, err := f.letGo(ctx, request)
		if err != nil || holders > 0 {
			return RevokeResult{Entry: revocation.Entry{Serial: target.serial}, State: state, Holders: holders}, err
		}
		err = f.withIndex(ctx, func(x *index) error {
			onRecord = x.find(target.serial)
			return nil
		})
		if err != nil {
			return RevokeResult{}, err
		}
		defer f.dropSummary()
		if request.Reason != revocation.KeyCompromise {
			f.changing.RLock()
			defer f.changing.RUnlock()
		} else {
			f.changing.Lock()
			defer f.changing.Unlock()
			// The bar goes first, so that a key is never both revoked as compromised and signed again.
			others, spared, err := f.barKey(ctx, request, onRecord)
			if err != nil {
				return RevokeResult{}, err
			}
			for _, e := range others {
				result.Others = append(result.Others, e.serial)
			}
			entries, result.OutOfReach = others, spared
		}
	}
	// A certificate that has ended and been deleted gets no entry. No client accepts it, and it has no place under max_certs,
	// so whoever has kept many could fill the CRL.
	if onRecord != nil || !target.expired(v.now()) {
		entries = append([]*entry{target}, entries...)
	}
	if err := v.revoke(ctx, entries, request.Reason); err != nil {
		return RevokeResult{}, err
	}
	if result.OutOfReach > 0 {
		result.Warnings = []string{fmt.Sprintf("the key is also in certificates outside the caller's roles (%d), so it is not barred "+
			"and those stay valid: have one of the tenant's administrators repeat this request", result.OutOfReach)}
	}
	if request.Reason == revocation.KeyCompromise && request.Tenant == nil {
		result.Warnings = []string{"no tenant has the certificate's names, so its key is not barred: " +
			"onboard the tenant, and repeat this request"}
	}
	result.Entry = revocation.Entry{Serial: target.serial, At: v.now().Unix(), Reason: request.Reason, NotAfter: target.notAfter}
	err = v.revocations.View(ctx, func(s *revocation.State) {
		if stored, found := s.Find(target.issuer, target.serial); found {
			result.Entry = stored
		}
	})
	return result, err
}

// barKey bars the key of a request. It returns the other certificates for that key within the request's reach, and counts
// the rest. onRecord is nil if the folder lacks the certificate.
func (f *folder) barKey(ctx context.Context, request RevokeRequest, onRecord *entry) (others []*entry, spared int, err error) {
	key, err := keyID(request.Leaf)
	if err != nil {
		return nil, 0, err
	}
	serial := revocation.SerialOf(request.Leaf.SerialNumber)
	err = f.view(ctx, func(s *snapshot) {
		others = s.valid(func(e *entry) bool { return e.key == key && e.serial != serial })
	})
	if err == nil && request.MayRevoke != nil {
		all := len(others)
		others, err = f.filter(ctx, others, request.MayRevoke)
		spared = all - len(others)
	}
	// A CSR can be replayed, so a certificate for a key gives a workload no say over the key's other users.
	if err != nil || spared > 0 {
		return others, spared, err
	}
	holder := unknownHolder
	if onRecord != nil {
		holder = onRecord.workload
	} else if request.MayRevoke != nil {
		holder = unknownWorkload
	}
	return others, 0, f.putBar(ctx, key, holder)
}

// RevokeOutside revokes the tenant's certificates that name anything outside its zones and networks.
func (v *Inventory) RevokeOutside(ctx context.Context, tenant site.Tenant) error {
	f := v.folder(tenant.ID)
	f.changing.Lock()
	defer f.changing.Unlock()
	defer f.dropSummary()
	footprint := tenant.Footprint()
	outside, err := f.search(ctx, tenant,
		func(c *contents) bool { return !footprint.Covers(c.footprint) },
		func(leaf *x509.Certificate) bool { return !tenant.Owns(leaf) })
	if err != nil {
		return err
	}
	return f.revoke(ctx, outside, revocation.PrivilegeWithdrawn)
}

// RevokeOrphans revokes the certificates of every tenant that is not among those that existing returns. It needs no
// record of a deletion, so it finishes one that was cut short at any point.
func (v *Inventory) RevokeOrphans(ctx context.Context, existing func(context.Context) ([]*site.Tenant, error)) error {
	// The folders go first. A tenant is stored before its folder is made, so a new one cannot pass for a deleted one.
	folders, err := v.allFolders(ctx)
	if err != nil {
		return err
	}
	tenants, err := existing(ctx)
	if err != nil {
		return err
	}
	exists := make(map[site.TenantID]bool, len(tenants))
	for _, tenant := range tenants {
		exists[tenant.ID] = true
	}
	var failures []error
	for _, f := range folders {
		if !exists[f.tenant] && !f.orphaned.Load() {
			failures = append(failures, f.revokeAll(ctx))
		}
	}
	return errors.Join(failures...)
}

// RevokeAll revokes the certificates of a tenant that has been deleted.
func (v *Inventory) RevokeAll(ctx context.Context, tenant site.TenantID) error {
	return v.folder(tenant).revokeAll(ctx)
}

// revokeAll revokes the valid certificates of a deleted tenant, and reads none.
func (f *folder) revokeAll(ctx context.Context) error {
	f.changing.Lock()
	defer f.changing.Unlock()
	defer f.dropSummary()
	var entries []*entry
	err := f.view(ctx, func(s *snapshot) { entries = s.valid(func(*entry) bool { return true }) })
	if err != nil {
		return err
	}
	err = f.revoke(ctx, entries, revocation.CessationOfOperation)
	f.orphaned.Store(err == nil)
	return err
}

// valid returns the certificates that match, and are neither expired nor revoked.
func (s *snapshot) valid(match func(*entry) bool) []*entry {
	var entries []*entry
	for _, e := range unexpired(s.byEnd, s.now) {
		if match(e) && !e.revoked(s.revocations) {
			entries = append(entries, e)
		}
	}
	return entries
}

// filter returns the entries whose certificates match.
func (f *folder) filter(ctx context.Context, entries []*entry, match func(*x509.Certificate) bool) ([]*entry, error) {
	var matched []*entry
	err := f.read(ctx, entries, func(i int, leaf *x509.Certificate) {
		if match(leaf) {
			matched = append(matched, entries[i])
		}
	})
	return matched, err
}

func (r *records) revoke(ctx context.Context, entries []*entry, reason revocation.Reason) error {
	now := r.now().Unix()
	byIssuer := map[string][]revocation.Entry{}
	for _, e := range entries {
		byIssuer[e.issuer] = append(byIssuer[e.issuer], revocation.Entry{Serial: e.serial, At: now, Reason: reason, NotAfter: e.notAfter})
	}
	for _, issuer := range slices.Sorted(maps.Keys(byIssuer)) {
		if err := r.revocations.Add(ctx, issuer, byIssuer[issuer]); err != nil {
			return err
		}
	}
	return nil
}
