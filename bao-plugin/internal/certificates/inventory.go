// Package certificates stores every certificate before it is returned, and follows it to its end: it finds the one that
// answers a repeated request, says which need renewing, picks those to revoke, and deletes those that are no longer needed.
//
// A new certificate costs one write and no read. That is possible because a record's name holds all that an index
// would: one listing of a tenant's folder, on its first request, says which certificates it has, for which requests,
// and when they end.
package certificates

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/turns"
)

// Prefix is where the records are, as
// <tenant ID>/<serial>.<issued, in ns>.<not after, in s>.<names>.<request>.<issuer ID>.<key ID>[.<workload>].
const Prefix = "certs/"

// keptRecent is how many reused certificates stay in memory, each of at most largestRecent bytes: 32 MiB in all.
const (
	keptRecent    = 8192
	largestRecent = 4096
)

// records is what the inventory and each of its folders work on.
type records struct {
	storage     store.Storage
	now         func() time.Time
	revocations *revocation.Ledger
}

// Inventory is the certificates of all tenants. It is safe for concurrent use. Only one Inventory may write to a storage
// at a time.
type Inventory struct {
	*records
	// recent is the certificates that were last asked for again, in DER. It needs no invalidation: its DER never changes,
	// only an index leads here, and a folder that is listed again has new entries.
	recent *lru.Cache[*entry, []byte]

	// unowned is a folder's revoking, for the certificates of no known tenant.
	unowned turns.Locks[revocation.Serial]

	discovering sync.Mutex
	discovered  bool // Whether folders has every folder that is in storage.

	mu      sync.Mutex
	folders map[site.TenantID]*folder
}

// New returns the inventory in a storage.
func New(storage store.Storage, now func() time.Time) *Inventory {
	recent, _ := lru.New[*entry, []byte](keptRecent) // It fails only for a size below 1.
	return &Inventory{
		records: &records{storage: storage, now: now, revocations: revocation.New(storage, now)},
		recent:  recent,
		folders: map[site.TenantID]*folder{},
	}
}

// Revocations returns the ledger, for its CRLs and counts. Revoke through the inventory.
func (v *Inventory) Revocations() *revocation.Ledger { return v.revocations }

// Invalidate notes that a key under Prefix or revocation.Prefix has changed in storage.
func (v *Inventory) Invalidate(key string) {
	if strings.HasPrefix(key, revocation.Prefix) {
		v.revocations.Invalidate()
		v.dropSummaries()
		return
	}
	id, _, _ := strings.Cut(strings.TrimPrefix(key, Prefix), "/")
	var tenant site.TenantID
	if tenant.UnmarshalText([]byte(id)) != nil {
		return
	}
	f := v.folder(tenant)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.index, f.summary = nil, nil
}

func (v *Inventory) folder(tenant site.TenantID) *folder {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.folders[tenant] == nil {
		v.folders[tenant] = &folder{records: v.records, tenant: tenant, prefix: Prefix + tenant.String() + "/"}
	}
	return v.folders[tenant]
}

// dropFolder frees the memory of a deleted tenant that has nothing left in storage.
func (v *Inventory) dropFolder(f *folder) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.folders, f.tenant)
}

// discover gives every tenant that has a record a folder.
func (v *Inventory) discover(ctx context.Context) error {
	v.discovering.Lock()
	defer v.discovering.Unlock()
	if v.discovered {
		return nil
	}
	names, err := v.storage.List(ctx, Prefix)
	if err != nil {
		return fmt.Errorf("listing %s in storage: %w", Prefix, err)
	}
	for _, name := range names {
		var tenant site.TenantID
		if tenant.UnmarshalText([]byte(strings.TrimSuffix(name, "/"))) != nil {
			return unknownName(Prefix + name)
		}
		v.folder(tenant)
	}
	v.discovered = true
	return nil
}

// allFolders returns the folder of every tenant that has a record, deleted or not. Some may be empty.
func (v *Inventory) allFolders(ctx context.Context) ([]*folder, error) {
	if err := v.discover(ctx); err != nil {
		return nil, err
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
			group.Go(func() error { return f.withIndex(ctx, func(*index) error { return nil }) })
		}
	}
	return folders, group.Wait()
}
