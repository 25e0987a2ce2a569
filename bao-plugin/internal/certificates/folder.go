package certificates

import (
	"context"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/turns"
)

// readStep is how many certificates a search has in memory at once.
const readStep = 256

type record struct {
	Certificate []byte `json:"certificate"`
	Issuer      string `json:"issuer"`
	// RequestedBy is zero in a record of an earlier release.
	RequestedBy site.Requester `json:"requested_by,omitzero"`
	// Holders is the only part that changes.
	Holders []Holder `json:"holders,omitempty"`
}

// visitor gets an entry's position, its certificate, and who asked for that.
type visitor func(i int, leaf *x509.Certificate, by site.Requester)

// folder is what is known of one tenant's records. The locks are taken in the order that they are declared.
type folder struct {
	*records
	tenant site.TenantID
	prefix string

	// One of these locks is held from looking for a certificate, or for its revocation, to storing one, so that equal
	// requests that arrive together get the same answer. A certificate is not deleted while it is being revoked.
	signing  turns.Locks[string] // By request.
	revoking turns.Locks[revocation.Serial]
	// changing is held shared while one certificate is issued or revoked. It is held exclusively while a revocation
	// picks its certificates, so that none slips past.
	changing sync.RWMutex
	// reading is held while several certificates are read side by side. So all of a tenant's lists and searches together make
	// as many calls to the host at once as one of them does.
	reading sync.Mutex
	// orphaned is set once the tenant is known to be deleted, and all of its certificates are revoked.
	orphaned atomic.Bool

	mu       sync.Mutex
	index    *index   // Nil until listed, and after a write whose outcome is unknown.
	summary  *Summary // Nil after any change.
	reserved []*entry // The certificates being issued, which count towards max_certs.
}

// withIndex calls use with f.mu held, and an index that agrees with storage.
func (f *folder) withIndex(ctx context.Context, use func(*index) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.index == nil {
		if err := ctx.Err(); err != nil {
			return err
		}
		// The listing goes on if the caller gives up. Otherwise a large folder might never be listed.
		x, err := f.list(context.WithoutCancel(ctx))
		if err != nil {
			return err
		}
		f.index = x
	}
	return use(f.index)
}

// view is withIndex for a caller that needs the revocations too.
func (f *folder) view(ctx context.Context, read func(*snapshot)) error {
	return f.withIndex(ctx, func(x *index) error {
		return f.revocations.View(ctx, func(revocations *revocation.State) {
			read(&snapshot{x, revocations, f.now(), map[string]*entry{}})
		})
	})
}

func (f *folder) list(ctx context.Context) (*index, error) {
	names, err := f.storage.List(ctx, f.prefix)
	if err != nil {
		return nil, fmt.Errorf("listing %s in storage: %w", f.prefix, err)
	}
	var entries []*entry
	barred := map[string]*bar{}
	for _, name := range names {
		if key, isBar := strings.CutPrefix(name, barredMark); isBar {
			barred[key] = nil
			continue
		}
		e, known := parseName(name)
		if !known {
			return nil, unknownName(f.prefix + name)
		}
		entries = append(entries, e)
	}
	return newIndex(entries, barred), nil
}

// read calls visit with each entry's position and certificate, in order. It passes over one that was tidied meanwhile.
func (f *folder) read(ctx context.Context, entries []*entry, visit func(i int, leaf *x509.Certificate)) error {
	return f.readRecords(ctx, entries, func(i int, leaf *x509.Certificate, _ site.Requester) { visit(i, leaf) })
}

func (f *folder) readRecords(ctx context.Context, entries []*entry, visit visitor) error {
	for first := 0; first < len(entries); first += readStep {
		step := entries[first:min(first+readStep, len(entries))]
		err := f.readAtOnce(ctx, step, func(i int, leaf *x509.Certificate, by site.Requester) { visit(first+i, leaf, by) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) readAtOnce(ctx context.Context, entries []*entry, visit visitor) error {
	if len(entries) > 1 {
		f.reading.Lock()
		defer f.reading.Unlock()
	}
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.name
	}
	records, err := store.GetAll[record](ctx, f.storage, f.prefix, names)
	if err != nil {
		return err
	}
	for i, r := range records {
		if r == nil {
			continue
		}
		leaf, err := x509.ParseCertificate(r.Certificate)
		if err != nil {
			return fmt.Errorf("%s in storage is damaged: restore the mount from a snapshot: %w", f.prefix+names[i], err)
		}
		visit(i, leaf, r.RequestedBy)
	}
	return nil
}

// noteWrite brings the index in line with a write that has ended with err, and returns err. The caller must hold f.mu.
func (f *folder) noteWrite(err error, apply func(*index)) error {
	f.summary = nil
	if err != nil {
		f.index = nil // The write may have happened all the same.
	} else if f.index != nil {
		apply(f.index)
	}
	return err
}

// lockAndNoteWrite is noteWrite for a caller that does not hold f.mu.
func (f *folder) lockAndNoteWrite(err error, apply func(*index)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.noteWrite(err, apply)
}

func (f *folder) dropSummary() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.summary = nil
}

func keyID(leaf *x509.Certificate) (string, error) {
	id, err := ca.KeyID(leaf.PublicKey)
	return hex.EncodeToString(id), err
}

func unknownName(key string) error {
	return fmt.Errorf("%q in storage is named in a way that this release does not know: run the newer plugin that wrote it", key)
}
