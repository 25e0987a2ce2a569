package ratelimit

import (
	"hash/maphash"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// seed is secret, so that nobody can choose requests that crowd one part of the table.
var seed = maphash.MakeSeed()

// Identity is the same for responses that count as one. It never rests on a part of the question that an attacker can
// vary at will.
type Identity uint64

// Name is a dnsname.Name, or the bytes of one.
type Name interface{ ~string | ~[]byte }

const (
	answer = iota
	denial
	referral
)

// Failure is every response with an rcode other than NOERROR and NXDOMAIN, and every one that tells of no name.
const Failure Identity = 0

// Answer is a response whose first set has this owner and type. For a set made from a wildcard, the owner is the wildcard.
func Answer[N Name](owner N, rrtype uint16) Identity { return identify(answer, owner, rrtype) }

// Denial is NXDOMAIN or an empty answer from a zone.
func Denial[N Name](apex N) Identity { return identify(denial, apex, 0) }

// Referral is a response that points to a delegation.
func Referral[N Name](cut N) Identity { return identify(referral, cut, 0) }

func identify[N Name](kind byte, name N, rrtype uint16) Identity {
	var buf [3 + dnsname.MaxWire]byte
	return Identity(maphash.Bytes(seed, append(append(buf[:0], kind, byte(rrtype>>8), byte(rrtype)), name...)))
}
