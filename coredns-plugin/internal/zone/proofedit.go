package zone

import (
	"slices"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// ProofEdit changes a zone's proofs in place, in a new version that nobody else reads yet.
type ProofEdit struct {
	// Zone is the version as the edit leaves it so far.
	Zone *Zone

	base    *Zone
	builder Builder
	writes  []Write
	places  map[dnsname.Name]int // in writes
}

// EditProofs starts a change.
func (z *Zone) EditProofs() *ProofEdit {
	b := z.Build()
	b.ownProofs()
	return &ProofEdit{Zone: b.Zone(), base: z, builder: b, places: map[dnsname.Name]int{}}
}

// SetSigning replaces the zone's state. Nil ends it, and is for a zone that has no other proofs left.
func (e *ProofEdit) SetSigning(s *Signing) { e.put(proofKey(signingKind, ""), s.pack()) }

// SetKeySets replaces what Zone.KeySets returns.
func (e *ProofEdit) SetKeySets(n Node) { e.put(proofKey(keySetsKind, ""), n) }

// SetSOASignature takes a node of the form that Zone.Signatures returns.
func (e *ProofEdit) SetSOASignature(n Node) { e.put(proofKey(soaSignatureKind, ""), n) }

// SetSignatures replaces what Zone.Signatures returns. stored is those that the name had at the last commit. The zone no longer
// knows them if the name has been deleted since.
func (e *ProofEdit) SetSignatures(name dnsname.Name, stored, n Node) {
	key := proofKey(signaturesKind, name[len(e.Zone.apex):])
	e.put(key, n)
	e.writes[e.places[key]].Before = stored
}

// SetLink replaces what Zone.Link returns.
func (e *ProofEdit) SetLink(h Hash, n Node) { e.put(proofKey(linkKind, dnsname.Name(h)), n) }

// RemoveSome removes up to limit parts of the proofs, and reports whether that was all but the Signing.
func (e *ProofEdit) RemoveSome(limit int) (done bool) {
	for key := range e.base.proofParts {
		if limit == 0 {
			return false
		}
		e.put(key, "")
		limit--
	}
	return true
}

func (e *ProofEdit) put(key dnsname.Name, n Node) {
	before := e.builder.putProof(key, n)
	e.Zone = e.builder.Zone()
	if i, written := e.places[key]; written {
		e.writes[i].After = n
		return
	}
	e.places[key] = len(e.writes)
	e.writes = append(e.writes, Write{e.Zone.apex + key, before, n})
}

// Finish returns the net effect, which leaves the serial as it is and has no Removed and no Added. Diff gives those.
func (e *ProofEdit) Finish() Result {
	writes := slices.DeleteFunc(e.writes, func(w Write) bool { return w.Before == w.After })
	if e.Zone.proofs.signing == nil {
		e.Zone.proofs = nil
	}
	return Result{Before: e.base, After: e.Zone, Writes: writes}
}

// SigningWrite is the write that stores the zone's Signing.
func (z *Zone) SigningWrite() Write {
	return Write{Name: z.apex + proofKey(signingKind, ""), After: z.Signing().pack()}
}

// Diff returns what a transfer must send of some writes, of names and of proofs, that were made in this order.
func Diff(apex dnsname.Name, writes []Write) (removed, added []RR) {
	var r Result
	for _, w := range netWrites(writes) {
		key := w.Name[len(apex):]
		if !isProof(key) {
			r.diff(w)
			continue
		}
		before, after := slices.Collect(proofRecords(apex, key, w.Before)), slices.Collect(proofRecords(apex, key, w.After))
		r.Removed = appendAbsent(r.Removed, before, after)
		r.Added = appendAbsent(r.Added, after, before)
	}
	return r.Removed, r.Added
}

// netWrites joins the writes of each name into one.
func netWrites(writes []Write) []Write {
	net := make([]Write, 0, len(writes))
	places := make(map[dnsname.Name]int, len(writes))
	for _, w := range writes {
		if i, again := places[w.Name]; again {
			net[i].After = w.After
			continue
		}
		places[w.Name] = len(net)
		net = append(net, w)
	}
	return net
}

func appendAbsent(list, from, other []RR) []RR {
	for _, rr := range from {
		if !slices.Contains(other, rr) {
			list = append(list, rr)
		}
	}
	return list
}
