// Package revocation stores which certificates are revoked, and builds each issuer's CRL from that.
//
// A revocation is one small write, however many there are. No CRL is stored: it is signed from memory when asked for.
package revocation

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
	"sync"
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

	// mu is held across storage only while loading.
	mu      sync.RWMutex
	state   *State // Nil until loaded, and after a write whose outcome is unknown.
	changes uint64 // It goes on counting when the state is loaded anew.
}

// State is the stored revocations.
type State struct {
	issuers map[string]issuerState
	records map[string]int64 // When the last certificate of each record ends, by name.

	importedAt time.Time
}

type issuerState struct {
	entries map[Serial]Entry
	lead    *big.Int
	floor   *big.Int
	changed uint64 // The ledger's count of changes at this issuer's last.
}

// Find returns the revocation of a certificate, if there is one.
func (s *State) Find(issuer string, serial Serial) (Entry, bool) {
	entry, revoked := s.issuers[issuer].entries[serial]
	return entry, revoked
}

// Count returns how many revocations an issuer has.
func (s *State) Count(issuer string) int { return len(s.issuers[issuer].entries) }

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

// View calls read with a state that agrees with storage. read must neither keep the state nor use the ledger.
func (l *Ledger) View(ctx context.Context, read func(*State)) error {
	l.mu.RLock()
	if l.state != nil {
		defer l.mu.RUnlock()
		read(l.state)
		return nil
	}
	l.mu.RUnlock()

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state == nil {
		// The load goes on if the caller gives up. Otherwise a large ledger might never finish loading.
		if err := l.load(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	read(l.state)
	return nil
}

// load reads every revocation. The caller must hold mu.
func (l *Ledger) load(ctx context.Context) error {
	names, err := l.storage.List(ctx, Prefix)
	if err != nil {
		return fmt.Errorf("listing %s in storage: %w", Prefix, err)
	}
	s := &State{issuers: map[string]issuerState{}, records: make(map[string]int64, len(names))}
	var batches []string
	for _, name := range names {
		_, rest, _ := strings.Cut(name, ".")
		if strings.HasPrefix(rest, batchMark) {
			batches = append(batches, name)
			continue
		}
		entry, known := parseEntry(rest)
		if !known {
			return fmt.Errorf(
				"the stored revocation %q is named in a way that this release does not know: run the newer plugin that wrote it", name)
		}
		l.apply(s, name, &record{Entries: []Entry{entry}})
	}
	records, err := store.GetAll[record](ctx, l.storage, Prefix, batches)
	if err != nil {
		return err
	}
	for i, r := range records {
		if r != nil {
			l.apply(s, batches[i], r)
		}
	}
	l.state = s
	return nil
}

// apply takes in a record, and changes no entry if it is repeated. The caller must hold mu.
func (l *Ledger) apply(s *State, name string, r *record) {
	id, _, _ := strings.Cut(name, ".")
	issuer, known := s.issuers[id]
	if !known {
		issuer = issuerState{entries: map[Serial]Entry{}}
	}
	var ends int64
	for _, entry := range r.Entries {
		if earlier, revoked := issuer.entries[entry.Serial]; revoked {
			entry = earlier.merge(entry)
		}
		issuer.entries[entry.Serial] = entry
		ends = max(ends, entry.NotAfter)
	}
	if r.Lead != nil || !r.ImportedAt.IsZero() {
		ends = math.MaxInt64
		issuer.lead, issuer.floor = higher(issuer.lead, r.Lead), higher(issuer.floor, r.Floor)
	}
	if r.ImportedAt.After(s.importedAt) {
		s.importedAt = r.ImportedAt
	}
	l.changes++
	issuer.changed = l.changes
	s.issuers[id], s.records[name] = issuer, ends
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
		l.apply(l.state, name, r)
	}
	return err
}

// Tidy deletes at most limit records, of those in which every certificate is past retention.
func (l *Ledger) Tidy(ctx context.Context, limit int) error {
	now := l.now()
	var past []string
	err := l.View(ctx, func(s *State) {
		for name, ends := range s.records {
			if len(past) < limit && PastRetention(ends, now) {
				past = append(past, name)
			}
		}
	})
	if err != nil {
		return err
	}
	for i, name := range past {
		err = ctx.Err()
		if err == nil {
			err = store.Delete(ctx, l.storage, Prefix+name)
		}
		if err != nil {
			past = past[:i] // The rest stay known, so the next step deletes them.
			break
		}
	}
	l.forget(past, now)
	return err
}

// forget drops deleted records from memory, and every entry that is past retention.
func (l *Ledger) forget(deleted []string, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state == nil {
		return
	}
	for _, name := range deleted {
		delete(l.state.records, name)
	}
	for _, issuer := range l.state.issuers {
		maps.DeleteFunc(issuer.entries, func(_ Serial, entry Entry) bool { return PastRetention(entry.NotAfter, now) })
	}
}
