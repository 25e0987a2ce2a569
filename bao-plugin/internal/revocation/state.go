package revocation

import (
	"math/big"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// State is the stored revocations. It follows the ledger's writes, and is safe for concurrent use. Each method locks it
// only for itself, so a caller that looks through one tenant's certificates holds up no other's revocation.
type State struct {
	changes *atomic.Uint64 // The ledger's.

	mu         sync.RWMutex
	issuers    map[string]*issuerState
	importedAt time.Time
}

type issuerState struct {
	entries map[Serial]storedEntry
	lead    *big.Int
	floor   *big.Int
	changed uint64 // The ledger's count of changes at this issuer's last.
	// retiredBefore is the time, in Unix seconds, before which an entry must have lapsed to be off the CRL.
	retiredBefore int64
}

// storedEntry is an entry with the records that hold it. There are several if it was revoked again as compromised.
type storedEntry struct {
	Entry
	records []*storedRecord
}

type storedRecord struct {
	name    string
	serials []Serial
	// forgotten counts the serials whose entries are gone from memory.
	forgotten int
}

// Find returns the revocation of a certificate, if there is one.
func (s *State) Find(issuer string, serial Serial) (Entry, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	entry, revoked := s.issuer(issuer).entries[serial]
	return entry.Entry, revoked
}

// Count returns how many revocations an issuer has.
func (s *State) Count(issuer string) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.issuer(issuer).entries)
}

var noRevocations issuerState

// issuer returns a state that must not be changed. The caller must hold mu.
func (s *State) issuer(id string) *issuerState {
	if issuer := s.issuers[id]; issuer != nil {
		return issuer
	}
	return &noRevocations
}

// apply takes in a record, and changes no entry if it is repeated.
func (s *State) apply(name string, r *record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id, _, _ := strings.Cut(name, ".")
	if s.issuers[id] == nil {
		s.issuers[id] = &issuerState{entries: map[Serial]storedEntry{}}
	}
	issuer := s.issuers[id]
	stored := &storedRecord{name: name}
	for _, entry := range r.Entries {
		earlier, revoked := issuer.entries[entry.Serial]
		if slices.ContainsFunc(earlier.records, func(other *storedRecord) bool { return other.name == name }) {
			continue
		}
		if revoked {
			entry = earlier.merge(entry)
		}
		stored.serials = append(stored.serials, entry.Serial)
		issuer.entries[entry.Serial] = storedEntry{entry, append(earlier.records, stored)}
	}
	if r.Lead != nil || !r.ImportedAt.IsZero() {
		issuer.lead, issuer.floor = higher(issuer.lead, r.Lead), higher(issuer.floor, r.Floor)
	}
	if r.ImportedAt.After(s.importedAt) {
		s.importedAt = r.ImportedAt
	}
	issuer.changed = s.changes.Add(1)
}
