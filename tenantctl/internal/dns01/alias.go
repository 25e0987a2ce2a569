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
		zone, err = s.Zones.findZone(ctx, name)
		if steps > 0 && fault.Is(err, fault.KindUsage) {
			const mend = "point the CNAME at a name that tenantctl may write, or remove it"
			return "", "", fault.Attention("%s is an alias of %s, and %v: %s", challenge, name, err, mend)
		}
		if err != nil {
			return "", "", err
		}
		target, err := s.Zones.aliasAt(ctx, name)
		if err != nil || target == "" {
			return strings.TrimSuffix(name, "."), zone, err
		}
		name = target
	}
	err = fault.Attention("the aliases from %s form a loop, or take more than %d steps: mend its CNAME", challenge, maxAliases)
	return "", "", err
}
