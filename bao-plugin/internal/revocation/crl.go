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
)

// signedCRL is the last CRL of an issuer.
type signedCRL struct {
	// mu is held while signing, so that requests that arrive together share one signature.
	mu      sync.Mutex
	der     []byte
	at      time.Time
	number  *big.Int
	changed uint64
}

// CRL returns an issuer's CRL in DER, with every revocation that was stored before the call. It writes nothing, and
// signs only if the issuer has a new revocation or the last CRL is due. The caller must not change the result.
func (l *Ledger) CRL(ctx context.Context, issuer *ca.Issuer) ([]byte, error) {
	slot, _ := l.crls.LoadOrStore(issuer.ID, &signedCRL{})
	last := slot.(*signedCRL)
	last.mu.Lock()
	defer last.mu.Unlock()

	var (
		now     time.Time
		current bool
		changed uint64
		number  *big.Int
		entries []Entry
	)
	err := l.View(ctx, func(s *State) {
		state := s.issuers[issuer.ID]
		now, changed = l.now().Round(0), state.changed // The wall clock, which is what clients compare with.
		age := now.Sub(last.at)
		current = last.der != nil && last.changed == changed && age >= 0 && age < Refresh
		if current {
			return
		}
		number = state.number(now)
		entries = make([]Entry, 0, len(state.entries))
		for _, entry := range state.entries {
			if !PastRetention(entry.NotAfter, now) {
				entries = append(entries, entry)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	if current {
		return last.der, nil
	}
	if last.number != nil && number.Cmp(last.number) <= 0 {
		number.Add(last.number, big.NewInt(1))
	}
	der, err := issuer.SignCRL(template(entries, number, now))
	if err != nil {
		return nil, fmt.Errorf("signing the CRL of issuer %s: %w", issuer.ID, err)
	}
	last.der, last.at, last.number, last.changed = der, now, number, changed
	return der, nil
}

// number follows the clock, so that CRL numbers rise over a restart, a failover and a rebuild with nothing stored.
func (s issuerState) number(now time.Time) *big.Int {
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
