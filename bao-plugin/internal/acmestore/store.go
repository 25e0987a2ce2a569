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
	switch tenant := id.Tenant(); {
	case record == nil:
		if delete(t[tenant], id); len(t[tenant]) == 0 {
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

	// A turn is held by a Tenant. Tenants share turns by ID.
	turns [256]sync.Mutex
	// keying is held from finding that no account has a key to storing one that does.
	keying sync.Mutex

	mu       sync.Mutex
	listed   bool
	stale    map[string]bool // The keys to read before memory is used.
	accounts table[Account]
	orders   table[Order]
	byKey    map[string]ID // By thumbprint.
}

// New returns the book in a storage.
func New(storage store.Storage, now func() time.Time) *Store {
	return &Store{storage: storage, now: now, stale: map[string]bool{}, accounts: table[Account]{}, orders: table[Order]{}, byKey: map[string]ID{}}
}

// Invalidate notes that a key under Prefix has changed in storage.
func (b *Store) Invalidate(key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stale[key] = true
}

// view calls read with b.mu held, and memory that agrees with storage.
func (b *Store) view(ctx context.Context, read func()) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.listed || len(b.stale) > 0 {
		// Loading outlasts an impatient caller, or a large site might never finish it.
		ctx = context.WithoutCancel(ctx)
		if err := refresh(ctx, b, AccountsPrefix, b.setAccount); err != nil {
			return err
		}
		if err := refresh(ctx, b, ordersPrefix, b.orders.set); err != nil {
			return err
		}
		b.listed = true
		clear(b.stale)
	}
	read()
	return nil
}

func refresh[T any](ctx context.Context, b *Store, prefix string, set func(ID, *T)) (err error) {
	var names []string
	if !b.listed {
		if names, err = b.storage.List(ctx, prefix); err != nil {
			return fmt.Errorf("listing %s in storage: %w", prefix, err)
		}
	}
	for key := range b.stale {
		if name, under := strings.CutPrefix(key, prefix); under {
			names = append(names, name)
		}
	}
	records, err := store.GetAll[T](ctx, b.storage, prefix, names)
	if err != nil {
		return err
	}
	for i, record := range records {
		set(ID(names[i]), record)
	}
	return nil
}

func (b *Store) setAccount(id ID, account *Account) {
	if old := b.accounts.get(id); old != nil {
		for _, key := range old.Keys() {
			if b.byKey[key.Thumbprint()] == id {
				delete(b.byKey, key.Thumbprint())
			}
		}
	}
	b.accounts.set(id, account)
	// An account that has ended may still be stored, with a key that a later one has.
	if b.liveAccount(id) == nil {
		return
	}
	for _, key := range account.Keys() {
		b.byKey[key.Thumbprint()] = id
	}
}

// write stores a record, or deletes it if it is nil.
func write[T any](ctx context.Context, b *Store, prefix string, id ID, record *T, set func(ID, *T)) (err error) {
	key := prefix + string(id)
	if record == nil {
		err = store.Delete(ctx, b.storage, key)
	} else {
		err = store.Put(ctx, b.storage, key, record)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil {
		b.stale[key] = true // The write may have happened all the same.
	} else {
		set(id, record)
	}
	return err
}

// Tenant is the right to change one tenant's accounts and orders. What is read while it is open stays true until it is
// closed. A caller has one open at a time.
type Tenant struct {
	*Store
	tenant site.TenantID
}

// Open waits for a tenant's desk.
func (b *Store) Open(tenant site.TenantID) Tenant {
	d := Tenant{b, tenant}
	d.turn().Lock()
	return d
}

// Close gives the desk up.
func (d Tenant) Close() { d.turn().Unlock() }

func (d Tenant) turn() *sync.Mutex { return &d.turns[d.tenant[len(d.tenant)-1]] }

func (d Tenant) putAccount(ctx context.Context, id ID, account *Account) error {
	return write(ctx, d.Store, AccountsPrefix, id, account, d.setAccount)
}

func (d Tenant) putOrder(ctx context.Context, id ID, order *Order) error {
	return write(ctx, d.Store, ordersPrefix, id, order, d.orders.set)
}
