package signer

import (
	"errors"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// ErrNoKey is the error for a zone of which Keys.CanSign is false.
var ErrNoKey = errors.New("the server lacks a DNSSEC key that the zone is signed with")

// Sign returns the writes that bring a zone's proofs in line with a change, and the zone that has them. The work follows the
// names that the change touches. memo may be nil.
func Sign(c Change, keys *Keys, memo Memo, now time.Time) (zone.Result, error) {
	if !c.needsSigning() {
		return forgetDeleted(c), nil
	}
	if !keys.CanSign(c.After) {
		return zone.Result{}, ErrNoKey
	}
	r := newRun(c, keys, now)
	r.maker.memo = memo
	return r.signAll(), r.maker.err
}

// forgetDeleted removes the stored signatures of the names that a change deletes while the zone's proofs are being removed. No
// step would find them afterwards.
func forgetDeleted(c Change) zone.Result {
	edit := c.After.EditProofs()
	for _, w := range c.Writes {
		if !w.IsProof(c.After.Apex()) && w.After == "" && w.Name != c.After.Apex() {
			edit.SetSignatures(w.Name, c.storedSignatures(w.Name), "")
		}
	}
	return edit.Finish()
}

// Prepare is for a change that takes long to sign. It returns a function that puts the change's signatures into memo, and
// that may run while others make new versions of the zone. The keys must be able to sign it.
func Prepare(c Change, keys *Keys, memo Memo, now time.Time) func() {
	if !c.needsSigning() {
		return func() {}
	}
	r := newRun(c, keys, now)
	r.maker.memo, r.maker.remember = memo, true
	return func() {
		r.signAll()
		if r.maker.err != nil {
			clear(memo) // Sign meets the same error, and reports it.
		}
	}
}

// run is the signing of one change.
type run struct {
	change Change
	now    time.Time
	edit   *zone.ProofEdit
	maker  rrsigMaker

	// dataKeys has the one key that signs the zone's data. The key sets are signed by every key, so that they validate
	// whichever of them a parent or a trust anchor names.
	dataKeys, allKeys []*key
	negativeTTL       uint32
	maxTTL            uint32

	// relink has the types of each link that is to be signed. gaps has the hashes that joined or left the chain.
	relink map[zone.Hash]string
	gaps   []zone.Hash
}

func newRun(c Change, keys *Keys, now time.Time) *run {
	s := c.After.Signing()
	r := &run{
		change: c, now: now, edit: c.After.EditProofs(), dataKeys: []*key{keys.find(s.Signer)},
		negativeTTL: c.After.Head().Timers().NegativeTTL, maxTTL: s.MaxTTL, relink: map[zone.Hash]string{},
	}
	for _, published := range s.Keys {
		if k := keys.find(published.ID); k != nil {
			r.allKeys = append(r.allKeys, k)
		}
	}
	minEnd := s.End
	if s.Sweep != nil {
		minEnd = s.Sweep.End
	}
	end := max(signatureEnd(c.After, now), minEnd) // The pool's expire may have been lowered, or the clock set back.
	r.maker = rrsigMaker{apex: c.After.Apex(), inception: uint32(now.Add(-backdate).Unix()), expiration: uint32(end), minEnd: minEnd}
	return r
}

func (r *run) signAll() zone.Result {
	z := r.edit.Zone
	if r.change.apexChanges() {
		r.edit.SetKeySets(keySets(z))
	}
	for name := range r.change.names() {
		r.signName(name)
	}
	r.closeChain()
	soa := z.Set(z.Apex(), dns.TypeSOA)
	r.edit.SetSOASignature(zone.Node("").With(dns.TypeSOA, soa.TTL, r.signSet(z.Apex(), soa, r.dataKeys)...))
	r.noteTimes()

	result := r.edit.Finish()
	if r.change.Before == nil {
		result.Writes = append(result.Writes, z.SigningWrite())
	}
	return result
}

// signName gives a name the signatures and the link that it needs now, which may be none.
func (r *run) signName(name dnsname.Name) {
	z := r.edit.Zone
	if !z.Exists(name) || z.Hidden(name) {
		r.edit.SetSignatures(name, r.change.storedSignatures(name), "")
		r.unlink(zone.HashOf(name))
		return
	}
	sets, types := signedSets(z, name)
	old := z.Signatures(name)
	var signatures zone.Node
	for _, set := range sets {
		keys := r.dataKeys
		if set.Type == dns.TypeDNSKEY || set.Type == dns.TypeCDS || set.Type == dns.TypeCDNSKEY {
			keys = r.allKeys
		}
		if kept := old.Set(set.Type); r.maker.current(kept, keys) && r.unchanged(name, set) {
			signatures = signatures.WithSet(kept)
			continue
		}
		signatures = signatures.With(set.Type, set.TTL, r.signSet(name, set, keys)...)
	}
	r.edit.SetSignatures(name, r.change.storedSignatures(name), signatures)
	r.link(zone.HashOf(name), typeBitmap(types))
}

// signedSets returns the sets of a name that get signatures of their own, and the types that its NSEC3 record lists.
func signedSets(z *zone.Zone, name dnsname.Name) (sets []zone.Set, types []uint16) {
	node := z.Node(name)
	switch {
	case name == z.Apex():
		sets = slices.AppendSeq(slices.Collect(node.Sets()), z.KeySets().Sets())
		sets = append(sets, z.Set(name, dns.TypeNS))
		types = append(types, dns.TypeSOA)
	case node.Set(dns.TypeNS).Exists(): // Of a delegation, only the DS is the parent's (RFC 4035 §2.2).
		types = append(types, dns.TypeNS)
		if ds := node.Set(dns.TypeDS); ds.Exists() {
			sets = append(sets, ds)
		}
	default:
		sets = slices.Collect(node.Sets())
	}
	for _, set := range sets {
		types = append(types, set.Type)
	}
	if len(sets) > 0 {
		types = append(types, dns.TypeRRSIG)
	}
	return sets, types
}

func (r *run) unchanged(name dnsname.Name, set zone.Set) bool {
	before := r.change.Before
	return before != nil && (before.Set(name, set.Type) == set || name == before.Apex() && before.KeySets().Set(set.Type) == set)
}

func (r *run) signSet(owner dnsname.Name, set zone.Set, keys []*key) (signatures []string) {
	r.maxTTL = max(r.maxTTL, set.TTL)
	for _, k := range keys {
		signatures = append(signatures, r.maker.sign(k, owner, set))
	}
	return signatures
}

// link puts a hash in the chain, or notes that its record is out of date. closeChain makes the records.
func (r *run) link(h zone.Hash, bitmap string) {
	old := r.edit.Zone.Link(h)
	if old == "" {
		r.edit.SetLink(h, zone.Node("").With(dns.TypeNSEC3, 0, nsec3Data(h, bitmap)))
		r.gaps = append(r.gaps, h)
	} else if bitmapOf(old) == bitmap && old.Set(dns.TypeNSEC3).TTL == r.negativeTTL &&
		r.maker.current(old.Set(dns.TypeRRSIG), r.dataKeys) {
		return
	}
	r.relink[h] = bitmap
}

func (r *run) unlink(h zone.Hash) {
	if r.edit.Zone.Link(h) != "" {
		r.edit.SetLink(h, "")
		r.gaps = append(r.gaps, h)
	}
}

// closeChain signs the links that changed, and those before a hash that came or went. Each is signed once, however many
// names the change has.
func (r *run) closeChain() {
	z := r.edit.Zone
	for _, h := range r.gaps {
		before, _ := z.Neighbours(h)
		if _, due := r.relink[before]; !due {
			r.relink[before] = bitmapOf(z.Link(before))
		}
	}
	for h, bitmap := range r.relink {
		_, next := z.Neighbours(h)
		nsec3 := zone.Node("").With(dns.TypeNSEC3, r.negativeTTL, nsec3Data(next, bitmap))
		signatures := r.signSet(h.Owner(z.Apex()), nsec3.Set(dns.TypeNSEC3), r.dataKeys)
		r.edit.SetLink(h, zone.Node("").With(dns.TypeRRSIG, r.negativeTTL, signatures...)+nsec3)
	}
}

// noteTimes keeps the times that the zone's later steps go by.
func (r *run) noteTimes() {
	s := *r.edit.Zone.Signing()
	signedAt := r.now.Unix() / hour * hour
	changed := r.maxTTL > s.MaxTTL || signedAt > s.SignedAt
	s.MaxTTL, s.SignedAt = r.maxTTL, max(s.SignedAt, signedAt)
	// Caches still have the DNSKEY and DS sets under the old TTL.
	if before := r.change.Before; before != nil && before.Head().Timers().TTL > r.edit.Zone.Head().Timers().TTL {
		waitFor(&s, before, before.Head().Timers().TTL, r.now)
		changed = true
	}
	if changed {
		r.edit.SetSigning(&s)
	}
}
