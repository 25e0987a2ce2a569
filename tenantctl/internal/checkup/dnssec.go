package checkup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/tenantctl/internal/overview"
	"github.com/tenantzone/tenantzone/tenantctl/internal/resolver"
)

// checkDNSSEC looks at a pool's state, at the ends of its signatures, and at what vouches for its zones from outside.
// answering is the addresses that show its zones.
func (c *checkup) checkDNSSEC(ctx context.Context, p *pool, answering []string) {
	state := c.checkSigningState(ctx, p)
	if len(answering) == 0 {
		c.note("chain", Skipped, "", "pool %s: no address shows all its zones", p.Name)
		return
	}
	var zones []signedZone
	for i, address := range answering {
		found, err := c.readTopZones(ctx, p, address)
		if err != nil {
			c.note("dnssec", Warning, "run doctor again", "pool %s: the keys at %s cannot be read: %v", p.Name, address, err)
			return
		}
		c.checkServedSignatures(p, address, found)
		if i == 0 || address == rfc2136.HostPort(p.UpdateServer) {
			zones = found
		}
	}
	if c.config == nil {
		signed := slices.DeleteFunc(slices.Clone(zones), func(z signedZone) bool { return len(z.keys) == 0 })
		c.pass("dnssec", "pool %s: %d of %d zones are signed", p.Name, len(signed), len(zones))
	}
	c.checkChain(ctx, p, state, zones)
}

// checkSigningState returns what the engine knows, which for a tenant is nothing.
func (c *checkup) checkSigningState(ctx context.Context, p *pool) api.DNSSEC {
	if c.config == nil {
		return api.DNSSEC{}
	}
	state, err := c.client.Pools().DNSSEC(ctx, p.Name)
	switch {
	case api.CodeOf(err) == api.CodeNotFound:
		c.note("dnssec", Skipped, "", "pool %s: the engine is too old to sign", p.Name)
	case err != nil:
		path := c.quotedPath("pools/" + p.Name + "/dnssec")
		c.fail("dnssec", "give the token deploy/policies/operator.hcl, and try `bao read "+path+"`", "%v", err)
	case len(state.UnknownKeyTags) > 0:
		c.note("dnssec", Warning, state.Next, "pool %s: DNSSEC is %s, and its servers publish keys that the engine lacks: %v",
			p.Name, state.State, state.UnknownKeyTags)
	case state.State == api.DNSSECOn || state.State == api.DNSSECOff:
		c.pass("dnssec", "pool %s: DNSSEC is %s", p.Name, state.State)
	default:
		c.note("dnssec", Warning, state.Next, "pool %s: DNSSEC is %s", p.Name, state.State)
	}
	for _, s := range state.Servers {
		if time.Since(s.LastPoll) <= maxSilence {
			c.checkEnd(p, s.Name, s.SignaturesEnd.Time)
		}
	}
	return state
}

// checkEnd judges the end of a server's earliest signature, which is zero if it has none.
func (c *checkup) checkEnd(p *pool, server string, end time.Time) {
	const mend = "a DNS server renews them by itself, so check its clock and its log. On a secondary, check that transfers work"
	switch left := time.Until(end); {
	case end.IsZero():
	case left < overview.SignatureNotice:
		c.fail("dnssec", mend, "pool %s: signatures at %s end on %s", p.Name, server, utc(end))
	case left < time.Duration(p.Expire)*time.Second:
		c.note("dnssec", Warning, mend, "pool %s: signatures at %s end on %s, sooner than the pool's expire", p.Name, server, utc(end))
	}
}

func (c *checkup) checkServedSignatures(p *pool, address string, zones []signedZone) {
	var earliest time.Time
	for _, z := range zones {
		if !z.end.IsZero() && (earliest.IsZero() || z.end.Before(earliest)) {
			earliest = z.end
		}
	}
	c.checkEnd(p, address, earliest)
}

// signedZone is what a server publishes of a zone's signing. An unsigned zone has only a name.
type signedZone struct {
	name string
	keys []*dns.DNSKEY
	// wanted is the keys that the zone asks its parent to name, and leaving says that it asks for no DS (RFC 8078).
	wanted  []*dns.DNSKEY
	leaving bool
	// end is that of the earliest signature of its keys.
	end time.Time
	// parentHere says that the server has its parent too, and so keeps its DS.
	parentHere bool
}

// possibleZones returns the zones that a pool may serve, parents first. Those of suspended tenants count, since resolvers still
// ask for them.
func (c *checkup) possibleZones(p *pool) []string {
	all := map[string]bool{}
	for _, zone := range p.SiteZones {
		all[dns.CanonicalName(zone)] = true
	}
	for _, tenant := range slices.Concat(p.tenants, c.suspended) {
		if !slices.Contains(tenant.Pools, p.Name) {
			continue
		}
		for _, zone := range slices.Concat([]string{tenant.Zone}, tenant.ReverseZones, tenant.FurtherZones) {
			all[dns.CanonicalName(zone)] = true
		}
	}
	return slices.SortedFunc(maps.Keys(all), func(a, b string) int {
		return cmp.Or(cmp.Compare(dns.CountLabel(a), dns.CountLabel(b)), cmp.Compare(a, b))
	})
}

// readTopZones returns the zones that an address serves, and that lie below none of the others that it serves. Only its
// answers tell which those are: a further zone may be in only some of its tenant's pools.
func (c *checkup) readTopZones(ctx context.Context, p *pool, address string) (zones []signedZone, err error) {
	ask := func(zone string, rrtype uint16) (*dns.Msg, error) {
		query := new(dns.Msg).SetQuestion(zone, rrtype).SetEdns0(ednsSize, true)
		query.RecursionDesired = false
		reply, err := c.exchange(ctx, &dns.Client{Net: "tcp"}, address, query)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", zone, err)
		}
		return reply, nil
	}
	served := map[string]bool{}
	for _, zone := range c.possibleZones(p) {
		if slices.ContainsFunc(dns.Split(zone), func(start int) bool { return served[zone[start:]] }) {
			continue
		}
		keys, err := ask(zone, dns.TypeDNSKEY)
		if err != nil {
			return nil, err
		}
		if !keys.Authoritative || keys.Rcode != dns.RcodeSuccess {
			continue
		}
		served[zone] = true
		z := signedZone{name: zone}
		z.add(keys.Answer)
		if len(z.keys) > 0 {
			wanted, err := ask(zone, dns.TypeCDNSKEY)
			if err != nil {
				return nil, err
			}
			z.add(wanted.Answer)
			ds, err := ask(zone, dns.TypeDS)
			if err != nil {
				return nil, err
			}
			z.parentHere = ds.Authoritative && !resolver.DeniedByChild(ds, zone)
		}
		zones = append(zones, z)
	}
	return zones, nil
}

func (z *signedZone) add(answer []dns.RR) {
	for _, rr := range answer {
		switch rr := rr.(type) {
		case *dns.DNSKEY:
			z.keys = append(z.keys, rr)
		case *dns.CDNSKEY:
			if rr.Algorithm == 0 {
				z.leaving = true
			} else {
				z.wanted = append(z.wanted, &rr.DNSKEY)
			}
		case *dns.RRSIG:
			end := time.Unix(int64(rr.Expiration), 0)
			if z.end.IsZero() || end.Before(z.end) {
				z.end = end
			}
		}
	}
}
