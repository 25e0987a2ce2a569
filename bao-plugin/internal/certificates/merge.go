package certificates

import (
	"context"
	"crypto/x509"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
)

// MergeCRL takes over the entries and the number of a CRL whose signature the caller has checked. It returns how many
// entries are new. It can be repeated, and a repeat finishes what an error cut short.
func (v *Inventory) MergeCRL(ctx context.Context, issuer *ca.Issuer, crl *x509.RevocationList) (added int, err error) {
	imported, err := revocation.ReadImported(crl)
	if err != nil {
		return 0, err
	}
	m := &merge{issuer: issuer.ID, signedAt: crl.ThisUpdate, listed: map[revocation.Serial]*revocation.Entry{}}
	for i, entry := range imported.Entries {
		m.listed[entry.Serial] = &imported.Entries[i]
	}
	err = v.revocations.View(ctx, func(s *revocation.State) {
		for serial := range m.listed {
			if _, revoked := s.Find(issuer.ID, serial); !revoked {
				added++
			}
		}
	})
	if err != nil {
		return 0, err
	}

	folders, err := v.listedFolders(ctx)
	if err != nil {
		return 0, err
	}
	defer v.dropSummaries()
	// The bars go first. Once the entries are stored, a repeat can no longer tell which compromises are new.
	for _, f := range folders {
		if err := f.merge(ctx, m); err != nil {
			return 0, err
		}
	}
	return added, v.revocations.Import(ctx, issuer.ID, imported)
}

// merge is a CRL on its way in.
type merge struct {
	issuer   string
	signedAt time.Time
	listed   map[revocation.Serial]*revocation.Entry
}

// entryFor returns the CRL's entry for a certificate, or nil.
func (m *merge) entryFor(e *entry) *revocation.Entry {
	if e.issuer != m.issuer {
		return nil
	}
	return m.listed[e.serial]
}

// merge gives the CRL's entries the ends of the folder's certificates, and bars the keys that it reports as compromised.
func (f *folder) merge(ctx context.Context, m *merge) error {
	f.changing.Lock()
	defer f.changing.Unlock()
	compromised := map[string]*entry{} // By key ID.
	var unlisted []*entry              // The valid certificates for those keys that the CRL lacks.
	err := f.view(ctx, func(s *snapshot) {
		for _, e := range s.byEnd {
			listed := m.entryFor(e)
			if listed == nil {
				continue
			}
			listed.NotAfter = e.notAfter
			known, _ := s.revocations.Find(e.issuer, e.serial)
			if listed.Reason == revocation.KeyCompromise && known.Reason != revocation.KeyCompromise {
				compromised[e.key] = e
			}
		}
		unlisted = s.valid(func(e *entry) bool { return compromised[e.key] != nil && m.entryFor(e) == nil })
	})
	if err != nil {
		return err
	}

	// A certificate that is older than the CRL, and not on it, was spared: a workload reported the key, and had no say
	// over its other users. The key was not barred then, and is not now.
	spared := map[string]bool{}
	for _, e := range unlisted {
		if time.Unix(0, e.issuedAt).Unix() <= m.signedAt.Unix() {
			spared[e.key] = true
		}
	}
	for key, e := range compromised {
		if spared[key] {
			continue
		}
		if err := f.putBar(ctx, key, e.workload); err != nil {
			return err
		}
	}

	// The others were signed since, while the bar was lost.
	var signedSince []*entry
	for _, e := range unlisted {
		if !spared[e.key] {
			signedSince = append(signedSince, e)
		}
	}
	return f.revoke(ctx, signedSince, revocation.KeyCompromise)
}
