// Package vouchers owns the key with which the engine vouches for the callers that it gives TSIG keys to. Package
// internal/voucher says how that works.
package vouchers

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"sync"

	"github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
	"github.com/tenantzone/tenantzone/internal/voucher"
)

// Prefix is where the key is stored.
const Prefix = "vouchers/"

const storageKey = Prefix + "key"

type storedKey struct {
	Seed []byte `json:"seed"`
}

// Issuer makes its key when the first voucher is asked for. It is safe for concurrent use.
type Issuer struct {
	storage store.Storage

	mu     sync.Mutex
	loaded bool
	key    ed25519.PrivateKey // nil if none is stored
}

// New reads nothing yet.
func New(storage store.Storage) *Issuer { return &Issuer{storage: storage} }

// Invalidate makes the next call read the storage again.
func (i *Issuer) Invalidate() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.loaded = false
}

// PublicKey returns nil while there is no key.
func (i *Issuer) PublicKey(ctx context.Context) ([]byte, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if err := i.load(ctx); err != nil || i.key == nil {
		return nil, err
	}
	return voucher.PublicKey(i.key), nil
}

// Issue returns a person's voucher for a TSIG key.
func (i *Issuer) Issue(ctx context.Context, key voucher.Key, person history.Person) (voucher.Voucher, error) {
	private, err := i.privateKey(ctx)
	if err != nil {
		return voucher.Voucher{}, err
	}
	return voucher.Issue(private, key, person), nil
}

func (i *Issuer) privateKey(ctx context.Context) (ed25519.PrivateKey, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if err := i.load(ctx); err != nil || i.key != nil {
		return i.key, err
	}
	stored := storedKey{Seed: make([]byte, ed25519.SeedSize)}
	_, _ = rand.Read(stored.Seed) // It never fails.
	if err := store.Put(ctx, i.storage, storageKey, &stored); err != nil {
		i.loaded = false // The write may have been applied.
		return nil, err
	}
	i.key = ed25519.NewKeyFromSeed(stored.Seed)
	return i.key, nil
}

// load needs i.mu.
func (i *Issuer) load(ctx context.Context) error {
	if i.loaded {
		return nil
	}
	stored, err := store.Get[storedKey](ctx, i.storage, storageKey)
	switch {
	case err != nil:
		return err
	case stored == nil:
		i.key = nil
	case len(stored.Seed) != ed25519.SeedSize:
		return fmt.Errorf("the stored %s is damaged", storageKey)
	default:
		i.key = ed25519.NewKeyFromSeed(stored.Seed)
	}
	i.loaded = true
	return nil
}
