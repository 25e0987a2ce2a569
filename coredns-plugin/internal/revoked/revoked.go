// Package revoked remembers the secrets that a pool's feed has deleted or rotated out, so that a restored snapshot of
// OpenBao cannot bring one back.
//
// Within one history the engine is believed: a secret that leaves the feed and returns was moved between pools, or
// imported again. A secret is revived if it has ended, and is in the listing that follows when the engine no longer
// knows the server's version.
package revoked

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Fingerprint names a secret of one owner, and does not give it away.
type Fingerprint string

// The owner is part of it so that no tenant can end another's secret. For a pool's peer it is the root.
func fingerprint(owner dnsname.Name, secret []byte) Fingerprint {
	sum := sha256.Sum256(append(owner.AppendWire([]byte("tenantzone revoked secret")), secret...))
	return Fingerprint(hex.EncodeToString(sum[:16]))
}

// Ending is how a secret ended. Its JSON form is stored.
type Ending struct {
	// Owner is the tenant's own zone, or the root for a pool's peer.
	Owner dnsname.Name `json:"owner,omitzero"`
	// Revived means that a restored engine has listed the secret again.
	Revived bool `json:"revived,omitempty"`
	// SeenAt is the time of the page that told of it.
	SeenAt time.Time `json:"seen_at"`
	// WorksUntil is the end of a rotation's overlap, or zero.
	WorksUntil time.Time `json:"works_until,omitzero"`
	// ForgetAt is set for a key under a lease, which no snapshot can bring back once it has expired.
	ForgetAt time.Time `json:"forget_at,omitzero"`
}

// Secrets is all of a pool's that have ended. The zero Secrets has none.
type Secrets struct {
	endings map[Fingerprint]Ending
	byOwner map[dnsname.Name]map[Fingerprint]struct{}
}

// Changes is what a page does to Secrets. A nil ending is one to forget.
type Changes map[Fingerprint]*Ending

// Apply makes the changes.
func (s *Secrets) Apply(changes Changes) {
	if s.endings == nil {
		s.endings, s.byOwner = map[Fingerprint]Ending{}, map[dnsname.Name]map[Fingerprint]struct{}{}
	}
	for name, ending := range changes {
		delete(s.byOwner[s.endings[name].Owner], name)
		delete(s.endings, name)
		if ending == nil {
			continue
		}
		if s.byOwner[ending.Owner] == nil {
			s.byOwner[ending.Owner] = map[Fingerprint]struct{}{}
		}
		s.byOwner[ending.Owner][name] = struct{}{}
		s.endings[name] = *ending
	}
}

// Revived returns the ending of a secret that a restore has brought back, unless the operator has imported it since.
func (s *Secrets) Revived(owner dnsname.Name, secret []byte, importedAt time.Time) (Ending, bool) {
	if len(s.endings) == 0 || len(secret) == 0 {
		return Ending{}, false
	}
	ending, ended := s.endings[fingerprint(owner, secret)]
	return ending, ended && ending.Revived && !importedAt.After(ending.SeenAt)
}

// Expired lists the endings that need no longer be kept.
func (s *Secrets) Expired(now time.Time) Changes {
	changes := Changes{}
	for name, ending := range s.endings {
		if !ending.ForgetAt.IsZero() && now.After(ending.ForgetAt) {
			changes[name] = nil
		}
	}
	return changes
}

// Page works out the Changes of one page of the feed.
type Page struct {
	Known Secrets
	Time  time.Time
	// AfterRestore means that the page is of the full listing of another history.
	AfterRestore bool

	Changes Changes
}

// Compare notes what became of one owner's secrets, given the keys that the page touches, before and after it. kept is the
// secrets among those that an untouched key has too. It is called at most once for each owner.
func (p *Page) Compare(owner dnsname.Name, before, after []feed.Key, kept [][]byte) {
	// A later step overrules an earlier one, so a secret that any key still has does not end.
	fates := Changes{}
	for _, key := range before {
		if key.ExpiresAt.IsZero() || key.ExpiresAt.After(p.Time) {
			p.end(fates, owner, key.Secret, Ending{ForgetAt: key.ExpiresAt})
			p.end(fates, owner, key.PreviousSecret, Ending{ForgetAt: key.ExpiresAt})
		}
	}
	for _, key := range after {
		p.end(fates, owner, key.PreviousSecret, Ending{WorksUntil: key.PreviousExpiresAt})
	}
	for _, secret := range kept {
		delete(fates, fingerprint(owner, secret))
	}
	for _, key := range after {
		name := fingerprint(owner, key.Secret)
		fates[name] = nil
		if ending, revived := p.revives(name, key.ImportedAt); revived {
			ending.ForgetAt = key.ExpiresAt // the restored engine may renew the lease
			fates[name] = &ending
		}
	}
	p.Known.makeRoom(owner, fates)
	for name, ending := range fates {
		if known, ended := p.Known.endings[name]; ending == nil && !ended || ending != nil && ended && known.same(*ending) {
			continue
		}
		if p.Changes == nil {
			p.Changes = Changes{}
		}
		p.Changes[name] = ending
	}
}

func (p *Page) end(fates Changes, owner dnsname.Name, secret []byte, ending Ending) {
	if len(secret) == 0 {
		return
	}
	name := fingerprint(owner, secret)
	ending.Owner, ending.SeenAt = owner, p.Time
	// Rotating a revived secret out must not give it a new overlap.
	if first, revived := p.revives(name, time.Time{}); revived {
		ending.Revived, ending.SeenAt = true, first.SeenAt
		if ending.WorksUntil.After(first.WorksUntil) {
			ending.WorksUntil = first.WorksUntil
		}
	}
	fates[name] = &ending
}

// revives is Secrets.Revived for a secret that the page lists.
func (p *Page) revives(name Fingerprint, importedAt time.Time) (Ending, bool) {
	ending, ended := p.Known.endings[name]
	ending.Revived = ending.Revived || p.AfterRestore
	return ending, ended && ending.Revived && !importedAt.After(ending.SeenAt)
}

func (e Ending) same(other Ending) bool {
	return e.Revived == other.Revived && e.WorksUntil.Equal(other.WorksUntil) && e.ForgetAt.Equal(other.ForgetAt)
}
