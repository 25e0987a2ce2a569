package certificates

import (
	"context"
	"errors"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tidy"
)

// Tidy takes ended certificates off the issuers' CRLs. Then it deletes the certificates and revocations that are no longer
// needed, and the bars of deleted tenants. Tenants take turns.
func (v *Inventory) Tidy(ctx context.Context, issuers ...*ca.Issuer) error {
	var failures []error
	for _, issuer := range issuers {
		failures = append(failures, v.revocations.Retire(ctx, issuer))
	}
	queues, err := v.tidyQueues(ctx)
	if err == nil {
		err = tidy.InTurns(ctx, queues)
	}
	return errors.Join(append(failures, err)...)
}

// tidyQueues returns one queue for each tenant, and one for the revocations whose certificates are not on record.
func (v *Inventory) tidyQueues(ctx context.Context) ([][]tidy.Step, error) {
	folders, err := v.listedFolders(ctx)
	if err != nil {
		return nil, err
	}
	var queues [][]tidy.Step
	for _, f := range folders {
		var queue []tidy.Step
		var empty bool
		err := f.view(ctx, func(s *snapshot) {
			queue, empty = f.tidySteps(s), len(s.byEnd)+len(s.barred) == 0
		})
		if err != nil {
			return nil, err
		}
		if empty && f.orphaned.Load() {
			v.dropFolder(f)
		}
		queues = append(queues, queue)
	}

	revocations, err := v.revocations.State(ctx)
	if err != nil {
		return nil, err
	}
	var offRecord []tidy.Step
	for issuer, serials := range revocations.AllRetired(v.now()) {
		for _, serial := range serials {
			_, onRecord, err := v.Owner(ctx, serial)
			if err != nil {
				return nil, err
			}
			if !onRecord {
				offRecord = append(offRecord, func(ctx context.Context) error { return v.revocations.Forget(ctx, issuer, serial) })
			}
		}
	}
	return append(queues, offRecord), nil
}

func (f *folder) tidySteps(s *snapshot) []tidy.Step {
	var steps []tidy.Step
	for _, e := range expired(s.byEnd, s.now) {
		if f.doneWith(s, e) {
			steps = append(steps, func(ctx context.Context) error { return f.tidyCertificate(ctx, e) })
		}
	}
	if f.orphaned.Load() {
		for key := range s.barred {
			steps = append(steps, func(ctx context.Context) error { return f.deleteBar(ctx, key) })
		}
	}
	return steps
}

// doneWith reports whether an expired certificate can go. It stays while it is on the CRL, or tells of a missed renewal.
func (f *folder) doneWith(s *snapshot, e *entry) bool {
	if revocation.PastRetention(e.notAfter, s.now) {
		return true
	}
	if e.revoked(s.revocations) {
		return s.revocations.Retired(e.issuer, e.serial, s.now)
	}
	return f.orphaned.Load() || s.successor(e) != nil
}

// tidyCertificate deletes a certificate before its revocation, so that it never reads as merely expired.
func (f *folder) tidyCertificate(ctx context.Context, e *entry) error {
	// The certificate may have been revoked or displaced since its step was queued.
	unlock, err := f.revoking.Lock(ctx, e.serial)
	if err != nil {
		return err
	}
	defer unlock()
	var done bool
	err = f.view(ctx, func(s *snapshot) { done = s.find(e.serial) != nil && f.doneWith(s, e) })
	if err != nil || !done {
		return err
	}
	if err := f.deleteCertificate(ctx, e); err != nil {
		return err
	}
	return f.revocations.Forget(ctx, e.issuer, e.serial)
}

func (f *folder) deleteCertificate(ctx context.Context, e *entry) error {
	err := store.Delete(ctx, f.storage, f.prefix+e.name)
	return f.lockAndNoteWrite(err, func(x *index) { x.remove(e) })
}
