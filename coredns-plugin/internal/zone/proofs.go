package zone

import (
	"cmp"
	"crypto/sha1" //nolint:gosec // RFC 5155 defines no other hash.
	"encoding/base32"
	"iter"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/packedmap"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// proofs is what DNSSEC adds to a zone, but for the signatures of the names below the apex. Those lie behind each name's node in
// the index, where a query finds them at no further cost. None of it is in any Node of the zone's, so nothing that counts, lists or
// backs up the tenant's records has to pass over it.
type proofs struct {
	signing *Signing
	// keySets has the apex's DNSKEY, NSEC3PARAM, CDS and CDNSKEY sets.
	keySets Node
	// These have the form that Zone.Signatures returns. That of the SOA is kept by itself, since it changes with every update.
	apexSignatures, soaSignature Node
	// chain has a link for each name, by Hash: a node with the NSEC3 record and its RRSIG.
	chain packedmap.Map
}

// A store keeps each part of the proofs as if it were the node of a name. In place of the part below the apex stands one of
// these bytes, which no label can start with, and then the name below the apex or the hash. The numbers are stored.
const (
	signingKind = 0x40 + iota
	keySetsKind
	soaSignatureKind
	signaturesKind
	linkKind
)

// HashSize is the length of a Hash.
const HashSize = sha1.Size

// Hash is the NSEC3 hash of a name, with no salt and no further iterations (RFC 9276 §3.1).
type Hash string

var hashEncoding = base32.NewEncoding("0123456789abcdefghijklmnopqrstuv")

// HashOf hashes a name.
func HashOf(name dnsname.Name) Hash { return Hash(appendHash(nil, name)) }

func appendHash(b []byte, name dnsname.Name) []byte {
	var room [dnsname.MaxWire + 2]byte         // A wildcard that is denied can be longer than a name may be.
	sum := sha1.Sum(name.AppendWire(room[:0])) //nolint:gosec // As above.
	return append(b, sum[:]...)
}

// Owner returns the name of the hash's NSEC3 record.
func (h Hash) Owner(apex dnsname.Name) dnsname.Name { return dnsname.Name(h.appendOwner(nil, apex)) }

func (h Hash) appendOwner(b []byte, apex dnsname.Name) []byte {
	b = append(b, apex...)
	b = append(b, byte(hashEncoding.EncodedLen(HashSize)))
	return hashEncoding.AppendEncode(b, []byte(h))
}

func isProof(below dnsname.Name) bool { return below != dnsname.Root && below[0] >= signingKind }

// IsProof reports whether a write to the zone at apex is of its proofs, and not of a name.
func (w Write) IsProof(apex dnsname.Name) bool { return isProof(w.Name[len(apex):]) }

// ValidEntry reports whether what a store has under a name below the apex is whole.
func ValidEntry(below dnsname.Name, n Node) bool {
	switch {
	case !n.Valid():
		return false
	case !isProof(below):
		return below.Valid()
	case below[0] == signingKind:
		_, err := unpackSigning(n)
		return err == nil
	case below[0] == signaturesKind:
		return below[1:].Valid()
	case below[0] == linkKind:
		return len(below) == 1+HashSize
	}
	return below[0] < linkKind
}

// ownProofs gives the new version proofs that it may change. That costs the same for any size.
func (b *Builder) ownProofs() *proofs {
	if !b.ownsProofs {
		var next proofs
		if b.zone.proofs != nil {
			next = *b.zone.proofs
		}
		b.zone.proofs, b.chain, b.ownsProofs = &next, next.chain.Edit(), true
	}
	return b.zone.proofs
}

// putProof stores one part, and returns what was there.
func (b *Builder) putProof(key dnsname.Name, n Node) (before Node) {
	p := b.ownProofs()
	switch key[0] {
	case signingKind:
		before = p.signing.pack()
		p.signing, _ = unpackSigning(n) // What comes from a store has passed ValidEntry.
	case keySetsKind:
		before, p.keySets = p.keySets, n
	case soaSignatureKind:
		before, p.soaSignature = p.soaSignature, n
	case signaturesKind:
		if key[1:] != dnsname.Root {
			return b.putSignatures(key[1:], n)
		}
		before, p.apexSignatures = p.apexSignatures, n
	case linkKind:
		before = Node(b.chain.Get(string(key[1:])))
		b.chain.Put(string(key[1:]), string(n))
	}
	return before
}

// KeySets returns the sets that DNSSEC adds to the apex.
func (z *Zone) KeySets() Node {
	if z.proofs == nil {
		return ""
	}
	return z.proofs.keySets
}

// Signatures returns the RRSIGs of a name, but for that of the SOA. Each set has the type that it covers.
func (z *Zone) Signatures(name dnsname.Name) Node {
	if name == z.apex && z.proofs != nil {
		return z.proofs.apexSignatures
	}
	return z.at(name).signatures()
}

// Link returns the NSEC3 record of a hash and its RRSIG, if there is one.
func (z *Zone) Link(h Hash) Node { return Node(z.proofs.chain.Get(string(h))) }

// LinkAtOrBefore returns the link that matches or covers a hash. The chain is a ring, so that may be its last.
func (z *Zone) LinkAtOrBefore(h Hash) (Hash, Node) {
	link := z.proofs.chain.AtOrBefore(string(h))
	if link.Value == "" {
		link = z.proofs.chain.Last()
	}
	return Hash(link.Key), Node(link.Value)
}

// Neighbours returns the hashes that come before and after one in the ring. The hash itself need not be in it.
func (z *Zone) Neighbours(h Hash) (before, after Hash) {
	chain := z.proofs.chain
	return Hash(cmp.Or(chain.Before(string(h)).Key, chain.Last().Key)), Hash(cmp.Or(chain.After(string(h)).Key, chain.First().Key))
}

// proofParts yields all the proofs but the Signing, as they are stored.
func (z *Zone) proofParts(yield func(dnsname.Name, Node) bool) {
	more := true
	offer := func(kind byte, rest dnsname.Name, n Node) bool {
		more = more && (n == "" || yield(proofKey(kind, rest), n))
		return more
	}
	offer(keySetsKind, "", z.proofs.keySets)
	offer(soaSignatureKind, "", z.proofs.soaSignature)
	offer(signaturesKind, dnsname.Root, z.proofs.apexSignatures)
	for link := range z.proofs.chain.From("") {
		if !offer(linkKind, dnsname.Name(link.Key), Node(link.Value)) {
			return
		}
	}
	for e := range z.names.From("") {
		if !offer(signaturesKind, dnsname.Name(e.Key), indexed(e.Value).signatures()) {
			return
		}
	}
}

func proofKey(kind byte, rest dnsname.Name) dnsname.Name { return dnsname.Name([]byte{kind}) + rest }

// proofRecords yields the records that one stored part stands for.
func proofRecords(apex, key dnsname.Name, n Node) iter.Seq[RR] {
	return func(yield func(RR) bool) {
		owner := apex
		switch key[0] {
		case signingKind:
			return
		case signaturesKind:
			owner += key[1:]
		case linkKind:
			owner = Hash(key[1:]).Owner(apex)
		}
		for rr := range n.Records(owner) {
			if key[0] == signaturesKind || key[0] == soaSignatureKind {
				rr.Type = dns.TypeRRSIG
			}
			if !yield(rr) {
				return
			}
		}
	}
}

// visibleProofs yields the records that DNSSEC adds to a transfer.
func (z *Zone) visibleProofs(yield func(RR) bool) {
	if !z.Signed() {
		return
	}
	for key, n := range z.proofParts {
		for rr := range proofRecords(z.apex, key, n) {
			if !yield(rr) {
				return
			}
		}
	}
}
