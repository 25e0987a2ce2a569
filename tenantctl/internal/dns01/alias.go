package dns01

import (
	"context"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// maxAliases is the longest chain that is followed. It also ends a loop.
const maxAliases = 8

// locate returns the name where a CA will look for a challenge, at the end of any aliases, and that name's zone.
func (s Solver) locate(ctx context.Context, challenge string) (name, zone string, err error) {
	name = dns.CanonicalName(challenge)
	for steps := range maxAliases + 1 {
		zone, err = s.FindZone(ctx, name)
		if steps > 0 && fault.Is(err, fault.KindUsage) {
			const mend = "point the CNAME at a name that the key may write, or remove it"
			return "", "", fault.Attention("%s is an alias of %s, and %v: %s", challenge, name, err, mend)
		}
		if err != nil {
			return "", "", err
		}
		target, err := s.aliasAt(ctx, name)
		if err != nil || target == "" {
			return strings.TrimSuffix(name, "."), zone, err
		}
		name = target
	}
	err = fault.Attention("the aliases from %s form a loop, or take more than %d steps: mend its CNAME", challenge, maxAliases)
	return "", "", err
}

// aliasAt returns the target of the alias that keeps a name from holding a TXT record, or nothing.
func (s Solver) aliasAt(ctx context.Context, name string) (string, error) {
	target, err := s.cnameOf(ctx, name)
	below := "*." + name
	if _, fits := dns.IsDomainName(below); err != nil || target == "" || !fits {
		return target, err
	}
	// A CNAME that comes from a wildcard gives way once the name has a record of its own. Unlike a CNAME at the name itself,
	// it also answers for the names below (RFC 4592 section 3.3.1).
	targetBelow, err := s.cnameOf(ctx, below)
	if err != nil || targetBelow == target {
		return "", err
	}
	return target, nil
}

func (s Solver) cnameOf(ctx context.Context, name string) (string, error) {
	reply, err := s.Checker.Primary.Query(ctx, name, dns.TypeCNAME)
	if err != nil {
		return "", err
	}
	for _, rr := range reply.Answer {
		if alias, ok := rr.(*dns.CNAME); ok && dns.CanonicalName(alias.Hdr.Name) == name {
			return dns.CanonicalName(alias.Target), nil
		}
	}
	return "", nil
}
