package certificates

import (
	"context"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// barredMark starts the name of a record that bars a key, before the key's ID.
const barredMark = "barred."

type record struct {
	Certificate []byte `json:"certificate"`
	Issuer      string `json:"issuer"`
}

// folder is what is known of one tenant's records. The locks are taken in the order that they are declared.
type folder struct {
	tenant site.TenantID
	prefix string

	// changing is held shared while one certificate is issued or revoked. It is held exclusively while a revocation
	// picks its certificates, so that none slips past.
	changing sync.RWMutex
	// orphaned is set once the tenant is known to be deleted, and all of its certificates are revoked.
	orphaned atomic.Bool

	mu       sync.Mutex
	index    *index   // Nil until listed, and after a write whose outcome is unknown.
	summary  *Summary // Nil after any change.
	reserved []*entry // The certificates being issued, which count towards max_certs.
}

func (v *Inventory) folder(tenant site.TenantID) *folder {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.folders[tenant] == nil {
		v.folders[tenant] = &folder{tenant: tenant, prefix: Prefix + tenant.String() + "/"}
	}
	return v.folders[tenant]
}

// allFolders returns the folder of every tenant that has a record, deleted or not. Some may be empty.
func (v *Inventory) allFolders(ctx context.Context) ([]*folder, error) {
	v.discovering.Lock()
	defer v.discovering.Unlock()
	if !v.discovered {
		names, err := v.storage.List(ctx, Prefix)
		if err != nil {
			return nil, fmt.Errorf("listing %s in storage: %w", Prefix, err)
		}
		for _, name := range names {
			var tenant site.TenantID
			if tenant.UnmarshalText([]byte(strings.TrimSuffix(name, "/"))) != nil {
				return nil, unknownName(Prefix + name)
			}
			v.folder(tenant)
		}
		v.discovered = true
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Collect(maps.Values(v.folders)), nil
}

// listedFolders is allFolders for a caller that will look into each. It lists them side by side.
func (v *Inventory) listedFolders(ctx context.Context) ([]*folder, error) {
	folders, err := v.allFolders(ctx)
	if err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.SetLimit(store.ParallelCalls)
	for _, f := range folders {
		f.mu.Lock()
		listed := f.index != nil
		f.mu.Unlock()
		if !listed {
			group.Go(func() error { return v.withIndex(ctx, f, func(*index) error { return nil }) })
		}
	}
	return folders, group.Wait()
}

// withIndex calls use with f.mu held, and an index that agrees with storage.
func (v *Inventory) withIndex(ctx context.Context, f *folder, use func(*index) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.index == nil {
		if err := ctx.Err(); err != nil {
			return err
		}
		// Listing outlasts an impatient caller, or a large folder might never finish it.
		x, err := v.list(context.WithoutCancel(ctx), f)
		if err != nil {
			return err
		}
		f.index = x
	}
	return use(f.index)
}

// view is withIndex for a caller that needs the revocations too.
func (v *Inventory) view(ctx context.Context, f *folder, read func(*standing)) error {
	return v.withIndex(ctx, f, func(x *index) error {
		return v.revocations.View(ctx, func(revocations *revocation.State) {
			read(&standing{x, revocations, v.now(), map[string]*entry{}})
		})
	})
}

func (v *Inventory) list(ctx context.Context, f *folder) (*index, error) {
	names, err := v.storage.List(ctx, f.prefix)
	if err != nil {
		return nil, fmt.Errorf("listing %s in storage: %w", f.prefix, err)
	}
	var entries []*entry
	barred := map[string]bool{}
	for _, name := range names {
		if key, isBar := strings.CutPrefix(name, barredMark); isBar {
			barred[key] = true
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
func (v *Inventory) read(ctx context.Context, f *folder, entries []*entry, visit func(i int, leaf *x509.Certificate)) error {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.name
	}
	records, err := store.GetAll[record](ctx, v.storage, f.prefix, names)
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
		visit(i, leaf)
	}
	return nil
}

// written needs f.mu. It brings the index in line with a write that has ended with err, and returns err.
func (f *folder) written(err error, apply func(*index)) error {
	f.summary = nil
	if err != nil {
		f.index = nil // The write may have happened all the same.
	} else if f.index != nil {
		apply(f.index)
	}
	return err
}

// settle is written for a caller that does not hold f.mu.
func (f *folder) settle(err error, apply func(*index)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.written(err, apply)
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
