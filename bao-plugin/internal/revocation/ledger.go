// Package revocation stores which certificates are revoked, and builds each issuer's CRL from that.
//
// A revocation is one small write, however many there are. No CRL is stored: it is signed from memory when asked for.
package revocation

import (
	"context"
	"crypto/rand"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// Prefix is where the records are. One revocation is <issuer ID>.<serial>.<time>.<reason>.<not after>, so that a
// listing loads it with no read. Several that are made at once are <issuer ID>.batch.<random>, and what imported CRLs
// have left beside their entries is <issuer ID>.batch.import.
const Prefix = "revoked/"

const (
	batchMark = "batch."
	// batchSize keeps a record near 400 KiB.
	batchSize = 4000
)

type record struct {
	Entries []Entry `json:"entries,omitempty"`
	// Lead is how far the issuer's CRL numbers run ahead of the clock, to pass the number of an imported CRL.
	Lead *big.Int `json:"lead,omitempty"`
	// Floor is the lowest number that passes that CRL's. It holds even if the clock falls back after the import.
	Floor      *big.Int  `json:"floor,omitempty"`
	ImportedAt time.Time `json:"imported_at,omitzero"`
}

// Ledger is safe for concurrent use. Only one Ledger may write to a storage at a time.
type Ledger struct {
	storage store.Storage
	now     func() time.Time

	crls sync.Map // Of *signedCRL, by issuer ID.

	// importing is held through an import, which reads a record and then replaces it.
	importing sync.Mutex

	// shrinking is held while the tidy rewrites a batch, so that an earlier form cannot land after a later one.
	shrinking sync.Mutex

	changes atomic.Uint64 // It goes on counting when the state is loaded anew.

	// mu is held across storage only while loading.
	mu    sync.Mutex
	state *State // Nil until loaded, and after a write whose outcome is unknown.
}

// New returns a ledger that loads itself on first use.
func New(storage store.Storage, now func() time.Time) *Ledger {
	return &Ledger{storage: storage, now: now}
}

// Invalidate notes that a key under Prefix has changed in storage.
func (l *Ledger) Invalidate() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state = nil
}

// State returns a state that agrees with storage. The caller must not keep it beyond one request.
func (l *Ledger) State(ctx context.Context) (*State, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state == nil {
		// The load goes on if the caller gives up. Otherwise a large ledger might never finish loading.
		if err := l.load(context.WithoutCancel(ctx)); err != nil {
			return nil, err
		}
	}
	return l.state, nil
}

// View calls read with the State.
func (l *Ledger) View(ctx context.Context, read func(*State)) error {
	state, err := l.State(ctx)
	if err == nil {
		read(state)
	}
	return err
}

func isBatch(name string) bool {
	_, rest, _ := strings.Cut(name, ".")
	return strings.HasPrefix(rest, batchMark)
}

// load reads every revocation. The caller must hold mu.
func (l *Ledger) load(ctx context.Context) error {
	names, err := l.storage.List(ctx, Prefix)
	if err != nil {
		return fmt.Errorf("listing %s in storage: %w", Prefix, err)
	}
	s := &State{changes: &l.changes, issuers: map[string]*issuerState{}}
	var batches []string
	for _, name := range names {
		if isBatch(name) {
			batches = append(batches, name)
			continue
		}
		_, rest, _ := strings.Cut(name, ".")
		entry, known := parseEntry(rest)
		if !known {
			return fmt.Errorf(
				"the stored revocation %q is named in a way that this release does not know: run the newer plugin that wrote it", name)
		}
		s.apply(name, &record{Entries: []Entry{entry}})
	}
	records, err := store.GetAll[record](ctx, l.storage, Prefix, batches)
	if err != nil {
		return err
	}
	for i, r := range records {
		if r != nil {
			s.apply(batches[i], r)
		}
	}
	l.state = s
	return nil
}

// Add stores revocations of an issuer. One that is there already costs no write, and changes only to give
// KeyCompromise as its reason. After an error some may be stored, and Add can be called again.
func (l *Ledger) Add(ctx context.Context, issuer string, entries []Entry) error {
	var fresh []Entry
	err := l.View(ctx, func(s *State) {
		for _, entry := range entries {
			earlier, revoked := s.Find(issuer, entry.Serial)
			switch {
			case !revoked:
				fresh = append(fresh, entry)
			case entry.Reason == KeyCompromise && earlier.Reason != KeyCompromise:
				earlier.Reason = KeyCompromise
				fresh = append(fresh, earlier)
			}
		}
	})
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(fresh, batchSize) {
		if err := l.put(ctx, issuer, &record{Entries: batch}); err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) put(ctx context.Context, issuer string, r *record) error {
	name := issuer + "." + batchMark + rand.Text()
	if len(r.Entries) == 1 {
		name = issuer + "." + r.Entries[0].name()
	}
	return l.putNamed(ctx, name, r)
}

func (l *Ledger) putNamed(ctx context.Context, name string, r *record) error {
	err := store.Put(ctx, l.storage, Prefix+name, r)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.state = nil // The record may be there all the same.
	} else if l.state != nil {
		l.state.apply(name, r)
	}
	return err
}
