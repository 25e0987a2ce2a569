package revocation

import (
	"context"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// Grace is the least time for which an entry stays on the CRL after it has lapsed.
const Grace = 10 * time.Minute

// maxClockError is how far ahead the clock may be, as with a wrong time zone, and still retire no entry too early.
const maxClockError = 24 * time.Hour

// lapsed is when the certificate has both ended and been revoked, with a margin. Retiring cannot be undone, so a clock that
// is ahead for some minutes must not do it. The margin is no longer than the life that the certificate had left, so that
// short-lived ones still leave promptly.
func (e Entry) lapsed() int64 {
	if e.At >= e.NotAfter {
		return e.At
	}
	return e.NotAfter + min(e.NotAfter-e.At, int64(maxClockError.Seconds()))
}

// retired reports whether an entry is off the CRL for good.
func (s *issuerState) retired(e Entry, now time.Time) bool {
	// retiredBefore is ahead of the clock if that has since been set back.
	return e.lapsed() < min(s.retiredBefore, now.Add(-Grace).Unix()) || PastRetention(e.NotAfter, now)
}

// Retired reports whether a certificate's entry is off the CRL for good, and only waits to be forgotten.
func (s *State) Retired(issuer string, serial Serial, now time.Time) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	entry, revoked := s.issuer(issuer).entries[serial]
	return revoked && s.issuer(issuer).retired(entry.Entry, now)
}

// AllRetired returns the entries for which Retired holds, by issuer ID.
func (s *State) AllRetired(now time.Time) map[string][]Serial {
	s.mu.RLock()
	defer s.mu.RUnlock()
	retired := map[string][]Serial{}
	for id, issuer := range s.issuers {
		for serial, entry := range issuer.entries {
			if issuer.retired(entry.Entry, now) {
				retired[id] = append(retired[id], serial)
			}
		}
	}
	return retired
}

// Retire takes the entries of ended certificates off an issuer's CRL. It is meant to be called about once a minute.
//
// RFC 5280 section 3.3 wants each entry on one CRL that is issued after its certificate's end. So one call signs that CRL,
// whether or not a client has asked, and only a later call retires the entry.
func (l *Ledger) Retire(ctx context.Context, issuer *ca.Issuer) error {
	state, err := l.State(ctx)
	if err != nil {
		return err
	}
	last := l.lastCRL(issuer.ID)
	last.mu.Lock()
	defer last.mu.Unlock()
	now, issued := l.now(), last.at.Add(-backdate).Unix()
	if last.der != nil {
		state.retire(issuer.ID, min(issued, now.Add(-Grace).Unix()))
	}
	awaitsCRL := func(e Entry) bool { return e.lapsed() >= issued && e.lapsed() < now.Add(-backdate).Unix() }
	if !slices.ContainsFunc(state.listed(issuer.ID, now).entries, awaitsCRL) {
		return nil
	}
	return l.sign(ctx, issuer, last)
}

func (s *State) retire(id string, before int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	issuer := s.issuers[id]
	if issuer == nil {
		return
	}
	if before < issuer.retiredBefore { // The clock was set back.
		issuer.retiredBefore, issuer.changed = before, s.changes.Add(1)
		return
	}
	for _, entry := range issuer.entries {
		if entry.lapsed() >= issuer.retiredBefore && entry.lapsed() < before {
			issuer.retiredBefore, issuer.changed = before, s.changes.Add(1)
			return
		}
	}
}

// Forget deletes a retired entry from storage. It does nothing for any other.
func (l *Ledger) Forget(ctx context.Context, issuer string, serial Serial) error {
	state, err := l.State(ctx)
	if err != nil {
		return err
	}
	for _, r := range state.forget(issuer, serial, l.now()) {
		if err := l.shrink(ctx, state, issuer, r); err != nil {
			l.Invalidate() // The record may or may not have changed.
			return err
		}
	}
	return nil
}

// forget drops a retired entry from memory, and returns its records of which half is now forgotten. To leave the others
// as they are keeps both storage and the bytes written within twice what the entries need.
func (s *State) forget(id string, serial Serial, now time.Time) (halved []*storedRecord) {
	s.mu.Lock()
	defer s.mu.Unlock()
	issuer := s.issuer(id)
	entry, revoked := issuer.entries[serial]
	if !revoked || !issuer.retired(entry.Entry, now) {
		return nil
	}
	delete(issuer.entries, serial)
	for _, r := range entry.records {
		r.forgotten++
		if 2*r.forgotten >= len(r.serials) {
			halved = append(halved, r)
		}
	}
	return halved
}

// shrink stores a record without its forgotten entries, or deletes it if it has no others.
func (l *Ledger) shrink(ctx context.Context, state *State, issuer string, r *storedRecord) error {
	if isBatch(r.name) {
		l.shrinking.Lock()
		defer l.shrinking.Unlock()
	}
	kept, due := state.prune(issuer, r)
	switch {
	case !due:
		return nil
	case len(kept) == 0:
		return store.Delete(ctx, l.storage, Prefix+r.name)
	}
	return store.Put(ctx, l.storage, Prefix+r.name, &record{Entries: kept})
}

// prune returns the entries that a record must keep. due is false if another call has just pruned it.
func (s *State) prune(issuer string, r *storedRecord) (kept []Entry, due bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.forgotten == 0 || 2*r.forgotten < len(r.serials) {
		return nil, false
	}
	entries := s.issuer(issuer).entries
	r.serials = slices.DeleteFunc(r.serials, func(serial Serial) bool { return !slices.Contains(entries[serial].records, r) })
	r.forgotten = 0
	for _, serial := range r.serials {
		kept = append(kept, entries[serial].Entry)
	}
	return kept, true
}
