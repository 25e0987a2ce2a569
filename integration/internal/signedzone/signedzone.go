// Package signedzone verifies a transferred zone's signatures and its NSEC3 chain. It shares no code with the DNS server, and
// is quick enough to run after every fault of a test.
package signedzone

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
)

// ErrUnsigned is the error for a zone that has no trace of DNSSEC. One that is half signed gets another.
var ErrUnsigned = errors.New("the zone is not signed")

// Summary is what a good zone is signed with.
type Summary struct {
	// Keys is the tags of the DNSKEY set, and Signers those of the keys that sign anything but the key sets. Both are sorted.
	Keys, Signers []uint16
	// EarliestEnd is when the first signature ends.
	EarliestEnd time.Time
}

// IsProof reports whether a record is one that signing adds to a zone.
func IsProof(r dns.RR) bool {
	rrtype := r.Header().Rrtype
	return isKeySet(rrtype) || rrtype == dns.TypeRRSIG || rrtype == dns.TypeNSEC3 || rrtype == dns.TypeNSEC3PARAM
}

func isKeySet(rrtype uint16) bool {
	return rrtype == dns.TypeDNSKEY || rrtype == dns.TypeCDS || rrtype == dns.TypeCDNSKEY
}

type setID struct {
	name   string
	rrtype uint16
}

func (id setID) String() string { return id.name + " " + dns.TypeToString[id.rrtype] }

type zone struct {
	apex       string
	sets       map[setID][]dns.RR
	signatures map[setID][]*dns.RRSIG
}

// Verify takes an AXFR, with the SOA at both ends. It requires that each set which is the zone's own has signatures, that all
// of them are good now, and that the chain has exactly the zone's names and their types.
func Verify(transfer []dns.RR) (Summary, error) {
	if !slices.ContainsFunc(transfer, IsProof) {
		return Summary{}, ErrUnsigned
	}
	z := zone{apex: dns.CanonicalName(transfer[0].Header().Name), sets: map[setID][]dns.RR{}, signatures: map[setID][]*dns.RRSIG{}}
	for _, r := range transfer[1:] {
		id := setID{dns.CanonicalName(r.Header().Name), r.Header().Rrtype}
		if signature, ok := r.(*dns.RRSIG); ok {
			id.rrtype = signature.TypeCovered
			z.signatures[id] = append(z.signatures[id], signature)
		} else {
			z.sets[id] = append(z.sets[id], r)
		}
	}
	summary, err := z.verifySignatures()
	return summary, errors.Join(err, z.verifyChain())
}

// hidden reports whether a name lies below a delegation or a DNAME.
func (z zone) hidden(name string) bool {
	for name != z.apex {
		name = parent(name)
		if z.isCut(name) || z.sets[setID{name, dns.TypeDNAME}] != nil {
			return true
		}
	}
	return false
}

func (z zone) isCut(name string) bool {
	return name != z.apex && z.sets[setID{name, dns.TypeNS}] != nil
}

// needsSignature follows RFC 4035 §2.2.
func (z zone) needsSignature(id setID) bool {
	if id.rrtype == dns.TypeNSEC3 {
		return true
	}
	return !z.hidden(id.name) && (!z.isCut(id.name) || id.rrtype == dns.TypeDS)
}

func parent(name string) string {
	next, _ := dns.NextLabel(name, 0)
	return name[next:]
}

func (z zone) verifySignatures() (summary Summary, err error) {
	keys, signers := map[uint16]*dns.DNSKEY{}, map[uint16]bool{}
	for _, r := range z.sets[setID{z.apex, dns.TypeDNSKEY}] {
		key := r.(*dns.DNSKEY)
		keys[key.KeyTag()] = key
	}
	for id := range z.sets {
		if z.needsSignature(id) && z.signatures[id] == nil {
			return summary, fmt.Errorf("%s has no signature", id)
		}
	}
	for id, signatures := range z.signatures {
		if z.sets[id] == nil || !z.needsSignature(id) {
			return summary, fmt.Errorf("%s has a signature left over", id)
		}
		for _, signature := range signatures {
			if err := VerifySet(z.sets[id], signature, keys[signature.KeyTag]); err != nil {
				return summary, err
			}
			end := time.Unix(int64(signature.Expiration), 0)
			if summary.EarliestEnd.IsZero() || end.Before(summary.EarliestEnd) {
				summary.EarliestEnd = end
			}
			if !isKeySet(id.rrtype) {
				signers[signature.KeyTag] = true
			}
		}
	}
	summary.Keys, summary.Signers = slices.Sorted(maps.Keys(keys)), slices.Sorted(maps.Keys(signers))
	return summary, nil
}

// VerifySet requires that a signature is good now. key is nil if the zone has none with the signature's tag.
func VerifySet(set []dns.RR, signature *dns.RRSIG, key *dns.DNSKEY) error {
	id := setID{signature.Hdr.Name, signature.TypeCovered}
	switch {
	case key == nil:
		return fmt.Errorf("%s is signed by the key %d, which the zone does not publish", id, signature.KeyTag)
	case !signature.ValidityPeriod(time.Now()):
		return fmt.Errorf("the signature of %s is out of date", id)
	}
	if err := signature.Verify(key, set); err != nil {
		return fmt.Errorf("the signature of %s: %w", id, err)
	}
	return nil
}

// typesByHash is what the chain must say, empty non-terminals included (RFC 5155 §7.1).
func (z zone) typesByHash() map[string][]uint16 {
	byName := map[string][]uint16{}
	for id := range z.sets {
		if id.rrtype == dns.TypeNSEC3 || z.hidden(id.name) {
			continue
		}
		if z.needsSignature(id) {
			byName[id.name] = append(byName[id.name], id.rrtype, dns.TypeRRSIG)
		} else if id.rrtype == dns.TypeNS {
			byName[id.name] = append(byName[id.name], dns.TypeNS)
		}
		for name := id.name; name != z.apex; name = parent(name) {
			if _, listed := byName[name]; !listed {
				byName[name] = nil
			}
		}
	}
	byHash := map[string][]uint16{}
	for name, types := range byName {
		slices.Sort(types)
		byHash[strings.ToLower(dns.HashName(name, dns.SHA1, 0, ""))] = slices.Compact(types)
	}
	return byHash
}

func (z zone) verifyChain() error {
	types := z.typesByHash()
	hashes := slices.Sorted(maps.Keys(types))
	for i, hash := range hashes {
		set := z.sets[setID{hash + "." + z.apex, dns.TypeNSEC3}]
		if len(set) != 1 {
			return fmt.Errorf("the chain has %d links for %s", len(set), hash)
		}
		link, next := set[0].(*dns.NSEC3), hashes[(i+1)%len(hashes)]
		if !strings.EqualFold(link.NextDomain, next) || !slices.Equal(link.TypeBitMap, types[hash]) {
			return fmt.Errorf("the chain has %s, which should lead to %s and have the types %v", link, next, types[hash])
		}
	}
	for id := range z.sets {
		hash, _, _ := strings.Cut(id.name, ".")
		if _, wanted := types[hash]; id.rrtype == dns.TypeNSEC3 && !wanted {
			return fmt.Errorf("the chain has a link left over: %s", id.name)
		}
	}
	return nil
}
