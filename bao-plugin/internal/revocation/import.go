package revocation

import (
	"context"
	"crypto/x509"
	"math/big"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

const (
	// maxNumberBits leaves room to rise within the 20 bytes of RFC 5280 section 5.2.3.
	maxNumberBits = 158
	maxSerialBits = 160

	removeFromCRL Reason = 8

	// unknownEnd is the last second of the year 9999, as in RFC 5280 section 4.1.2.5. A CRL does not say when a certificate
	// ends, and the end of the issuer's certificate is no bound: its key may have had a longer one that the engine has lost.
	unknownEnd = 253402300799

	// importName names the one record that each import of an issuer's CRL replaces.
	importName = batchMark + "import"
)

// Imported is the contents of a CRL that was signed elsewhere, or in a state that the engine has lost.
type Imported struct {
	// Entries are kept for good, unless the caller sets the NotAfter of those that it knows.
	Entries []Entry
	// Number is nil if the CRL has none.
	Number *big.Int
}

// ReadImported refuses a CRL that a later one could not continue. The caller has checked its signature.
func ReadImported(crl *x509.RevocationList) (Imported, error) {
	if crl.Number != nil && crl.Number.BitLen() > maxNumberBits {
		return Imported{}, refusal.Invalid("the CRL's number is too high for a later CRL to pass it: " +
			"sign the CRL again with a lower number")
	}
	imported := Imported{Number: crl.Number}
	for i, revoked := range crl.RevokedCertificateEntries {
		if revoked.SerialNumber.Sign() <= 0 || revoked.SerialNumber.BitLen() > maxSerialBits {
			return Imported{}, refusal.Invalid("entry %d of the CRL has a serial number that RFC 5280 rules out: "+
				"sign the CRL again without it", i+1)
		}
		reason := Reason(revoked.ReasonCode)
		if reason == removeFromCRL {
			continue
		}
		entry := Entry{Serial: SerialOf(revoked.SerialNumber), At: revoked.RevocationTime.Unix(), Reason: reason,
			NotAfter: unknownEnd}
		imported.Entries = append(imported.Entries, entry)
	}
	return imported, nil
}

// Import takes over the entries and the number of an issuer's CRL. It can be repeated, and never drops or lowers anything.
func (l *Ledger) Import(ctx context.Context, issuer string, crl Imported) error {
	l.importing.Lock()
	defer l.importing.Unlock()
	if err := l.Add(ctx, issuer, crl.Entries); err != nil {
		return err
	}

	// This record goes last, so that LastMerge tells only of an import that is whole.
	now := l.now()
	imported := &record{ImportedAt: now.UTC()}
	err := l.View(ctx, func(s *State) {
		s.mu.RLock()
		defer s.mu.RUnlock()
		imported.Lead, imported.Floor = s.issuer(issuer).lead, s.issuer(issuer).floor
	})
	if err != nil {
		return err
	}
	if crl.Number != nil {
		next := new(big.Int).Add(crl.Number, big.NewInt(1))
		imported.Floor = higher(imported.Floor, next)
		imported.Lead = higher(imported.Lead, new(big.Int).Sub(next, big.NewInt(now.UnixNano())))
	}
	return l.putNamed(ctx, issuer+"."+importName, imported)
}

// LastMerge returns when a CRL of any issuer was last imported whole, by the engine's clock. It is zero if none ever was.
func (l *Ledger) LastMerge(ctx context.Context) (time.Time, error) {
	var last time.Time
	err := l.View(ctx, func(s *State) {
		s.mu.RLock()
		defer s.mu.RUnlock()
		last = s.importedAt
	})
	return last, err
}

// higher takes nil for 0, and returns 0 at the least.
func higher(a, b *big.Int) *big.Int {
	highest := new(big.Int)
	for _, number := range []*big.Int{a, b} {
		if number != nil && number.Cmp(highest) > 0 {
			highest = number
		}
	}
	return highest
}
