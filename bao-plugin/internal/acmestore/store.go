// Package acmestore stores ACME accounts and orders, within limits for each tenant.
//
// Each change is one write. Credentials from acme-eab are an account that has no key yet, and registering overwrites
// that record, so they cannot make two accounts wherever the writes stop.
package acmestore

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/turns"
)

// Where the records are, each under its ID.
const (
	Prefix         = "acme/"
	AccountsPrefix = Prefix + "accounts/"
	ordersPrefix   = Prefix + "orders/"
)

// ID names an account or an order: its tenant's ID and 128 random bits, in hex.
type ID string

func newID(tenant site.TenantID) ID {
	var random [16]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return ID(tenant.String() + hex.EncodeToString(random[:]))
}

// Tenant returns the tenant that an ID belongs to. For text that is no ID, it returns one that no tenant has.
func (id ID) Tenant() site.TenantID {
	var tenant site.TenantID
	if digits := hex.EncodedLen(len(tenant)); len(id) < digits || tenant.UnmarshalText([]byte(id[:digits])) != nil {
		return site.TenantID{}
	}
	return tenant
}

// table is records by tenant. A record in it never changes: a new one takes its place.
type table[T any] map[site.TenantID]map[ID]*T

func (t table[T]) get(id ID) *T { return t[id.Tenant()][id] }

func (t table[T]) set(id ID, record *T) {
	tenant := id.Tenant()
	switch {
	case record == nil:
		delete(t[tenant], id)
		if len(t[tenant]) == 0 {
			delete(t, tenant)
		}
	case t[tenant] == nil:
		t[tenant] = map[ID]*T{id: record}
	default:
		t[tenant][id] = record
	}
}

// Store is safe for concurrent use. Only one Store may write to a storage at a time. The locks are taken in the order
// that they are declared.
type Store struct {
	storage store.Storage
	now     func() time.Time

	// Each LockedTenant holds one of these.
	tenantLocks turns.Locks[site.TenantID]
	// A thumbprint's lock is held from finding that no account has that key to storing one that does.
	keyLocks turns.Locks[string]

	// mu is held across storage only to load it: at the start, and after a write has failed.
	mu       sync.Mutex
	listed   bool
	stale    map[string]bool // The keys to read before memory is used.
	accounts table[Account]
	orders   table[Order]
	byKey    map[string]ID // By thumbprint.
}

// New returns the accounts and orders in a storage.
func New(storage store.Storage, now func() time.Time) *Store {
	return &Store{
		storage: storage, now: now, stale: map[string]bool{}, accounts: table[Account]{}, orders: table[Order]{}, byKey: map[string]ID{},
	}
}

// Invalidate notes that a key under Prefix has changed in storage.
func (s *Store) Invalidate(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stale[key] = true
}

// view calls read with s.mu held, and memory that agrees with storage.
func (s *Store) view(ctx context.Context, read func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.listed || len(s.stale) > 0 {
		// The load goes on if the caller gives up. Otherwise a large site might never finish loading.
		ctx = context.WithoutCancel(ctx)
		if err := refresh(ctx, s, AccountsPrefix, s.setAccount); err != nil {
			return err
		}
		if err := refresh(ctx, s, ordersPrefix, s.orders.set); err != nil {
			return err
		}
		s.listed = true
		clear(s.stale)
	}
	read()
	return nil
}

func refresh[T any](ctx context.Context, s *Store, prefix string, set func(ID, *T)) (err error) {
	var names []string
	if !s.listed {
		names, err = s.storage.List(ctx, prefix)
		if err != nil {
			return fmt.Errorf("listing %s in storage: %w", prefix, err)
		}
	}
	for key := range s.stale {
		if name, under := strings.CutPrefix(key, prefix); under {
			names = append(names, name)
		}
	}
	records, err := store.GetAll[T](ctx, s.storage, prefix, names)
	if err != nil {
		return err
	}
	for i, record := range records {
		set(ID(names[i]), record)
	}
	return nil
}

func (s *Store) setAccount(id ID, account *Account) {
	if old := s.accounts.get(id); old != nil {
		for _, key := range old.Keys() {
			if s.byKey[key.Thumbprint()] == id {
				delete(s.byKey, key.Thumbprint())
			}
		}
	}
	s.accounts.set(id, account)
	// An account that has ended may still be stored, with a key that a later one has.
	if s.liveAccount(id) == nil {
		return
	}
	for _, key := range account.Keys() {
		s.byKey[key.Thumbprint()] = id
	}
}

// write stores a record, or deletes it if it is nil.
func write[T any](ctx context.Context, s *Store, prefix string, id ID, record *T, set func(ID, *T)) (err error) {
	key := prefix + string(id)
	if record == nil {
		err = store.Delete(ctx, s.storage, key)
	} else {
		err = store.Put(ctx, s.storage, key, record)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.stale[key] = true // The write may have happened all the same.
	} else {
		set(id, record)
	}
	return err
}

// LockedTenant is the right to change one tenant's accounts and orders. What is read meanwhile stays true until
// it is unlocked. A caller locks one tenant at a time.
type LockedTenant struct {
	*Store
	tenant site.TenantID
	unlock func()
}

// Lock waits until no other request uses a tenant's accounts and orders, or until ctx ends.
func (s *Store) Lock(ctx context.Context, tenant site.TenantID) (LockedTenant, error) {
	unlock, err := s.tenantLocks.Lock(ctx, tenant)
	return LockedTenant{s, tenant, unlock}, err
}

// Unlock lets the next request in.
func (t LockedTenant) Unlock() { t.unlock() }

func (t LockedTenant) putAccount(ctx context.Context, id ID, account *Account) error {
	return write(ctx, t.Store, AccountsPrefix, id, account, t.setAccount)
}

func (t LockedTenant) putOrder(ctx context.Context, id ID, order *Order) error {
	return write(ctx, t.Store, ordersPrefix, id, order, t.orders.set)
}
