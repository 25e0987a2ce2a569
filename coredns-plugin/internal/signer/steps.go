package signer

import (
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnskey"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// A step is a small change, so that updates go on between two of them.
const (
	namesPerStep    = 32
	removalsPerStep = 1000
)

// Step is one move of a zone toward what the operator has decided. docs/internals/dnssec.md has the picture.
type Step int

// The steps.
const (
	None Step = iota

	start   // Begin to sign an unsigned zone, out of sight.
	sweep   // Sign some more names. The last such step shows the signatures, if they were out of sight.
	renew   // Begin a sweep, since signatures are getting old.
	declare // Bring CDS and CDNSKEY in line with what is retired, and with whether the pool is leaving.
	rescue  // Go over to the newest key at once, since the present one is lost.
	remove  // Hide the proofs, and delete some more of them.

	// Each step from here on waits until caches have forgotten the one before.
	introduce // Put the newest key in the DNSKEY set, and in the parent's DS set.
	switchKey // Begin a sweep with the newest key.
	drop      // Take the retired keys out of both sets.
	secure    // Let the parent have a DS.
	unsecure  // Take the DS away.
	unsign    // As remove, for a zone that resolvers have been validating.
)

// Born returns a new zone as it is to be stored, which is signed from the start. oldServers is the delegation that its parent
// had for it, if any. Resolvers may go on asking those, so the DS then waits until they have forgotten them.
func Born(z *zone.Zone, keys *Keys, oldServers zone.Set, now time.Time) *zone.Zone {
	if keys.live() == nil || !dnskey.Signable(z.Apex()) {
		return z
	}
	s := firstState(z, keys)
	s.Visible, s.Secure, s.End = true, true, signatureEnd(z, now)
	if oldServers.Exists() {
		s.Secure, s.MovedIn = false, true
		waitFor(&s, z, oldServers.TTL, now)
	}
	edit := z.EditProofs()
	edit.SetSigning(&s)
	return edit.Finish().After
}

func firstState(z *zone.Zone, keys *Keys) zone.Signing {
	s := zone.Signing{Signer: keys.live().ID, Leaving: keys.leaving, NegativeTTL: z.Head().Timers().NegativeTTL}
	for _, k := range keys.all {
		if !k.Retired {
			s.Keys = append(s.Keys, k.PublishedKey)
		}
	}
	return s
}

// Next returns the step that a zone can take now. keys must not be nil.
func Next(z *zone.Zone, keys *Keys, now time.Time) Step {
	if step := pendingAtOnce(z, keys); step != None && (step != rescue || lostEverywhere(z, keys, now)) {
		return step
	}
	if step := Upkeep(z, keys, now); step != None || z.Signing() == nil || now.Unix() < z.Signing().WaitUntil {
		return step
	}
	return pendingAfterWait(z, keys)
}

// lostEverywhere reports whether a key that this server lacks can be given up. Parents may still name it, so on a shared store
// that waits until the operator has retired it, or until no other server has done what one that had it would have done.
func lostEverywhere(z *zone.Zone, keys *Keys, now time.Time) bool {
	s := z.Signing()
	missingAndNamed := func(k zone.PublishedKey) bool { return keys.find(k.ID) == nil && !k.Lost && !keys.retired(k.ID) }
	nobodyIntroduces := keys.live().ID > newest(s).ID && now.Unix() > max(keys.HeardAt.Unix(), s.WaitUntil)+hour
	nobodyRenews := s.End-now.Unix() < reserve(z)-day/2
	return !keys.Shared || !slices.ContainsFunc(s.Keys, missingAndNamed) || nobodyIntroduces || nobodyRenews
}

// Upkeep is Next for a server that may not have heard the operator's last word. It only goes on with what was begun, and renews.
func Upkeep(z *zone.Zone, keys *Keys, now time.Time) Step {
	s := z.Signing()
	switch {
	case s == nil || !keys.CanSign(z):
		return None
	case s.Removing:
		return remove
	case s.Sweep != nil:
		return sweep
	case renewalDue(z, now):
		return renew
	}
	return None
}

func pendingAtOnce(z *zone.Zone, keys *Keys) Step {
	s, live := z.Signing(), keys.live()
	newlyRetired := func(k zone.PublishedKey) bool { return !k.Retired && keys.retired(k.ID) }
	switch {
	case s == nil && live != nil && dnskey.Signable(z.Apex()):
		return start
	case s == nil || s.Removing:
		return None
	case live == nil && keys.retired(newest(s).ID) && (!s.Visible || !keys.CanSign(z)):
		return remove
	case !keys.CanSign(z) && live != nil && live.ID >= newest(s).ID:
		return rescue
	case !keys.CanSign(z):
		return None
	case s.Leaving != keys.leaving || slices.ContainsFunc(s.Keys, newlyRetired):
		return declare
	}
	return None
}

func pendingAfterWait(z *zone.Zone, keys *Keys) Step {
	s, live := z.Signing(), keys.live()
	switch {
	case s == nil || !keys.CanSign(z):
		return None
	case live != nil && live.ID > newest(s).ID:
		return introduce
	case newest(s).Retired && s.Secure:
		return unsecure
	case newest(s).Retired:
		return unsign
	case s.Signer != newest(s).ID:
		return switchKey
	case s.Keys[0].Retired:
		return drop
	case !s.Secure:
		return secure
	}
	return None
}

// Take makes a step that Next or Upkeep has returned for this version of a zone. The change is not yet signed.
func (step Step) Take(z *zone.Zone, keys *Keys, now time.Time) (result zone.Result, resign []dnsname.Name) {
	edit := z.EditProofs()
	if step == remove || step == unsign {
		edit.SetSigning(removeSome(edit))
	} else {
		s := step.nextState(z, keys, now)
		if s.Sweep != nil {
			resign = advance(&s, z, now)
		}
		edit.SetSigning(&s)
	}
	result = edit.Finish()
	if z.Signed() || result.After.Signed() {
		result = result.Past(z.Head().Serial())
	}
	return result, resign
}

func removeSome(edit *zone.ProofEdit) *zone.Signing {
	if edit.RemoveSome(removalsPerStep) {
		return nil
	}
	return &zone.Signing{Removing: true}
}

func (step Step) nextState(z *zone.Zone, keys *Keys, now time.Time) zone.Signing {
	if step == start {
		s := firstState(z, keys)
		beginSweep(&s, z, now)
		return s
	}
	s, ttl := *z.Signing(), z.Head().Timers().TTL
	s.Keys = slices.Clone(s.Keys)
	switch step {
	case renew:
		beginSweep(&s, z, now)
	case declare:
		s.Leaving = keys.leaving
		for i, k := range s.Keys {
			if !k.Retired && keys.retired(k.ID) {
				s.Keys[i].Retired = true
				waitFor(&s, z, ttl, now) // The operator may have changed the parents only a moment ago.
			}
		}
	case introduce:
		s.Keys = append(s.Keys, keys.live().PublishedKey)
		waitFor(&s, z, ttl, now)
	case rescue:
		if keys.live().ID > newest(&s).ID {
			s.Keys = append(s.Keys, keys.live().PublishedKey)
		}
		for i, k := range s.Keys {
			s.Keys[i].Lost = keys.find(k.ID) == nil
		}
		signWithNewest(&s, z, now)
	case switchKey:
		signWithNewest(&s, z, now)
	case drop:
		s.Keys = slices.DeleteFunc(s.Keys, func(k zone.PublishedKey) bool { return k.Retired })
	case secure:
		s.Secure, s.MovedIn = true, false
	case unsecure:
		s.Secure = false
		waitFor(&s, z, ttl, now)
	default: // A sweep only advances.
	}
	return s
}

func signWithNewest(s *zone.Signing, z *zone.Zone, now time.Time) {
	beginSweep(s, z, now)
	s.Sweep.OldTTL = max(s.MaxTTL, 1)
	s.Signer, s.MaxTTL = newest(s).ID, 0
}

func beginSweep(s *zone.Signing, z *zone.Zone, now time.Time) {
	s.Sweep = &zone.Sweep{Next: z.Apex(), End: signatureEnd(z, now)}
	s.NegativeTTL = z.Head().Timers().NegativeTTL
	if clockWasAhead(s, now) {
		s.WaitUntil = min(s.WaitUntil, now.Unix()+maxCacheTime)
		s.SignedAt = 0
	}
}

// advance moves a sweep past some names, and returns them.
func advance(s *zone.Signing, z *zone.Zone, now time.Time) (names []dnsname.Name) {
	pass := *s.Sweep
	work, longestTTL := 0, z.Head().Timers().TTL
	previous := z.Apex()
	for name, node := range z.NodesFrom(pass.Next) {
		if work >= namesPerStep {
			pass.Next = name
			s.Sweep = &pass
			return names
		}
		names = append(names, name)
		for above := name; !previous.Within(above); above = above.Parent() {
			work++ // Its empty non-terminals are signed with it.
		}
		for set := range node.Sets() {
			longestTTL = max(longestTTL, set.TTL)
		}
		previous = name
	}

	s.Sweep, s.End = nil, pass.End
	if pass.OldTTL != 0 {
		waitFor(s, z, pass.OldTTL, now)
	}
	if !s.Visible {
		s.Visible = true
		waitFor(s, z, max(s.MaxTTL, longestTTL), now) // Caches have the same records with no signatures.
	}
	return names
}
