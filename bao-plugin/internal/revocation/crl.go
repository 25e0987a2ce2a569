package revocation

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"math/big"
	"slices"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
)

const (
	// Lifetime is how long a CRL is good for, and so how long clients get by while OpenBao is sealed.
	Lifetime = 7 * 24 * time.Hour
	// Refresh is the age at which a CRL is signed anew though nothing has changed.
	Refresh = 6 * time.Hour

	// backdate lets a client whose clock is a little behind accept a new CRL.
	backdate = 30 * time.Second

	// After signing a CRL, an issuer rests this many times as long as that took, up to maxRest. So however many revoke and
	// fetch, its CRL takes a fifth of one core.
	restFactor = 4
	maxRest    = 5 * time.Second
)

// signedCRL is the last CRL of an issuer.
type signedCRL struct {
	// mu is held while signing, so that requests that arrive together share one signature.
	mu      sync.Mutex
	der     []byte
	at      time.Time
	number  *big.Int
	changed uint64
	rested  time.Time // By the real clock.
}

// CRL returns an issuer's CRL in DER, with every revocation that was stored before the call. It writes nothing, and
// signs only if the issuer has a new revocation or the last CRL is due. The caller must not change the result.
func (l *Ledger) CRL(ctx context.Context, issuer *ca.Issuer) ([]byte, error) {
	state, err := l.State(ctx)
	if err != nil {
		return nil, err
	}
	// This is read before waiting, so that one signature serves all who wait, though revocations go on.
	wanted := state.lastChange(issuer.ID)
	last := l.lastCRL(issuer.ID)
	last.mu.Lock()
	defer last.mu.Unlock()
	age := l.now().Round(0).Sub(last.at)
	if last.der != nil && last.changed >= wanted && age >= 0 && age < Refresh {
		return last.der, nil
	}
	if err := l.sign(ctx, issuer, last); err != nil {
		return nil, err
	}
	return last.der, nil
}

func (l *Ledger) lastCRL(issuer string) *signedCRL {
	slot, _ := l.crls.LoadOrStore(issuer, &signedCRL{})
	return slot.(*signedCRL)
}

// sign replaces an issuer's last CRL. The caller must hold last.mu.
func (l *Ledger) sign(ctx context.Context, issuer *ca.Issuer, last *signedCRL) error {
	select {
	case <-time.After(time.Until(last.rested)):
	case <-ctx.Done():
		return ctx.Err()
	}
	state, err := l.State(ctx)
	if err != nil {
		return err
	}
	began := time.Now()
	now := l.now().Round(0) // The wall clock, which is what clients compare with.
	next := state.listed(issuer.ID, now)
	if last.number != nil && next.number.Cmp(last.number) <= 0 {
		next.number.Add(last.number, big.NewInt(1))
	}
	der, err := issuer.SignCRL(template(next.entries, next.number, now))
	if err != nil {
		return fmt.Errorf("signing the CRL of issuer %s: %w", issuer.ID, err)
	}
	last.der, last.at, last.number, last.changed = der, now, next.number, next.changed
	last.rested = time.Now().Add(min(restFactor*time.Since(began), maxRest))
	return nil
}

func (s *State) lastChange(issuer string) uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.issuer(issuer).changed
}

// listing is what a CRL that is signed at some time holds.
type listing struct {
	entries []Entry
	number  *big.Int
	changed uint64
}

func (s *State) listed(id string, now time.Time) listing {
	s.mu.RLock()
	defer s.mu.RUnlock()
	issuer := s.issuer(id)
	entries := make([]Entry, 0, len(issuer.entries))
	for _, entry := range issuer.entries {
		if !issuer.retired(entry.Entry, now) {
			entries = append(entries, entry.Entry)
		}
	}
	return listing{entries, issuer.number(now), issuer.changed}
}

// number follows the clock, so that CRL numbers rise over a restart, a failover and a rebuild with nothing stored.
func (s *issuerState) number(now time.Time) *big.Int {
	number := big.NewInt(now.UnixNano())
	if s.lead != nil {
		number.Add(number, s.lead)
	}
	return number.Set(higher(number, s.floor))
}

func template(entries []Entry, number *big.Int, now time.Time) *x509.RevocationList {
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Serial, b.Serial) })
	list := &x509.RevocationList{Number: number, NextUpdate: now.Add(Lifetime)}
	list.RevokedCertificateEntries = make([]x509.RevocationListEntry, len(entries))
	issued := now.Add(-backdate).Unix()
	for i, entry := range entries {
		list.RevokedCertificateEntries[i] = x509.RevocationListEntry{
			SerialNumber: entry.Serial.Number(), RevocationTime: time.Unix(entry.At, 0), ReasonCode: int(entry.Reason),
		}
		issued = max(issued, min(entry.At, now.Unix())) // A CRL is not older than what it reports.
	}
	list.ThisUpdate = time.Unix(issued, 0)
	return list
}
